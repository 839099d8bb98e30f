#include "daemon/unwind/rules.h"

#include "daemon/unwind/epilogue.h"
#include "daemon/unwind/prologue.h"
#include "libop/text.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

/* Start-up code often has no rule. It lies within so many bytes of the entry point. */
enum { ENTRY_SIZE = 64, MAX_OPERATIONS = 64, PARSED_BYTES_A_RULE = 160 };

/* Notes the stubs and sizes, and hides from libdw, which would read them all, the debug sections that we do not need.
 */
static bool survey_sections(struct opd_rules *rules)
{
	bool has_debug_frame = false;
	GElf_Shdr header;

	for (Elf_Scn *at = NULL; (at = elf_nextscn(rules->file->elf, at)) && gelf_getshdr(at, &header);) {
		const char *name = op_elf_section_name(rules->file, &header);
		bool is_debug_frame = strcmp(name, ".debug_frame") == 0;
		GElf_Chdr packing;

		if (header.sh_flags & SHF_EXECINSTR && (op_after(name, ".plt") || op_after(name, ".iplt")))
			*OP_PUSH(&rules->stubs) = (struct op_range){ header.sh_addr, header.sh_addr + header.sh_size };
		if (is_debug_frame || op_after(name, ".eh_frame")) {
			bool is_packed = header.sh_flags & SHF_COMPRESSED && header.sh_size <= rules->file->size &&
			                 gelf_getchdr(at, &packing);

			rules->table_bytes =
				odb_saturating_add(rules->table_bytes, is_packed ? packing.ch_size : header.sh_size);
		} else if (strstr(name, "debug")) {
			header.sh_name = 0;
			gelf_update_shdr(at, &header);
		}
		has_debug_frame |= is_debug_frame;
	}
	return has_debug_frame;
}

/* Without a section for the tables, libdw reads the whole file to find them. */
static bool is_read_whole(const struct op_elf *file)
{
	GElf_Shdr section;
	GElf_Phdr segment;

	if (op_elf_section(file, ".eh_frame", &section))
		return false;
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_GNU_EH_FRAME)
			return true;
	return false;
}

struct opd_rules *opd_rules_create(int fd, const struct op_arch *arch, size_t limit)
{
	OP_ELF struct op_elf *file = NULL;

	if (op_failed(op_elf_create(fd, false, &file)) || !(arch = op_arch_of_file(arch, file->header.e_machine)))
		return NULL;
	bool is_whole = is_read_whole(file);

	/* libelf leaks the sections that it has read before the whole. */
	if (is_whole && file->size <= limit) {
		op_elf_clear(&file);
		if (op_failed(op_elf_create(fd, false, &file)) || !elf_rawfile(file->elf, NULL))
			return NULL;
	}
	struct opd_rules *rules = xmalloc(sizeof(*rules));

	*rules = (struct opd_rules){ .arch = arch, .file = file };
	file = NULL;
	op_elf_segments(rules->file, &rules->segments);
	bool has_debug_frame = survey_sections(rules);

	if (is_whole)
		rules->table_bytes = odb_saturating_add(rules->table_bytes, rules->file->size);
	if (rules->table_bytes > limit)
		rules->problem = "they do not fit --max-memory";
	else if (!op_elf_unwind_tables_are_modest(rules->file))
		rules->problem = "they name more registers or states than any program has";
	opd_find_runtime_functions(rules);
	if (!rules->problem) {
		GElf_Ehdr disguise = rules->file->header;

		disguise.e_machine = arch->tables_machine ? arch->tables_machine : disguise.e_machine;
		gelf_update_ehdr(rules->file->elf, &disguise);
		rules->eh_frame = dwarf_getcfi_elf(rules->file->elf);
		rules->dwarf = has_debug_frame ? dwarf_begin_elf(rules->file->elf, DWARF_C_READ, NULL) : NULL;
		rules->debug_frame = rules->dwarf ? dwarf_getcfi(rules->dwarf) : NULL;
	} else {
		rules->table_bytes = 0;
	}
	elf_cntl(rules->file->elf, ELF_C_FDDONE);
	op_cleanup_close(&rules->file->fd);
	return rules;
}

