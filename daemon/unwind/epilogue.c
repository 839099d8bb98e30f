#include "daemon/unwind/epilogue.h"

#include <unistd.h>

enum { LONGEST_INSTRUCTION = 16 };

struct file_code {
	struct op_code code;
	const struct opd_rules *rules;
	int fd;
	uint64_t start, size; /* of the block */
	uint8_t block[512];
};

static struct op_cursor read_code(const struct op_code *code, uint64_t offset)
{
	struct file_code *file = (struct file_code *)code;
	uint64_t address;

	if (!opd_rules_address(file->rules, offset, &address))
		return (struct op_cursor){ 0 };
	if (offset < file->start || offset + LONGEST_INSTRUCTION > file->start + file->size) {
		ssize_t size = pread(file->fd, file->block, sizeof(file->block), (off_t)offset);

		file->start = offset;
		file->size = OP_MAX(size, 0);
	}
	return op_cursor_over(file->block + (offset - file->start), file->size - (offset - file->start),
	                      file->rules->arch->big_endian);
}

static struct opd_recipe recipe_for(struct op_value value, struct op_value cfa, uint8_t slot)
{
	if (value.kind == OP_IN_REGISTER)
		return (struct opd_recipe){ value.offset, OPD_FROM_SLOT, slot, value.slot };
	if (value.kind == OP_IN_MEMORY && value.slot == cfa.slot)
		return (struct opd_recipe){ value.offset - cfa.offset, OPD_SAVED_AT_CFA, slot };
	return (struct opd_recipe){ .kind = OPD_UNKNOWN_VALUE, .slot = slot };
}

void opd_rule_from_epilogue(struct opd_rules *rules, int fd, uint64_t offset, bool in_delay_slot, struct opd_rule *rule)
{
	struct file_code file = { { rules->file->header.e_machine, read_code }, rules, fd };
	/* Instructions are aligned, and a caller is asked about one byte before its return address. */
	bool has_called = offset & 1;
	struct op_return found;

	if (!rules->arch->find_return(&file.code, offset + has_called,
	                              has_called      ? OP_AFTER_CALL
	                              : in_delay_slot ? OP_IN_DELAY_SLOT
	                                              : OP_AT_INSTRUCTION,
	                              &found)) {
		/* Nothing is saved above the frame; gcc has the sign wrong there. */
		if (rule->kind && rules->recipes.items[rule->first].offset > 0)
			rule->kind = OPD_NO_RULE;
		return;
	}
	*rule = (struct opd_rule){ recipe_for(found.sp, found.sp, rules->arch->sp), rules->recipes.count, .count = 2,
		                   .kind = OPD_CALLER_RULE };
	*OP_PUSH(&rules->recipes) = recipe_for(found.link, found.sp, OP_SLOT_PC);
	*OP_PUSH(&rules->recipes) = recipe_for(found.fp, found.sp, rules->arch->fp);
}
