/*
 * Finds an ARC function's caller without unwind tables, which ARC's gcc leaves out by default, and gets wrong in
 * epilogues and for enter_s. It reads on from the PC to a return, and follows what the instructions do to sp, fp and
 * blink. So it needs no symbols either.
 */
#ifndef LIBOP_ARCH_ARC_WALK_H
#define LIBOP_ARCH_ARC_WALK_H

#include "libop/arch.h"

bool op_arc_find_return(const struct op_code *code, uint64_t offset, enum op_position position,
                        struct op_return *found);

#endif
