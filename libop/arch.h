/*
 * What differs between architectures, one table each. Nothing in a table depends on the host.
 *
 * To add one: write libop/arch/NAME.c with its registers as the kernel's asm/perf_regs.h and its DWARF ABI
 * number them, list it in arch.c, and replay a recording of it in tests/e2e/test_import.py.
 */
#ifndef LIBOP_ARCH_H
#define LIBOP_ARCH_H

#include "libop/bytes.h"

/* Registers are kept in slots: 0 to 31 are those with that DWARF number. */
enum { OP_SLOT_LINK = 32 /* a link register with a higher DWARF number */, OP_SLOT_PC, OP_SLOTS, OP_NO_SLOT = 255 };
enum { OP_MAX_PERF_REGISTERS = 40, OP_MAX_REGSET_WORDS = 40 };

enum op_frame_chain {
	OP_FRAME_POINTER, /* it points at the caller's frame pointer, and the return address follows */
	OP_BACK_CHAIN,    /* the stack pointer points at the caller's, whose frame holds the return address */
	OP_NO_CHAIN,
};

/* A register's value plus an offset, or the word at that address. */
struct op_value {
	enum { OP_NOT_KNOWN, OP_IN_REGISTER, OP_IN_MEMORY } kind;
	uint8_t slot;
	int32_t offset;
};

/* What three registers will be when a function returns, in terms of what they are now. */
struct op_return {
	struct op_value sp, fp, link;
};

enum op_position { OP_AT_INSTRUCTION, OP_AFTER_CALL, OP_IN_DELAY_SLOT };

/* A file's machine code. */
struct op_code {
	unsigned machine;
	/* The bytes from an offset on: at least one instruction's, unless the code ends. */
	struct op_cursor (*read)(const struct op_code *code, uint64_t offset);
};

/* What one instruction does to the flow of control. */
struct op_flow {
	enum { OP_GOES_ON, OP_RETURNS, OP_MAY_RETURN, OP_JUMPS, OP_JUMPS_SOMEWHERE } kind;
	uint64_t target;    /* of a jump; else an address that it has worked out, or 0 */
	uint64_t bases[32]; /* what earlier instructions have put into registers towards such an address */
};

struct op_arch {
	unsigned machine, older_machine; /* ELF's */
	unsigned tables_machine;         /* if libdw lacks it: another whose default unwind rules suit it */
	unsigned word;                   /* bytes */
	bool big_endian;
	uint64_t perf_registers;                   /* the mask to ask the kernel for */
	uint8_t perf_slots[OP_MAX_PERF_REGISTERS]; /* by the kernel's number */
	unsigned regset_words;                     /* ptrace's NT_PRSTATUS has at least so many */
	uint8_t regset_slots[OP_MAX_REGSET_WORDS];
	uint8_t sp, fp;
	uint8_t link;          /* where a call leaves the return address; OP_NO_SLOT if it pushes it */
	unsigned link_dwarf;   /* the DWARF number of OP_SLOT_LINK, or 0 */
	uint64_t address_mask; /* strips a pointer's signature */
	enum op_frame_chain chain;
	unsigned saved_link;           /* OP_BACK_CHAIN: the return address's offset in the caller's frame */
	unsigned longest_kernel_chain; /* if the kernel has a limit of its own */
	uint64_t mislabels_below;      /* its PMU may call a user address below this the kernel's */
	uint8_t status;                /* the slot of a status register, */
	uint32_t in_delay_slot;        /* and its bit that says that a branch is under way */

	/* Where there is no chain, and the compiler's unwind tables are absent or at times wrong. */
	bool (*find_return)(const struct op_code *code, uint64_t offset, enum op_position position,
	                    struct op_return *found);
	/* For code with only a chain. How far into a function its frame is on the chain; 0 if it never is. */
	size_t (*frame_setup)(struct op_cursor code);
	bool (*is_return)(struct op_cursor code);
	/* Where the direct call goes that ends these 8 bytes, from their end; INT64_MAX if they end in none. */
	int64_t (*call_target)(struct op_cursor code);

	/* For probes. Returns the size of the instruction at `address`, or 0 if it is none that we know. */
	size_t (*read_flow)(struct op_cursor code, uint64_t address, struct op_flow *flow);
	uint8_t arguments[2], result; /* slots */

	const struct op_arch *narrow; /* of 32-bit processes on such a kernel, or NULL */
};

extern const struct op_arch op_arch_x86_64, op_arch_i386, op_arch_aarch64, op_arch_arm, op_arch_arc, op_arch_ppc,
	op_arch_ppc64, op_arch_ppc64le;

/* By uname's name for the machine; NULL if there is no table. */
const struct op_arch *op_arch_find(const char *name);
/* The kernel's own table, or its narrow one, or NULL: whichever is for files of that ELF machine. */
const struct op_arch *op_arch_of_file(const struct op_arch *kernel, unsigned machine);
/* Likewise, by the size of a thread's register set. */
const struct op_arch *op_arch_of_regset(const struct op_arch *kernel, size_t size);
uint64_t op_regset_value(const struct op_arch *arch, struct op_cursor regset, uint8_t slot);

#endif