void opd_rules_destroy(struct opd_rules *rules)
{
	if (!rules)
		return;
	if (rules->eh_frame)
		dwarf_cfi_end(rules->eh_frame);
	dwarf_end(rules->dwarf);
	op_elf_destroy(rules->file);
	free(rules->segments.items);
	free(rules->stubs.items);
	free(rules->roots.items);
	free(rules->switches.items);
	free(rules->functions.items);
	free(rules->described.items);
	odb_counts_deinit(&rules->index);
	op_intern_deinit(&rules->distinct);
	free(rules->rules.items);
	free(rules->recipes.items);
	free(rules->operations.items);
	free(rules);
}

size_t opd_rules_size(const struct opd_rules *rules)
{
	return rules->table_bytes + (rules->functions.room + rules->described.room) * sizeof(struct op_range) +
	       (rules->index.used + rules->rules.count) * PARSED_BYTES_A_RULE +
	       rules->recipes.room * sizeof(struct opd_recipe) + rules->operations.room * sizeof(struct opd_operation);
}

uint8_t opd_slot_of(const struct op_arch *arch, uint64_t dwarf_number)
{
	return dwarf_number < OP_SLOT_LINK                            ? dwarf_number
	       : arch->link_dwarf && dwarf_number == arch->link_dwarf ? OP_SLOT_LINK
	                                                              : OP_NO_SLOT;
}

static struct opd_recipe compile(struct opd_rules *rules, const Dwarf_Op *code, size_t length)
{
	struct opd_recipe recipe = { .kind = OPD_UNKNOWN_VALUE };
	int64_t offset = 0;

	if (length <= 2 && code[0].atom == DW_OP_call_frame_cfa && code[length - 1].atom != DW_OP_stack_value &&
	    (length == 1 || code[1].atom == DW_OP_plus_uconst)) {
		recipe.kind = OPD_SAVED_AT_CFA;
		offset = length == 2 ? (int64_t)code[1].number : 0;
	} else if (length == 1 && code[0].atom == DW_OP_regx) {
		recipe = (struct opd_recipe){ .kind = OPD_FROM_SLOT,
			                      .source = opd_slot_of(rules->arch, code[0].number) };
	} else if (length <= MAX_OPERATIONS) {
		recipe = (struct opd_recipe){ .kind = OPD_EXPRESSION, .length = length };
		offset = (int64_t)rules->operations.count;
		for (size_t i = 0; i < length; i++)
			*OP_PUSH(&rules->operations) =
				(struct opd_operation){ code[i].number, code[i].number2, code[i].atom };
	}
	recipe.offset = (int32_t)offset;
	return recipe.offset == offset ? recipe : (struct opd_recipe){ .kind = OPD_UNKNOWN_VALUE };
}

static void compile_frame(struct opd_rules *rules, Dwarf_Frame *frame, struct opd_rule *rule)
{
	bool is_signal = false;
	int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal);
	Dwarf_Op room[3], *code;
	size_t length;

	if (return_column < 0 || dwarf_frame_register(frame, return_column, room, &code, &length))
		return;
	/* libdw gives "undefined" as no operations, and "unchanged" as none at NULL. */
	if (!length && code) {
		rule->kind = OPD_OUTERMOST;
		return;
	}
	struct opd_recipe returns = length ? compile(rules, code, length)
	                                   : (struct opd_recipe){ .kind = OPD_FROM_SLOT,
		                                                  .source = opd_slot_of(rules->arch, return_column) };

	if (dwarf_frame_cfa(frame, &code, &length) || !length)
		return;
	if (length == 1 && code->atom == DW_OP_bregx && (int32_t)code->number2 == (int64_t)code->number2)
		rule->cfa = (struct opd_recipe){ (int32_t)code->number2, OPD_FROM_SLOT, 0,
			                         opd_slot_of(rules->arch, code->number) };
	else
		rule->cfa = compile(rules, code, length);
	rule->kind = is_signal ? OPD_SIGNAL_RULE : OPD_CALLER_RULE;
	rule->first = rules->recipes.count;
	returns.slot = OP_SLOT_PC;
	*OP_PUSH(&rules->recipes) = returns;

	/* A register that is undefined counts as unchanged: libdw's defaults have some that are saved wrong. */
	for (int slot = 0; slot <= OP_SLOT_LINK; slot++) {
		int number = slot == OP_SLOT_LINK ? (int)rules->arch->link_dwarf : slot;

		if (number == return_column || (slot == OP_SLOT_LINK && !number) ||
		    (slot == rules->arch->sp && !is_signal) ||
		    dwarf_frame_register(frame, number, room, &code, &length) || !length)
			continue;
		struct opd_recipe recipe = compile(rules, code, length);

		recipe.slot = slot;
		*OP_PUSH(&rules->recipes) = recipe;
	}
	rule->count = rules->recipes.count - rule->first;
}

