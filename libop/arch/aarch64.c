#include "libop/arch.h"

#include <elf.h>

static size_t frame_setup(struct op_cursor code)
{
	for (size_t done = 4; code.left >= 4; done += 4)
		if ((op_read_uint(&code, 4) & 0xffc003ff) == 0x910003fd) /* add x29, sp, N */
			return done;
	return 0;
}

static bool is_return(struct op_cursor code)
{
	return op_read_uint(&code, 4) == 0xd65f03c0;
}

static int64_t call_target(struct op_cursor code)
{
	uint32_t word = op_read_uint(&code, 8) >> 32;

	return word >> 26 == 0x25 ? (int32_t)(word << 6) / 16 - 4 : INT64_MAX; /* bl */
}

static int64_t signed_bits(uint32_t word, unsigned low, unsigned count)
{
	return (int32_t)(word << (32 - low - count)) >> (32 - count);
}

static size_t read_flow(struct op_cursor code, uint64_t address, struct op_flow *flow)
{
	uint32_t word = op_read_uint(&code, 4);
	unsigned width = word >> 26 == 5                                     ? 26
	                 : word >> 24 == 0x54 || (word >> 25 & 0x3f) == 0x1a ? 19
	                 : (word >> 25 & 0x3f) == 0x1b                       ? 14
	                                                                     : 0;

	flow->target =
		width ? address + 4 * signed_bits(word, width == 26 ? 0 : 5, width) : 0; /* b, b.cond, cbz, tbz */
	flow->kind = width                             ? OP_JUMPS
	             : word >> 16 == 0xd65f            ? OP_RETURNS
	             : (word >> 16 & 0xfeff) == 0xd61f ? OP_JUMPS_SOMEWHERE
	                                               : OP_GOES_ON;
	if ((word & 0x9f000000) == 0x90000000) /* adrp */
		flow->bases[word & 31] =
			(address & ~UINT64_C(0xfff)) + (signed_bits(word, 5, 19) * 4 + (word >> 29 & 3)) * 4096;
	else if (word >> 22 == 0x244 && flow->bases[word >> 5 & 31]) /* add */
		flow->target = flow->bases[word >> 5 & 31] + (word >> 10 & 0xfff);
	return code.bad ? 0 : 4;
}

#define SLOTS                                                                                                         \
	{                                                                                                             \
		0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, \
			28, 29, 30, 31, OP_SLOT_PC                                                                    \
	}

/* The kernel's order is x0 to x30, sp and pc. */
const struct op_arch op_arch_aarch64 = {
	.machine = EM_AARCH64,
	.word = 8,
	.perf_registers = (UINT64_C(1) << 33) - 1,
	.perf_slots = SLOTS,
	.regset_words = 33,
	.regset_slots = SLOTS,
	.sp = 31,
	.fp = 29,
	.link = 30,
	.address_mask = (UINT64_C(1) << 48) - 1,
	.chain = OP_FRAME_POINTER,
	.frame_setup = frame_setup,
	.is_return = is_return,
	.call_target = call_target,
	.read_flow = read_flow,
	.arguments = { 0, 1 },
	.narrow = &op_arch_arm,
};

/* 32-bit programs under that kernel. Only .debug_frame unwinds them; an address's lowest bit marks Thumb code. */
const struct op_arch op_arch_arm = {
	.machine = EM_ARM,
	.word = 4,
	.perf_registers = 0xffff,
	.perf_slots = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, OP_SLOT_PC },
	.regset_words = 16,
	.regset_slots = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, OP_SLOT_PC },
	.sp = 13,
	.fp = 11,
	.link = 14,
	.address_mask = UINT32_MAX - 1,
	.chain = OP_NO_CHAIN,
};
