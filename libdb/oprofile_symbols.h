/*
 * The symbols of code that OProfile named from something other than a linked file. They are looked up as a session is
 * read, and the samples carry them as they do a JIT's names.
 */
#ifndef LIBDB_OPROFILE_SYMBOLS_H
#define LIBDB_OPROFILE_SYMBOLS_H

#include "libdb/names.h"
#include "libop/elf_file.h"

/* The code of a JIT's .jo file, or with `section` only that of a module: its sections all begin at 0. */
void odb_object_symbols(const struct op_elf *file, const char *section, struct odb_names *names);
/*
 * The kernel's own text, from _text on, as the text of /proc/kallsyms has it. Sets *start to where OProfile's offsets
 * begin, and *size to that of the text.
 */
struct op_error *odb_kallsyms_symbols(struct op_buffer *text, struct odb_names *names, uint64_t *start, uint64_t *size);

#endif
