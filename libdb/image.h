/* An image: something that holds code, with all that is needed to recognise it again. */
#ifndef LIBDB_IMAGE_H
#define LIBDB_IMAGE_H

#include "libop/elf_file.h"

/* What an offset counts from depends on the kind. These numbers are stored. */
enum odb_image_kind {
	ODB_UNKNOWN_CODE = 0, /* no offsets: unmapped addresses, guests, the hypervisor */
	ODB_FILE = 1,         /* the start of the file */
	ODB_KERNEL = 2,       /* _text */
	ODB_MODULE = 3,       /* its first symbol; BPF programs too */
	ODB_VDSO = 4,         /* the start of its ELF image */
	ODB_ANONYMOUS = 5,    /* address 0 of the process */
};

#define ODB_KALLSYMS_PATH "/proc/kallsyms"

struct odb_image {
	enum odb_image_kind kind;
	char *path;
	struct op_identity identity; /* without one, nothing may name the image's samples */
	uint64_t size;
	uint64_t symbols_hash;       /* op_elf_symbols_hash */
	struct op_segments segments; /* as they were in the sampled file */
	char *release;               /* the kernel's, for the kernel and modules */
	char *problem;               /* why there is no identity, or no names were kept */
	char *caveat;                /* for every report that names it: why its names are missing or in doubt */
	uint64_t mtime;              /* UTC nanoseconds; the one member that two equal images may differ in */
};

#define ODB_IMAGE OP_AUTO(odb_image_deinit)

struct odb_image_key {
	char text[33];
};

/* Fills in identity, size, segments and mtime. */
struct op_error *odb_image_describe(struct odb_image *image, const struct op_elf *file);
/* The link-time address of an offset. False if it lies in no executable segment. */
bool odb_image_address(const struct odb_image *image, uint64_t offset, uint64_t *address);
/* The name under which the image is kept: a hash of all but path, problem, caveat and mtime. */
struct odb_image_key odb_image_key(const struct odb_image *image);
void odb_image_copy(struct odb_image *to, const struct odb_image *from);
void odb_image_deinit(struct odb_image *image);

/* Two images are the same exactly if they encode alike without mtime. */
void odb_image_encode(const struct odb_image *image, bool with_mtime, struct op_buffer *out);
void odb_image_decode(struct op_cursor *in, struct odb_image *image);

#endif
