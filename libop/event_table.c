#include "libop/event_table.h"

#include "libop/file.h"
#include "libop/naming.h"
#include "libop/portable_table.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { MAX_INCLUDE_DEPTH = 8, MAX_TABLE_FILES = 64, MAX_MASK_ENTRIES = 64 };

struct parser {
	struct op_event_table *table;
	OP_VEC(struct op_unit_mask) masks;
	unsigned depth, files;
};

typedef struct op_error *line_parser(struct parser *parser, char *line, bool indented);

static void mask_deinit(struct op_unit_mask *mask)
{
	OP_EACH(entry, &mask->entries) {
		free(entry->name);
		free(entry->flags);
		free(entry->description);
	}
	free(mask->entries.items);
	free(mask->name);
	free(mask->preset_name);
}

/* Splits "tag:value". `seen` and `repeatable` have a bit for each tag. */
static struct op_error *next_tag(char *word, const char *const *tags, unsigned repeatable, unsigned *seen,
                                 unsigned *tag, char **value)
{
	*value = strchr(word, ':');
	if (!*value)
		return op_fail("'%s' is not tag:value", word);
	*(*value)++ = 0;
	OP_TRY(op_error_prefix(op_parse_choice(word, tags, tag), "unknown tag"));
	if ((*seen & ~repeatable) >> *tag & 1)
		return op_fail("the tag '%s' comes twice", word);
	*seen |= 1u << *tag;
	return NULL;
}

static struct op_error *parse_hex(const char *text, uint64_t *value)
{
	if (!op_parse_number(text, 16, value) || *value > UINT32_MAX)
		return op_fail("'%s' is not a hexadecimal number of at most 32 bits", text);
	return NULL;
}

static struct op_error *parse_mask_head(struct op_unit_mask *mask, char *line)
{
	enum { NAME, TYPE, DEFAULT };
	static const char *const tags[] = { "name", "type", "default", NULL };
	static const char *const types[] = { "mandatory", "exclusive", "bitmask", NULL };
	unsigned seen = 0, tag = 0, type = 0;

	for (char *word, *value; (word = op_next_word(&line)) && *word != '#';) {
		OP_TRY(next_tag(word, tags, 0, &seen, &tag, &value));
		if (tag == NAME)
			mask->name = xstrdup(value);
		else if (tag == TYPE)
			OP_TRY(op_parse_choice(value, types, &type));
		else if (strncasecmp(value, "0x", 2) == 0 || op_parse_number(value, 10, &mask->preset))
			OP_TRY(parse_hex(value, &mask->preset));
		else
			mask->preset_name = xstrdup(value);
	}
	mask->type = type;
	return mask->name && seen >> TYPE & 1 ? NULL : op_fail("a unit mask needs the tags name and type");
}

static struct op_error *parse_mask_entry(struct op_unit_mask *mask, char *line)
{
	if (mask->entries.count == MAX_MASK_ENTRIES)
		return op_fail("a unit mask has at most %d entries", MAX_MASK_ENTRIES);
	struct op_mask_entry *entry = OP_PUSH(&mask->entries);

	OP_TRY(parse_hex(op_next_word(&line), &entry->value));
	line = op_trim(line);
	if (strncasecmp(line, "extra:", 6) == 0) {
		entry->flags = xstrdup(op_next_word(&line) + 6);
		entry->name = op_copy(op_next_word(&line));
		if (!entry->name)
			return op_fail("an entry with extra: needs a name");
		if (mask->preset_name && strcasecmp(mask->preset_name, entry->name) == 0)
			mask->preset = entry->value;
		line = op_trim(line);
	}
	entry->description = xstrdup(*line || !entry->name ? line : entry->name);
	return NULL;
}

static struct op_error *parse_mask_line(struct parser *parser, char *line, bool indented)
{
	/* Editors change indentation, so an entry is told by its leading number. */
	if (!isdigit((unsigned char)*line) && !(indented && !strcasestr(line, "type:")))
		return parse_mask_head(OP_PUSH(&parser->masks), line);
	if (!parser->masks.count)
		return op_fail("an entry comes before any unit mask");
	return parse_mask_entry(&parser->masks.items[parser->masks.count - 1], line);
}

static struct op_error *add_mask(const struct parser *parser, const char *name, struct op_unit_mask *into)
{
	OP_EACH(mask, &parser->masks) {
		if (strcasecmp(mask->name, name) != 0)
			continue;
		if (into->name && into->type != mask->type)
			return op_fail("the unit masks %s and %s are of different types", into->name, name);
		if (!into->name) {
			into->name = xstrdup(mask->name);
			into->preset_name = op_copy(mask->preset_name);
		}
		into->type = mask->type;
		into->preset |= mask->preset;
		OP_EACH(entry, &mask->entries)
			*OP_PUSH(&into->entries) =
				(struct op_mask_entry){ entry->value, op_copy(entry->name), op_copy(entry->flags),
				                        xstrdup(entry->description) };
		return NULL;
	}
	return op_fail("the unit mask '%s' is not in unit_masks", name);
}

enum event_tag { EVENT, COUNTERS, UM, MINIMUM, NAME, FILTER, EXT };