static struct opd_rule rule_at(struct opd_rules *rules, int fd, uint64_t address, uint64_t offset, bool in_delay_slot)
{
	struct opd_rule rule = { .kind = OPD_NO_RULE };
	uint64_t entry = rules->file->header.e_entry & rules->arch->address_mask;
	OP_FREE Dwarf_Frame *frame = NULL;

	if (op_ranges_contain(&rules->switches, address))
		return rule;
	if (op_ranges_contain(&rules->roots, address))
		return (struct opd_rule){ .kind = OPD_OUTERMOST };
	bool is_described = dwarf_cfi_addrframe(rules->eh_frame, address, &frame) == 0 ||
	                    dwarf_cfi_addrframe(rules->debug_frame, address, &frame) == 0;

	if (is_described)
		compile_frame(rules, frame, &rule);
	if (rules->arch->find_return && rule.kind <= OPD_CALLER_RULE)
		opd_rule_from_epilogue(rules, fd, offset, in_delay_slot, &rule);
	if (is_described || rule.kind)
		return rule;
	if (op_ranges_contain(&rules->stubs, address))
		return (struct opd_rule){ .kind = OPD_STUB };
	if (rules->arch->frame_setup)
		rule = opd_rule_from_prologue(rules, fd, address, offset);
	if (entry && address - entry < ENTRY_SIZE && (rule.kind == OPD_NO_RULE || address - rule.into == entry))
		rule.kind = OPD_OUTERMOST;
	return rule;
}

static uint16_t depth_of(const struct opd_rules *rules, const struct opd_rule *rule)
{
	int32_t lowest = 0;

	if (rule->kind != OPD_CALLER_RULE || rule->cfa.kind != OPD_FROM_SLOT || !rule->count ||
	    rules->recipes.items[rule->first].slot != OP_SLOT_PC)
		return 0;
	for (size_t i = rule->first; i < rule->first + rule->count; i++) {
		const struct opd_recipe *recipe = &rules->recipes.items[i];

		if (recipe->kind != OPD_SAVED_AT_CFA || recipe->offset > -(int32_t)rules->arch->word ||
		    recipe->offset < -UINT16_MAX)
			return 0;
		lowest = OP_MIN(lowest, recipe->offset);
	}
	return -lowest;
}

bool opd_rules_address(const struct opd_rules *rules, uint64_t offset, uint64_t *address)
{
	OP_EACH(segment, &rules->segments) {
		*address = segment->vma + (offset - segment->offset);
		if (offset - segment->offset < segment->size)
			return true;
	}
	return false;
}

/* Few rules are distinct, so those that addresses share stay in the cache. Recipes from `known` on are this rule's. */
static uint32_t share_rule(struct opd_rules *rules, const struct opd_rule *rule, size_t known)
{
	struct {
		struct opd_recipe cfa;
		uint32_t into, traits;
		struct opd_recipe recipes[OP_SLOTS + 1];
	} key = { rule->cfa, rule->into, rule->kind << 1 | rule->at_return };

	for (size_t i = 0; i < rule->count; i++)
		key.recipes[i] = rules->recipes.items[rule->first + i];
	uint32_t index = op_intern(&rules->distinct, &key, (char *)&key.recipes[rule->count] - (char *)&key);

	if (index == rules->rules.count)
		*OP_PUSH(&rules->rules) = *rule;
	else
		rules->recipes.count = known;
	return index;
}

const struct opd_rule *opd_rules_find(struct opd_rules *rules, int fd, uint64_t offset, bool in_delay_slot)
{
	struct odb_entry *entry = odb_counts_entry(&rules->index, offset, in_delay_slot);

	if (!entry->count) {
		size_t known = rules->recipes.count;
		uint64_t address;
		struct opd_rule rule = opd_rules_address(rules, offset, &address)
		                               ? rule_at(rules, fd, address, offset, in_delay_slot)
		                               : (struct opd_rule){ .kind = OPD_NO_RULE };

		rule.depth = depth_of(rules, &rule);
		entry->count = share_rule(rules, &rule, known) + 1;
	}
	return &rules->rules.items[entry->count - 1];
}
