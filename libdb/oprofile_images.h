/*
 * Gives the images of OProfile's session an identity. It recorded only a path and an mtime, so the file that has both
 * is taken for the sampled build. An image that gets none, or one that could not be checked, has a caveat that says
 * why.
 */
#ifndef LIBDB_OPROFILE_IMAGES_H
#define LIBDB_OPROFILE_IMAGES_H

#include "libdb/names.h"
#include "libdb/oprofile_path.h"
#include "libdb/window.h"
#include "libop/tree.h"

/* Where the sampled files may be now. All is borrowed, and may be NULL. */
struct odb_places {
	const struct op_tree *machine; /* which the directories are on */
	const struct op_tree *root;
	/* Searched with all below them. One in which a file is found joins the list, for whoever looks next. */
	struct op_strings *directories;
	bool ignores_mtime;
};

struct odb_binding {
	uint32_t database;
	uint64_t start;         /* a key plus this is the image's offset */
	bool has_offsets;       /* else all are 0 */
	struct odb_names names; /* those that the samples must carry */
};

struct odb_binder {
	struct odb_window *window;
	const struct odb_places *places;
	const struct op_tree *session; /* holds the .jo files */
	const struct op_tree *archive; /* NULL unless it is one */

	struct op_intern keys; /* parallel to the bindings */
	OP_VEC(struct odb_binding) bindings;
	bool is_indexed;
	struct op_strings given_files, archived_files;
};

struct odb_sampled {
	const struct odb_oprofile_part *part;
	bool is_kernel, is_spu;
	uint64_t mtime;
	const char *jit_object; /* the .jo file's path, or NULL */
};

/* Returns the index of its binding. */
uint32_t odb_bind(struct odb_binder *binder, const struct odb_sampled *sampled);
void odb_binder_deinit(struct odb_binder *binder);

#endif
