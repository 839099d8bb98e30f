/*
 * What is kept of an image, in images/KEY.SUFFIX, so that it can be named after the original has gone.
 *
 * A kept binary is a container of extents, each a piece of the file at the offset that is its key.
 * What no extent covers reads as zeroes, so one ELF reader serves originals, whole copies and outlines.
 */
#ifndef LIBDB_KEPT_H
#define LIBDB_KEPT_H

#include "libdb/image.h"
#include "libdb/names.h"

enum odb_kept_kind {
	ODB_KEPT_WHOLE,    /* .full: the whole file */
	ODB_KEPT_OUTLINE,  /* .part: only what names the code (op_elf_naming_parts) */
	ODB_KEPT_SYMBOLS,  /* .syms: names.h, for the kernel and modules */
	ODB_KEPT_RESOLVED, /* .seen: names.h, for the sampled addresses; in archives */
};

struct odb_kept_name {
	char text[sizeof(struct odb_image_key) + 5];
};

struct odb_kept_name odb_kept_name(const struct odb_image *image, enum odb_kept_kind kind);

/* Writes the whole file or its outline to `fd`. */
struct op_error *odb_kept_write(const struct op_elf *file, enum odb_kept_kind kind, int fd);
/* Rebuilds a kept binary as a file in memory. */
struct op_error *odb_kept_restore(int kept, const struct odb_image *image, int *fd);

#endif
