/* Where the separate debug file of a binary may be, and how to tell that a file is it. */
#ifndef LIBOP_DEBUG_FILE_H
#define LIBOP_DEBUG_FILE_H

#include "libop/elf_file.h"

#define OP_DEBUG_ROOT "/usr/lib/debug"

struct op_debug_link {
	struct op_identity build_id; /* of kind OP_IDENTITY_NONE if there is none */
	const char *name;            /* from .gnu_debuglink, inside the ELF file; or NULL */
	uint32_t crc;
};

/* Sets name and crc, if the file has a link. */
void op_debug_link_read(const struct op_elf *file, struct op_debug_link *link);
/* The side file in which dwz left what several files share. Its name may be a relative path. */
bool op_debug_alt_link(const struct op_elf *file, struct op_debug_link *link);

char *op_build_id_path(const char *root, const struct op_identity *build_id, const char *suffix);
/* Appends the places under one debug root, such as OP_DEBUG_ROOT. */
void op_debug_places_under(const char *root, const char *path, const struct op_debug_link *link,
                           struct op_strings *places);
/* Appends every place on a system: the usual root, beside the binary, and lib/debug under each ancestor. */
void op_debug_places(const char *path, const struct op_debug_link *link, struct op_strings *places);
/* Says why `candidate` belongs to another build, if it does. */
struct op_error *op_debug_verify(const struct op_debug_link *link, const struct op_elf *candidate);

#endif
