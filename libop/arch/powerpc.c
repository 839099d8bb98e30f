#include "libop/arch.h"

#include <elf.h>

/* The frame must be made, and the link register saved, in either order. */
static size_t frame_setup(struct op_cursor code)
{
	bool made = false, saved = false;

	for (size_t done = 4; code.left >= 4; done += 4) {
		uint32_t word = op_read_uint(&code, 4);

		made |= word >> 16 == 0x9421 || (word & 0xffff0003) == 0xf8210001; /* stwu or stdu r1, N(r1) */
		saved |= word >> 16 == 0x9001 || word >> 16 == 0xf801;             /* stw or std r0, N(r1) */
		if (made && saved)
			return done;
	}
	return 0;
}

static bool is_return(struct op_cursor code)
{
	return op_read_uint(&code, 4) == 0x4e800020;
}

static int64_t call_target(struct op_cursor code)
{
	op_read_bytes(&code, 4);
	uint32_t word = op_read_uint(&code, 4);

	return (word & 0xfc000003) == 0x48000001 ? (int32_t)(word >> 2 << 8) / 64 - 4 : INT64_MAX; /* bl */
}

static size_t read_flow(struct op_cursor code, uint64_t address, struct op_flow *flow)
{
	enum { ADDI = 14, ADDIS, BC, B = 18, TO_REGISTER, ALWAYS = 0x14 };
	uint32_t word = op_read_uint(&code, 4), operation = word >> 26, first = word >> 21 & 31,
		 second = word >> 16 & 31;
	bool calls = word & 1, is_absolute = word & 2;

	flow->kind = OP_GOES_ON;
	flow->target = 0;
	/* ELFv2 enters a function with its address in r12, and works the TOC out from that. */
	if (operation == ADDIS && first == 2 && second == 12)
		flow->bases[12] = address;
	if ((operation == ADDI || operation == ADDIS) && flow->bases[second])
		flow->target = flow->bases[first] =
			flow->bases[second] + (int64_t)(int16_t)word * (operation == ADDIS ? 65536 : 1);
	if ((operation == B || operation == BC) && !calls) {
		flow->kind = is_absolute ? OP_JUMPS_SOMEWHERE : OP_JUMPS;
		flow->target = address + (operation == B ? (int32_t)(word << 6) >> 6 : (int16_t)word);
	} else if (operation == TO_REGISTER && !calls && (word >> 1 & 0x1ff) == 16) { /* bclr or bcctr */
		flow->kind = word & 0x400                 ? OP_JUMPS_SOMEWHERE
		             : (first & ALWAYS) == ALWAYS ? OP_RETURNS
		                                          : OP_MAY_RETURN;
	}
	/* POWER10's prefixed instructions have two words. */
	return code.bad ? 0 : operation == 1 ? 8 : 4;
}

/* The kernel's order is r0 to r31, nip, msr, orig_r3, ctr and link. */
#define SLOTS                                                                                                         \
	{                                                                                                             \
		0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, \
			28, 29, 30, 31, OP_SLOT_PC, OP_NO_SLOT, OP_NO_SLOT, OP_NO_SLOT, OP_SLOT_LINK                  \
	}
#define POWERPC                                                                                                   \
	.perf_registers = ((UINT64_C(1) << 33) - 1) | UINT64_C(1) << 36, .perf_slots = SLOTS, .regset_words = 37, \
	.regset_slots = SLOTS, .sp = 1, .fp = 1, .link = OP_SLOT_LINK, .link_dwarf = 65, .chain = OP_BACK_CHAIN,  \
	.frame_setup = frame_setup, .is_return = is_return, .call_target = call_target, .read_flow = read_flow,   \
	.arguments = { 3, 4 }, .result = 3

#define USER_END (UINT64_C(1) << 52)

const struct op_arch op_arch_ppc = {
	POWERPC, .machine = EM_PPC, .word = 4, .big_endian = true, .address_mask = UINT32_MAX, .saved_link = 4,
};

const struct op_arch op_arch_ppc64 = {
	POWERPC,
	.machine = EM_PPC64,
	.word = 8,
	.big_endian = true,
	.address_mask = UINT64_MAX,
	.saved_link = 16,
	.mislabels_below = USER_END,
	.narrow = &op_arch_ppc,
};

const struct op_arch op_arch_ppc64le = {
	POWERPC,          .machine = EM_PPC64,         .word = 8, .address_mask = UINT64_MAX,
	.saved_link = 16, .mislabels_below = USER_END,
};
