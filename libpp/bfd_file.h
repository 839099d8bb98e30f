/* Opening a file with BFD. */
#ifndef LIBPP_BFD_FILE_H
#define LIBPP_BFD_FILE_H

#include "libop/elf_file.h"

#include <bfd.h>

/* NULL if BFD cannot read it. */
bfd *pp_bfd_open(const struct op_elf *file);
void pp_bfd_close(bfd **object);

#define PP_BFD OP_AUTO(pp_bfd_close)

#endif
