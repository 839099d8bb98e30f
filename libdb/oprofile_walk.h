/* Every file below a directory of a tree. No link is followed. */
#ifndef LIBDB_OPROFILE_WALK_H
#define LIBDB_OPROFILE_WALK_H

#include "libop/tree.h"

enum { ODB_WALK_MAX_FILES = 1 << 20, ODB_WALK_MAX_DEPTH = 256 };

/* Appends their paths, which begin with `directory`. What cannot be listed below it counts as a file. */
struct op_error *odb_walk(const struct op_tree *tree, const char *directory, struct op_strings *files);

#endif
