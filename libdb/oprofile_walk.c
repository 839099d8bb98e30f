#include "libdb/oprofile_walk.h"

static struct op_error *walk(const struct op_tree *tree, const char *path, unsigned depth, struct op_strings *files)
{
	OP_STRINGS struct op_strings names = { 0 };

	if (depth > ODB_WALK_MAX_DEPTH || files->count >= ODB_WALK_MAX_FILES)
		return op_fail("it exceeds the limit of %d files or %d levels", ODB_WALK_MAX_FILES, ODB_WALK_MAX_DEPTH);
	struct op_error *error = tree->list(tree, path, &names);

	if (error && !depth)
		return error;
	if (op_failed(error))
		op_strings_add(files, path);
	OP_EACH(name, &names) {
		OP_FREE char *inner = op_format("%s/%s", path, *name);

		OP_TRY(walk(tree, inner, depth + 1, files));
	}
	return NULL;
}

struct op_error *odb_walk(const struct op_tree *tree, const char *directory, struct op_strings *files)
{
	return walk(tree, directory, 0, files);
}
