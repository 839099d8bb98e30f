/*
 * A read-only tree of files: this machine, a system root, or an archive. Paths are taken from the
 * tree's top, with or without a leading slash. A missing file is an error whose errnum is ENOENT.
 */
#ifndef LIBOP_TREE_H
#define LIBOP_TREE_H

#include "libop/error.h"

struct op_tree {
	char *prefix; /* shown before a path in messages; "" for this machine */
	struct op_error *(*open)(const struct op_tree *tree, const char *path, int *fd);
	struct op_error *(*list)(const struct op_tree *tree, const char *path, struct op_strings *names);
	void (*destroy)(struct op_tree *tree);
};

/* A `confined` tree follows no link, so nothing outside the directory is ever read through it. */
struct op_error *op_tree_create(const char *directory, bool confined, struct op_tree **tree);
void op_tree_destroy(struct op_tree *tree);
/* The path as the user would find it. */
char *op_tree_name(const struct op_tree *tree, const char *path);

#endif
