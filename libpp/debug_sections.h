/*
 * Unpacks a file's debug sections for libdw, which would unpack also those that lines do not need, one at a time, with
 * zlib; and which before 0.189 cannot read zstd.
 */
#ifndef LIBPP_DEBUG_SECTIONS_H
#define LIBPP_DEBUG_SECTIONS_H

#include "libop/elf_file.h"

/* `contents` gets what must last as long as the file is read. What cannot be unpacked is left to libdw. */
void pp_unpack_debug_sections(const struct op_elf *file, struct op_strings *contents);

#endif