static struct op_error *set_event_tag(struct parser *parser, struct op_table_event *event, enum event_tag tag,
                                      const char *value)
{
	static const char *const families[] = { "raw", "hardware", "software", "cache", NULL };
	OP_STRINGS struct op_strings masks = { 0 };
	unsigned family = 0;
	uint64_t bit;

	switch (tag) {
	case EVENT:
		return parse_hex(value, &event->code);
	case COUNTERS:
		return strcasecmp(value, "cpuid") == 0 ? NULL : op_parse_numbers(value, 255, &event->counters);
	case UM:
		op_split_list(value, &masks);
		OP_EACH(name, &masks)
			OP_TRY(add_mask(parser, *name, &event->mask));
		return NULL;
	case MINIMUM:
		return op_parse_range(value, 0, INT64_MAX, &event->minimum);
	case NAME:
		event->name = xstrdup(value);
		return *value && !strpbrk(value, "/.") ? NULL : op_fail("'%s' is empty or holds '/' or '.'", value);
	case FILTER:
		return op_parse_range(value, 0, 63, &bit);
	case EXT:
		OP_TRY(op_parse_choice(value, families, &family));
		event->family = family;
	}
	return NULL;
}

static struct op_error *parse_event_line(struct parser *parser, char *line, bool indented)
{
	static const char *const tags[] = { "event", "counters", "um", "minimum", "name", "filter", "ext", NULL };
	struct op_table_event *event = OP_PUSH(&parser->table->events);
	unsigned seen = 0, tag = 0;

	for (char *value; *(line = op_trim(line)) && *line != ':';) {
		OP_TRY(next_tag(op_next_word(&line), tags, 1u << FILTER, &seen, &tag, &value));
		OP_TRY(op_error_prefix(set_event_tag(parser, event, tag, value), "%s", tags[tag]));
	}
	event->description = xstrdup(op_trim(line + (*line == ':')));
	return event->name && seen >> EVENT & 1 ? NULL : op_fail("an event needs the tags event and name");
}

static struct op_error *read_table(const char *cpu_type, const char *file, char **path, struct op_buffer *content)
{
	const char *chosen = secure_getenv("OPROFILE_EVENTS_DIR");
	const char *directory = chosen && *chosen ? chosen : OP_EVENTS_DIR;

	*path = op_format("%s/%s/%s", directory, cpu_type, file);
	if (strcmp(cpu_type, OP_PORTABLE_TABLE) == 0 && access(*path, F_OK)) {
		const char *text = strcmp(file, "events") == 0 ? op_portable_events : op_portable_unit_masks;

		op_write_bytes(content, text, strlen(text));
		return NULL;
	}
	struct op_error *error = op_read_file(AT_FDCWD, *path, OP_MAX_TEXT_FILE, content);
	if (error && error->errnum == ENOENT)
		op_error_hint(error, "A CPU type is ARCH/CPU, a directory under %s; OPROFILE_EVENTS_DIR names another.",
		              directory);
	return op_error_prefix(error, "cannot read %s", *path);
}

static struct op_error *parse_file(struct parser *parser, const char *cpu_type, const char *file, line_parser *parse)
{
	OP_BUFFER struct op_buffer content = { 0 };
	OP_FREE char *path = NULL;
	struct op_lines lines;

	if (parser->depth > MAX_INCLUDE_DEPTH || ++parser->files > MAX_TABLE_FILES)
		return op_fail("includes go more than %d deep or %d files wide; do they form a circle?",
		               MAX_INCLUDE_DEPTH, MAX_TABLE_FILES);
	OP_TRY(read_table(cpu_type, file, &path, &content));
	OP_TRY(op_error_prefix(op_lines_init(&lines, &content), "%s", path));
	for (char *line; (line = op_lines_next(&lines));) {
		struct op_error *error;

		if (strncasecmp(line, "include:", 8) == 0) {
			parser->depth++;
			error = parse_file(parser, op_trim(line + 8), file, parse);
			parser->depth--;
		} else {
			error = parse(parser, line, lines.indented);
		}
		OP_TRY(op_error_usage(op_error_prefix(error, "%s:%u", path, lines.number), false));
	}
	return NULL;
}

struct op_error *op_event_table_load(const char *cpu_type, struct op_event_table *table)
{
	struct parser parser = { .table = table };
	struct op_error *error = parse_file(&parser, cpu_type, "unit_masks", parse_mask_line);

	if (!error)
		error = parse_file(&parser, cpu_type, "events", parse_event_line);
	OP_EACH(mask, &parser.masks)
		mask_deinit(mask);
	free(parser.masks.items);
	return error;
}

const struct op_table_event *op_event_table_find(const struct op_event_table *table, const char *name)
{
	OP_EACH(event, &table->events)
		if (op_same_event_name(name, event->name))
			return event;
	return NULL;
}

void op_event_table_deinit(struct op_event_table *table)
{
	OP_EACH(event, &table->events) {
		free(event->name);
		free(event->description);
		free(event->counters.items);
		mask_deinit(&event->mask);
	}
	free(table->events.items);
	*table = (struct op_event_table){ 0 };
}
