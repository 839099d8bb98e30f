#include "libop/arch.h"

#include <elf.h>

/* The kernel's order is x0 to x30, sp and pc. */
const struct op_arch op_arch_aarch64 = {
	.machine = EM_AARCH64,
	.word = 8,
	.perf_registers = (UINT64_C(1) << 33) - 1,
	.perf_slots = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,        16,
	                17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, OP_SLOT_PC },
	.sp = 31,
	.fp = 29,
	.link = 30,
	.address_mask = (UINT64_C(1) << 48) - 1,
	.chain = OP_FRAME_POINTER,
};
