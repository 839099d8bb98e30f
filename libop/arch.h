/*
 * What differs between architectures, one table each. Nothing in a table depends on the host.
 *
 * To add one: write libop/arch/NAME.c with its registers as the kernel's asm/perf_regs.h and its DWARF ABI
 * number them, list it in arch.c, and replay a recording of it in tests/e2e/test_foreign_stacks.py.
 */
#ifndef LIBOP_ARCH_H
#define LIBOP_ARCH_H

#include "libop/bytes.h"

/* Registers are kept in slots: 0 to 31 are those with that DWARF number. */
enum { OP_SLOT_LINK = 32 /* a link register with a higher DWARF number */, OP_SLOT_PC, OP_SLOTS, OP_NO_SLOT = 255 };
enum { OP_MAX_PERF_REGISTERS = 40 };

enum op_frame_chain {
	OP_FRAME_POINTER, /* it points at the caller's frame pointer, and the return address follows */
	OP_BACK_CHAIN,    /* the stack pointer points at the caller's, whose frame holds the return address */
};

struct op_arch {
	unsigned machine; /* ELF's */
	unsigned word;    /* bytes */
	bool big_endian;
	uint64_t perf_registers;                   /* the mask to ask the kernel for */
	uint8_t perf_slots[OP_MAX_PERF_REGISTERS]; /* by the kernel's number */
	uint8_t sp, fp;
	uint8_t link;          /* where a call leaves the return address; OP_NO_SLOT if it pushes it */
	unsigned link_dwarf;   /* the DWARF number of OP_SLOT_LINK, or 0 */
	uint64_t address_mask; /* strips a pointer's signature */
	enum op_frame_chain chain;
	unsigned saved_link; /* OP_BACK_CHAIN: the return address's offset in the caller's frame */

	/* For code without unwind tables. How far into a function its frame is on the chain; 0 if it never is. */
	size_t (*frame_setup)(struct op_cursor code);
	bool (*is_return)(struct op_cursor code);
	/* Where the direct call goes that ends these 8 bytes, from their end; INT64_MAX if they end in none. */
	int64_t (*call_target)(struct op_cursor code);

	const struct op_arch *narrow; /* of 32-bit processes on such a kernel, or NULL */
};

extern const struct op_arch op_arch_x86_64, op_arch_i386, op_arch_aarch64, op_arch_ppc, op_arch_ppc64, op_arch_ppc64le;

/* By uname's name for the machine; NULL if there is no table. */
const struct op_arch *op_arch_find(const char *name);

#endif
