/* The length of an x86-64 instruction, and where it sends control. A breakpoint inside an instruction would break it.
 */
#ifndef LIBOP_ARCH_X86_FLOW_H
#define LIBOP_ARCH_X86_FLOW_H

#include "libop/arch.h"

size_t op_x86_64_read_flow(struct op_cursor code, uint64_t address, struct op_flow *flow);

#endif
