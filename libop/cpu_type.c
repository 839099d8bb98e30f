#include "libop/cpu_type.h"

#include "libop/event_places.h"
#include "libop/file.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>

struct best {
	char *cpu_type;
	enum op_match_key key;
	size_t literals; /* of two globs for one key, the one that spells more out wins */
};

struct op_error *op_parse_match(char *text, enum op_match_key *key, const char **glob)
{
	static const char *const keys[] = { "midr", "pvr", "platform", "model", "architecture", NULL };
	unsigned choice = 0;

	text = op_cut_comment(text);
	const char *name = op_trim(strsep(&text, "="));

	if (!text || !*(*glob = op_trim(text)))
		return op_fail("a match is KEY=GLOB, such as match:pvr=8021*");
	OP_TRY(op_error_prefix(op_parse_choice(name, keys, &choice), "unknown key of a match"));
	*key = choice;
	if (*key <= OP_MATCH_PVR && strncasecmp(*glob, "0x", 2) == 0)
		*glob += 2;
	return NULL;
}

static struct op_error *consider_line(char *text, const struct op_facts *facts, const char *cpu_type, struct best *best)
{
	static const char *const fact_names[OP_MATCH_KEYS] = { "midr", "pvr", "platform", "cpu", "architecture" };
	enum op_match_key key = 0;
	const char *glob = "";
	size_t literals = 0;

	OP_TRY(op_parse_match(text, &key, &glob));
	const char *fact = op_facts_get(facts, fact_names[key]);

	for (const char *c = glob; *c; c++)
		literals += *c != '*' && *c != '?';
	if (fact && fnmatch(glob, fact, FNM_CASEFOLD) == 0 &&
	    (key < best->key || (key == best->key && literals > best->literals))) {
		free(best->cpu_type);
		*best = (struct best){ xstrdup(cpu_type), key, literals };
	}
	return NULL;
}

static struct op_error *consider_table(const char *directory, const char *cpu_type, const struct op_facts *facts,
                                       struct best *best)
{
	OP_FREE char *path = op_format("%s/%s/events", directory, cpu_type);
	OP_BUFFER struct op_buffer content = { 0 };
	struct op_error *error = op_read_file(AT_FDCWD, path, OP_MAX_TEXT_FILE, &content);
	struct op_lines lines;

	if (error && error->errnum == ENOENT)
		op_error_clear(&error);
	OP_TRY(op_error_prefix(error ? error : op_lines_init(&lines, &content), "cannot read %s", path));
	for (char *line; (line = op_lines_next(&lines));)
		if (strncasecmp(line, "match:", 6) == 0)
			OP_TRY(op_error_prefix(consider_line(line + 6, facts, cpu_type, best), "%s:%u", path,
			                       lines.number));
	return NULL;
}

struct op_error *op_detect_cpu_type(const struct op_facts *facts, char **cpu_type)
{
	OP_STRINGS struct op_strings directories = { 0 };
	OP_STRINGS struct op_strings cpu_types = { 0 };
	OP_FREE struct best best = { .key = OP_MATCH_KEYS };

	op_event_directories(&directories);
	op_event_table_names(&cpu_types);
	OP_EACH(directory, &directories)
		OP_EACH(candidate, &cpu_types)
			OP_TRY(op_error_usage(consider_table(*directory, *candidate, facts, &best), false));
	*cpu_type = op_copy(best.cpu_type);
	return NULL;
}
