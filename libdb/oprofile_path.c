#include "libdb/oprofile_path.h"

#include "libop/file.h"
#include "libop/text.h"

#include <inttypes.h>

static bool parse_anonymous(char *text, struct odb_oprofile_part *part)
{
	char *close = strrchr(text, '}'), *rest = close && close[1] == '/' ? close + 2 : NULL;
	const char *tgid = strsep(&rest, "."), *start = strsep(&rest, ".");
	uint64_t end;

	if (!close || !rest || !op_parse_number(tgid, 10, &part->tgid) || !op_parse_number(start, 0, &part->start) ||
	    !op_parse_number(rest, 0, &end))
		return false;
	*close = 0;
	part->marker = ODB_UNDER_ANON;
	part->name = op_format("%s (tgid:%" PRIu64 " range:0x%" PRIx64 "-0x%" PRIx64 ")",
	                       *text == ':' ? text + 1 : "anon", part->tgid, part->start, end);
	return true;
}

static bool parse_part(char *text, struct odb_oprofile_part *part)
{
	const char *file = op_after(text, "{root}"), *name = op_after(text, "{kern}");

	if (op_after(text, "{anon"))
		return parse_anonymous(text + strlen("{anon"), part);
	if (!file && !name)
		return false;
	OP_FREE char *rooted = op_format("/%s", file ? file : name);

	part->marker = file ? ODB_UNDER_ROOT : ODB_UNDER_KERN;
	part->name = op_normal_path(rooted);
	return strcmp(part->name, "/") != 0;
}

static bool parse_leaf(char *text, struct odb_oprofile_path *path)
{
	uint64_t *numbers[] = { &path->period, &path->unit_mask, &path->ids[0], &path->ids[1], &path->ids[2] };

	path->event = xstrdup(strsep(&text, "."));
	for (size_t i = 0; i < OP_COUNT(numbers); i++) {
		const char *field = strsep(&text, ".");
		bool is_id = i >= 2;

		if (field && is_id && strcmp(field, "all") == 0)
			continue;
		if (!field || !op_parse_number(field, 10, numbers[i]) || (is_id && ++*numbers[i] > UINT32_MAX))
			return false;
	}
	return *path->event && !text;
}

/* Ends the text at a separator, and returns the part that follows it; NULL if there is none. */
static char *cut_at(char *text, const char *separator)
{
	char *found = text ? strstr(text, separator) : NULL;

	if (found)
		*found = 0;
	return found ? found + strlen(separator) - strlen("{") : NULL;
}

struct op_error *odb_oprofile_path_parse(const char *text, struct odb_oprofile_path *path)
{
	OP_FREE char *app = xstrdup(text);
	char *leaf = strrchr(app, '/');

	if (leaf)
		*leaf++ = 0;
	char *image = cut_at(app, "/{dep}/{"), *callee = cut_at(image, "/{cg}/{");

	if (leaf && image && parse_leaf(leaf, path) && parse_part(app, &path->app) && parse_part(image, &path->image) &&
	    (!callee || parse_part(callee, &path->callee)))
		return NULL;
	return op_fail("its path is not that of a sample file");
}

void odb_oprofile_path_deinit(struct odb_oprofile_path *path)
{
	free(path->app.name);
	free(path->image.name);
	free(path->callee.name);
	free(path->event);
}
