#include "libop/arch.h"

#include <elf.h>

#define NO OP_NO_SLOT

/* The kernel's order is ax, bx, cx, dx, si, di, bp, sp, ip, flags, six segment registers, and r8 to r15. */
const struct op_arch op_arch_x86_64 = {
	.machine = EM_X86_64,
	.word = 8,
	.perf_registers = 0xff01ff,
	.perf_slots = { 0, 3, 2, 1, 4, 5, 6, 7, OP_SLOT_PC, NO, NO, NO, NO, NO, NO, NO, 8, 9, 10, 11, 12, 13, 14, 15 },
	.sp = 7,
	.fp = 6,
	.link = NO,
	.address_mask = UINT64_MAX,
	.chain = OP_FRAME_POINTER,
	.narrow = &op_arch_i386,
};

const struct op_arch
	op_arch_i386 = {
		.machine = EM_386,
		.word = 4,
		.perf_registers = 0x1ff,
		.perf_slots = { 0,  3,  1,  2,  6,  7,  5,  4,  OP_SLOT_PC, NO, NO, NO,
	                        NO, NO, NO, NO, NO, NO, NO, NO, NO,         NO, NO, NO },
		.sp = 4,
		.fp = 5,
		.link = NO,
		.address_mask = UINT32_MAX,
		.chain = OP_FRAME_POINTER,
	};
