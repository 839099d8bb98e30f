#include "libop/arch.h"

#include <elf.h>

/* The kernel's order is r0 to r31, nip, msr, orig_r3, ctr and link. */
#define POWERPC                                                                                                      \
	.perf_registers = ((UINT64_C(1) << 33) - 1) | UINT64_C(1) << 36,                                             \
	.perf_slots = { 0,  1,  2,  3,  4,  5,  6,          7,          8,          9,          10,          11, 12, \
		        13, 14, 15, 16, 17, 18, 19,         20,         21,         22,         23,          24, 25, \
		        26, 27, 28, 29, 30, 31, OP_SLOT_PC, OP_NO_SLOT, OP_NO_SLOT, OP_NO_SLOT, OP_SLOT_LINK },      \
	.sp = 1, .fp = 1, .link = OP_SLOT_LINK, .link_dwarf = 65, .chain = OP_BACK_CHAIN

const struct op_arch op_arch_ppc = {
	POWERPC, .machine = EM_PPC, .word = 4, .big_endian = true, .address_mask = UINT32_MAX, .saved_link = 4,
};

const struct op_arch op_arch_ppc64 = {
	POWERPC,          .machine = EM_PPC64,    .word = 8, .big_endian = true, .address_mask = UINT64_MAX,
	.saved_link = 16, .narrow = &op_arch_ppc,
};

const struct op_arch op_arch_ppc64le = {
	POWERPC, .machine = EM_PPC64, .word = 8, .address_mask = UINT64_MAX, .saved_link = 16,
};
