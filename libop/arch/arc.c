#include "libop/arch/arc_walk.h"

#include <elf.h>

#define NO OP_NO_SLOT
/* The status register is kept in the slot of the interrupt link register, which programs do not have. */
#define STATUS 29

/*
 * The register set is padding, bta, three loop registers, status32, the PC, blink, fp, gp, r12 to r0, sp, padding,
 * and r25 to r13. libdw has no ARC; PowerPC's defaults leave blink, r31, unchanged as ARC's do.
 */
#define ARC                                                                                                          \
	.word = 4, .tables_machine = EM_PPC, .regset_words = 38,                                                     \
	.regset_slots = { NO, NO, NO, NO, NO, STATUS, OP_SLOT_PC, 31, 27, 26, 12, 11, 10, 9,  8,  7,  6,  5,  4,     \
		          3,  2,  1,  0,  28, NO,     25,         24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13 },  \
	.sp = 28, .fp = 27, .link = 31, .address_mask = UINT32_MAX, .chain = OP_NO_CHAIN, .longest_kernel_chain = 4, \
	.status = STATUS, .in_delay_slot = 1 << 6, .find_return = op_arc_find_return

const struct op_arch op_arch_arc = { ARC, .machine = EM_ARCV2, .older_machine = EM_ARC_COMPACT };
