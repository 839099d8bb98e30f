/*
 * Names without a binary: the kernel's symbols, or what an archive resolved. All zeroes is empty.
 *
 * On disk it is a container with two sections of LEB128 numbers and NUL-terminated texts:
 *   symbols  the base; then per symbol: start (the difference from the one before), size, name
 *   places   per frame: address (a difference too), line, function, file
 * An address with inlined code has several frames, innermost first.
 */
#ifndef LIBDB_NAMES_H
#define LIBDB_NAMES_H

#include "libop/bytes.h"
#include "libop/error.h"

struct odb_symbol {
	uint64_t start, size;
	const char *name; /* not demangled; "" for a function known only from the unwind tables */
};

struct odb_frame {
	uint64_t address;
	uint64_t line;        /* 0 if unknown */
	const char *function; /* "" for the outermost frame, which the symbol names */
	const char *file;     /* "" if unknown */
};

struct odb_names {
	OP_VEC(struct odb_symbol) symbols; /* by start, and disjoint */
	OP_VEC(struct odb_frame) frames;   /* by address */
	uint64_t base;                     /* added to an address before it is shown: a vmlinux's _text */
	/* What the texts point into. */
	struct objalloc *texts;
	struct op_buffer stored_symbols, stored_places;
};

#define ODB_NAMES OP_AUTO(odb_names_deinit)

/* Both copy their texts. The caller keeps the lists in order. */
void odb_names_add_symbol(struct odb_names *names, struct odb_symbol symbol);
void odb_names_add_frame(struct odb_names *names, struct odb_frame frame);

const struct odb_symbol *odb_names_symbol(const struct odb_names *names, uint64_t address);
/* Returns how many frames an address has. */
size_t odb_names_frames(const struct odb_names *names, uint64_t address, const struct odb_frame **frames);

struct op_error *odb_names_write(const struct odb_names *names, int fd);
struct op_error *odb_names_read(int fd, struct odb_names *names);
void odb_names_deinit(struct odb_names *names);

#endif
