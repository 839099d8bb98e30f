#include "libop/naming.h"

#include "libop/file.h"
#include "libop/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <unistd.h>

bool op_is_marker_symbol(const char *name)
{
	return !*name || op_after(name, ".L") || (name[0] == '$' && name[1] && (!name[2] || name[2] == '.'));
}

/* Linker scripts put these around groups of functions. */
static bool is_boundary(const char *name)
{
	return op_ends_with(name, "_text_start") || op_ends_with(name, "_text_end") || strcmp(name, "_text") == 0 ||
	       strcmp(name, "_stext") == 0;
}

int op_compare_aliases(const char *a, enum op_binding a_binding, const char *b, enum op_binding b_binding)
{
	/* Most are one symbol in two tables. */
	if (a_binding == b_binding && strcmp(a, b) == 0)
		return 0;
	size_t first[] = { is_boundary(a), a_binding == OP_LOCAL, strspn(a, "_"), a_binding, strlen(a) };
	size_t second[] = { is_boundary(b), b_binding == OP_LOCAL, strspn(b, "_"), b_binding, strlen(b) };

	for (size_t i = 0; i < OP_COUNT(first); i++)
		if (first[i] != second[i])
			return OP_COMPARE(first[i], second[i]);
	return strcmp(a, b);
}

static int fold(char c)
{
	return c == '_' ? '-' : tolower((unsigned char)c);
}

bool op_same_event_name(const char *a, const char *b)
{
	for (; *a && fold(*a) == fold(*b); a++)
		b++;
	return !*a && !*b;
}

void op_find_commands(const char *name, struct op_strings *paths)
{
	OP_FREE char *directories = xstrdup(getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin");

	for (char *rest = directories; rest;) {
		const char *directory = strsep(&rest, ":");
		OP_FREE char *path = op_format("%s/%s", *directory ? directory : ".", name);

		if (access(path, X_OK) == 0)
			op_strings_add(paths, path);
	}
}

/* A command such as python3 is often a link, and processes show what it leads to. */
static void add_command(const char *name, struct op_strings *patterns)
{
	OP_STRINGS struct op_strings paths = { 0 };

	op_find_commands(name, &paths);
	OP_EACH(path, &paths) {
		OP_FREE char *real = realpath(*path, NULL);

		if (real && strcmp(lbasename(real), name) != 0)
			op_note(patterns, "%s", real);
	}
}

void op_add_image_patterns(const char *list, struct op_strings *patterns)
{
	OP_STRINGS struct op_strings items = { 0 };

	op_split_list(list, &items);
	OP_EACH(item, &items) {
		op_note(patterns, "%s", *item);
		if (strchr(*item, '/') || access(*item, F_OK) == 0) {
			OP_FREE char *absolute = op_absolute_path(*item);

			op_note(patterns, "%s", absolute);
		} else if (strstr(*item, ".so")) {
			op_note(patterns, "%s.*", *item); /* a library's soname is a link to a longer name */
		} else {
			add_command(*item, patterns);
		}
	}
}

static bool matches(const char *pattern, const char *text)
{
	return strcmp(pattern, text) == 0 || fnmatch(pattern, text, 0) == 0;
}

bool op_path_matches(const struct op_strings *patterns, const char *path)
{
	OP_EACH(pattern, patterns)
		if (matches(*pattern, strchr(*pattern, '/') ? path : lbasename(path)))
			return true;
	return false;
}

bool op_kernel_matches(const struct op_strings *patterns)
{
	return op_strings_contain(patterns, "kernel") || op_strings_contain(patterns, "vmlinux") ||
	       op_strings_contain(patterns, "kallsyms");
}

bool op_text_matches(const struct op_strings *patterns, const char *text)
{
	OP_EACH(pattern, patterns)
		if (matches(*pattern, text))
			return true;
	return false;
}
