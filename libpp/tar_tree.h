/* A tar file as a tree. Nothing is extracted by name, so no entry can lead outside; links are ignored. */
#ifndef LIBPP_TAR_TREE_H
#define LIBPP_TAR_TREE_H

#include "libop/bytes.h"
#include "libop/tree.h"

/* The tree's top is the directory, inside the file, that holds `landmark`; else the only one that holds `other`. */
struct op_error *pp_tar_tree_create(const char *path, const char *landmark, const char *other, struct op_tree **tree);
/* Appends the content of an xz stream. */
struct op_error *pp_unxz(struct op_cursor packed, size_t limit, struct op_buffer *content);

#endif
