/*
 * One image's unwind tables. libdw parses them; each address that is asked about gets a compact rule of
 * our own, which is all that later samples need.
 */
#ifndef DAEMON_UNWIND_RULES_H
#define DAEMON_UNWIND_RULES_H

#include "libdb/counts.h"
#include "libop/arch.h"
#include "libop/elf_file.h"
#include "libop/intern.h"

struct opd_operation {
	uint64_t first, second;
	uint8_t code; /* DW_OP_* */
};

enum opd_recipe_kind {
	OPD_UNKNOWN_VALUE,
	OPD_SAVED_AT_CFA, /* at the CFA plus `offset` */
	OPD_FROM_SLOT,    /* the slot `source` plus `offset` */
	OPD_EXPRESSION, /* `length` operations from index `offset`: an address, unless they end in DW_OP_stack_value */
};

struct opd_recipe {
	int32_t offset;
	uint8_t kind, slot, source, length;
};

enum opd_rule_kind {
	OPD_NO_RULE,
	OPD_CALLER_RULE,
	OPD_SIGNAL_RULE,
	OPD_OUTERMOST,
	OPD_STUB,       /* the return address is where the call left it */
	OPD_FRAMELESS,  /* perhaps it is; the caller's instruction must confirm that */
	OPD_CHAIN_RULE, /* follow the frame pointer or back chain */
};

/* Registers without a recipe keep their values. The return address's recipe has the slot OP_SLOT_PC. */
struct opd_rule {
	struct opd_recipe cfa; /* an expression yields the value */
	uint32_t first;        /* of its recipes */
	uint32_t into;         /* without tables: how far the address is into its function */
	uint16_t depth;        /* if it has only registers that are saved below a plain CFA: how far below; else 0 */
	bool at_return;        /* and whether it is a return instruction */
	uint8_t count;
	uint8_t kind;
};

struct opd_rules {
	const struct op_arch *arch;
	struct op_elf *file; /* holds no descriptor */
	struct Dwarf *dwarf;
	struct Dwarf_CFI_s *eh_frame, *debug_frame;
	struct op_segments segments;
	struct op_ranges stubs, roots, switches;
	struct op_ranges functions; /* from the symbols, once an address without a table needs them */
	struct op_ranges described; /* from the tables, likewise */
	bool functions_read, described_read;
	const char *problem; /* why the tables were not read, or NULL */
	size_t table_bytes;

	struct odb_counts index;   /* from a file offset to a rule plus one, as the count */
	struct op_intern distinct; /* parallel to the rules */
	OP_VEC(struct opd_rule) rules;
	OP_VEC(struct opd_recipe) recipes;
	OP_VEC(struct opd_operation) operations;
};

/* Reads the tables now, unless they exceed `limit` bytes. NULL unless the kernel, `arch`, runs such files. */
struct opd_rules *opd_rules_create(int fd, const struct op_arch *arch, size_t limit);
void opd_rules_destroy(struct opd_rules *rules);
/* `fd` is the same file again. The pointer lasts until the next call. */
const struct opd_rule *opd_rules_find(struct opd_rules *rules, int fd, uint64_t offset, bool in_delay_slot);
/* False if the offset is not one of code. */
bool opd_rules_address(const struct opd_rules *rules, uint64_t offset, uint64_t *address);
/* About how much memory it holds. */
size_t opd_rules_size(const struct opd_rules *rules);
uint8_t opd_slot_of(const struct op_arch *arch, uint64_t dwarf_number);

#endif
