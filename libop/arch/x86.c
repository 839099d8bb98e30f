#include "libop/arch/x86_flow.h"

#include <elf.h>

#define NO OP_NO_SLOT

static size_t frame_setup(struct op_cursor code)
{
	/* mov %esp,%ebp with or without a prefix; and Go's lea N(%rsp),%rbp, with a short or a long N. */
	static const struct {
		const char *bytes;
		size_t length;
	} setups[] = {
		{ "\x89\xe5", 2 }, { "\x48\x8d\x6c\x24", 5 }, { "\x48\x8d\xac\x24", 8 }, { "\x48\x8d\x2c\x24", 4 }
	};

	for (size_t i = 0; i < OP_COUNT(setups); i++) {
		const uint8_t *found = memmem(code.at, code.left, setups[i].bytes, strlen(setups[i].bytes));
		/* The frame pointer is saved first: by push, or in Go by a mov. */
		bool is_saved = found && (i ? memmem(code.at, found - code.at, "\x48\x89", 2)
		                            : memchr(code.at, 0x55, found - code.at));

		if (is_saved)
			return found - code.at + setups[i].length;
	}
	return 0;
}

static bool is_return(struct op_cursor code)
{
	return op_read_uint(&code, 1) == 0xc3;
}

static int64_t call_target(struct op_cursor code)
{
	op_read_bytes(&code, 3);
	return op_read_uint(&code, 1) == 0xe8 ? (int32_t)op_read_uint(&code, 4) : INT64_MAX;
}

#define X86                                                                                        \
	.link = NO, .chain = OP_FRAME_POINTER, .frame_setup = frame_setup, .is_return = is_return, \
	.call_target = call_target

/* A sample's order is ax, bx, cx, dx, si, di, bp, sp, ip, flags, six segment registers, and r8 to r15. */
const struct op_arch op_arch_x86_64 = {
	X86,
	.machine = EM_X86_64,
	.word = 8,
	.perf_registers = 0xff01ff,
	.perf_slots = { 0, 3, 2, 1, 4, 5, 6, 7, OP_SLOT_PC, NO, NO, NO, NO, NO, NO, NO, 8, 9, 10, 11, 12, 13, 14, 15 },
	.regset_words = 20,
	.regset_slots = { 15, 14, 13, 12, 6, 3, 11, 10, 9, 8, 0, 2, 1, 4, 5, NO, OP_SLOT_PC, NO, NO, 7 },
	.sp = 7,
	.fp = 6,
	.address_mask = UINT64_MAX,
	.read_flow = op_x86_64_read_flow,
	.arguments = { 5, 4 },
	.narrow = &op_arch_i386,
};

const struct op_arch op_arch_i386 = {
	X86,
	.machine = EM_386,
	.word = 4,
	.perf_registers = 0x1ff,
	.perf_slots = { 0, 3, 1, 2, 6, 7, 5, 4, OP_SLOT_PC },
	.regset_words = 16,
	.regset_slots = { 3, 1, 2, 6, 7, 5, 0, NO, NO, NO, NO, NO, OP_SLOT_PC, NO, NO, 4 },
	.sp = 4,
	.fp = 5,
	.address_mask = UINT32_MAX,
};
