/* Sets libopcodes up for a file's instruction set, which the file alone does not always tell. */
#ifndef LIBPP_ANNOTATE_INSTRUCTION_SET_H
#define LIBPP_ANNOTATE_INSTRUCTION_SET_H

#include "libop/elf_file.h"

#include <dis-asm.h>

struct pp_instruction_set {
	disassembler_ftype decode; /* NULL if there is no disassembler */
	bool is_foreign;           /* from a library of its own, which must not be shown our BFD's sections */
	char *options;
};

/* For the function at `address`. `cpu` is the recorded machine's, or NULL. `options` are as objdump -M has them, or
 * NULL. Without a disassembler, a note says what to install. */
struct pp_instruction_set pp_instruction_set_init(disassemble_info *info, bfd *object, const struct op_elf *file,
                                                  uint64_t address, const char *cpu, const char *options,
                                                  struct op_strings *notes);
void pp_instruction_set_deinit(const struct pp_instruction_set *set, disassemble_info *info);

#endif
