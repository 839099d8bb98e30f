#include "libop/event_table.h"

#include "libop/cpu_type.h"
#include "libop/event_places.h"
#include "libop/file.h"
#include "libop/naming.h"
#include "libop/portable_table.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { MAX_INCLUDE_DEPTH = 8, MAX_TABLE_FILES = 256, MAX_MASK_ENTRIES = 64, MAX_COUNTER = 255 };
enum { MAX_TABLE_EVENTS = 16384, MAX_EVENT_ENTRIES = 1024 /* of all its masks */ };

struct parser {
	struct op_event_table *table;
	OP_VEC(struct op_unit_mask) masks;
	struct op_numbers counters; /* what "cpuid" stands for */
	unsigned mask_shift;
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

static void event_deinit(struct op_table_event *event)
{
	free(event->name);
	free(event->description);
	free(event->pmu);
	free(event->terms);
	free(event->counters.items);
	mask_deinit(&event->mask);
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

static struct op_error *parse_hex(const char *text, int bits, uint64_t *value)
{
	if (!op_parse_number(text, 16, value) || *value > UINT64_MAX >> (64 - bits))
		return op_fail("'%s' is not a hexadecimal number of at most %d bits", text, bits);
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
			OP_TRY(parse_hex(value, 32, &mask->preset));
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

	OP_TRY(parse_hex(op_next_word(&line), 32, &entry->value));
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
		if (into->entries.count + mask->entries.count > MAX_EVENT_ENTRIES)
			return op_fail("an event's unit masks have at most %d entries in all", MAX_EVENT_ENTRIES);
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

static struct op_error *parse_counters(const char *list, struct op_numbers *counters)
{
	OP_TRY(op_parse_numbers(list, MAX_COUNTER, counters));
	return counters->count > MAX_COUNTER + 1 ? op_fail("a list has at most %d counters", MAX_COUNTER + 1) : NULL;
}

static struct op_error *set_counters(const struct parser *parser, const char *list, struct op_numbers *counters)
{
	if (strncasecmp(list, "cpuid", 5) != 0)
		return parse_counters(list, counters);
	OP_EACH(counter, &parser->counters)
		*OP_PUSH(counters) = *counter;
	OP_TRY(list[5] ? parse_counters(list + 5, counters) : NULL);
	if (!parser->counters.count)
		counters->count = 0;
	return NULL;
}

enum event_tag { EVENT, COUNTERS, UM, MINIMUM, NAME, FILTER, EXT, PMU };

static struct op_error *set_event_tag(struct parser *parser, struct op_table_event *event, enum event_tag tag,
                                      const char *value)
{
	static const char *const families[] = { "raw", "hardware", "software", "cache", NULL };
	OP_STRINGS struct op_strings masks = { 0 };
	unsigned family = 0;
	uint64_t bit;

	switch (tag) {
	case EVENT:
		return parse_hex(value, 64, &event->code);
	case COUNTERS:
		return set_counters(parser, value, &event->counters);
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
	case PMU:
		event->pmu = xstrdup(value);
		return NULL;
	case EXT:
		OP_TRY(op_parse_choice(value, families, &family));
		event->family = family;
	}
	return NULL;
}

static struct op_error *parse_event_line(struct parser *parser, char *line, bool indented)
{
	static const char *const tags[] = {
		"event", "counters", "um", "minimum", "name", "filter", "ext", "pmu", NULL
	};
	enum op_match_key key;
	const char *glob;

	if (strncasecmp(line, "match:", 6) == 0)
		return op_parse_match(line + 6, &key, &glob);
	/* The table that was asked for knows its CPU better than one that it includes. */
	if (strncasecmp(line, "counters:", 9) == 0 && line[9 + strcspn(line + 9, ":#")] != ':')
		return parser->counters.count ? NULL : parse_counters(op_cut_comment(line + 9), &parser->counters);
	if (parser->table->events.count >= MAX_TABLE_EVENTS)
		return op_fail("a table has at most %d events", MAX_TABLE_EVENTS);
	struct op_table_event *event = OP_PUSH(&parser->table->events);
	unsigned seen = 0, tag = 0;

	for (char *value; *(line = op_trim(line)) && *line != ':';) {
		OP_TRY(next_tag(op_next_word(&line), tags, 1u << FILTER, &seen, &tag, &value));
		OP_TRY(op_error_prefix(set_event_tag(parser, event, tag, value), "%s", tags[tag]));
	}
	event->description = xstrdup(op_trim(line + (*line == ':')));
	event->mask_shift = parser->mask_shift;
	if (event->pmu)
		event->family = OP_EVENT_SYSFS;
	return event->name && (event->pmu || seen >> EVENT & 1) ? NULL
	                                                        : op_fail("an event needs the tags event and name");
}

static struct op_error *no_such_table(const char *cpu_type, struct op_error *error)
{
	OP_STRINGS struct op_strings known = { 0 };
	struct op_suggestion suggestion = { .word = cpu_type };

	op_event_table_names(&known);
	OP_EACH(name, &known)
		op_suggest(&suggestion, *name);
	OP_EACH(name, &known)
		if (strcasecmp(lbasename(*name), cpu_type) == 0)
			suggestion.best = *name;
	return suggestion.best ? op_error_hint(error, "Did you mean %s? A CPU type is ARCH/CPU.", suggestion.best)
	                       : op_error_hint(error, "A CPU type is ARCH/CPU, and ophelp --list-cpu-types shows them; "
	                                              "OPROFILE_EVENTS_DIR names another directory of tables.");
}

static struct op_error *read_table(const char *cpu_type, const char *file, char **path, struct op_buffer *content)
{
	*path = op_event_table_path(cpu_type, file);
	if (strcmp(cpu_type, OP_PORTABLE_TABLE) == 0 && access(*path, F_OK)) {
		const char *text = strcmp(file, "events") == 0 ? op_portable_events : op_portable_unit_masks;

		op_write_bytes(content, text, strlen(text));
		return NULL;
	}
	struct op_error *error = op_read_file(AT_FDCWD, *path, OP_MAX_TEXT_FILE, content);
	if (error && error->errnum == ENOENT && strcmp(file, "unit_masks") == 0)
		op_error_clear(&error);
	else if (error && error->errnum == ENOENT)
		no_such_table(cpu_type, error);
	return op_error_prefix(error, "cannot read %s", *path);
}

/* Of the events from `first` on, keeps those in a blank-separated list, if there is one. */
static struct op_error *keep_named(struct op_event_table *table, size_t first, char *names)
{
	struct op_table_event *events = table->events.items;
	size_t kept = first;

	for (const char *name; (name = op_next_word(&names)); kept++) {
		size_t at = kept;

		while (at < table->events.count && !op_same_event_name(name, events[at].name))
			at++;
		if (at == table->events.count)
			return op_fail("the included table has no event '%s', or it is named twice", name);
		struct op_table_event found = events[at];

		events[at] = events[kept];
		events[kept] = found;
	}
	while (kept > first && table->events.count > kept)
		event_deinit(&events[--table->events.count]);
	return NULL;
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
			size_t first = parser->table->events.count;
			char *names = op_cut_comment(line + 8);
			const char *included = op_next_word(&names);

			parser->depth++;
			error = included ? parse_file(parser, included, file, parse)
			                 : op_fail("include: needs an ARCH/CPU");
			error = error ? error : keep_named(parser->table, first, names);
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
	struct parser parser = { .table = table, .mask_shift = op_after(cpu_type, "ppc") ? 32 : 8 };
	struct op_error *error = parse_file(&parser, cpu_type, "unit_masks", parse_mask_line);

	if (!error)
		error = parse_file(&parser, cpu_type, "events", parse_event_line);
	OP_EACH(mask, &parser.masks)
		mask_deinit(mask);
	free(parser.masks.items);
	free(parser.counters.items);
	return error;
}

const struct op_table_event *op_event_table_find(const struct op_event_table *table, const char *name)
{
	const struct op_table_event *found = NULL;

	OP_EACH(event, &table->events) {
		if (strcmp(name, event->name) == 0)
			return event;
		if (!found && op_same_event_name(name, event->name))
			found = event;
	}
	return found;
}

void op_event_table_deinit(struct op_event_table *table)
{
	OP_EACH(event, &table->events)
		event_deinit(event);
	free(table->events.items);
	*table = (struct op_event_table){ 0 };
}
