#include "daemon/unwind/prologue.h"

#include "libop/file.h"

enum { PROLOGUE_BYTES = 64, MAX_SYMBOL_TABLE = 64 << 20 };

static void add_function(const struct op_elf *file, const char *name, struct op_ranges *ranges)
{
	OP_FREE char *with_abi = op_format("%s.abi0", name);
	GElf_Sym symbol;

	if (op_elf_symbol(file, with_abi, &symbol) || op_elf_symbol(file, name, &symbol))
		*OP_PUSH(ranges) = (struct op_range){ symbol.st_value, symbol.st_value + symbol.st_size };
}

static bool has_small_symbol_table(const struct op_elf *file)
{
	GElf_Shdr table, strings;

	return op_elf_section_of_type(file, SHT_SYMTAB, &table) && table.sh_size <= MAX_SYMBOL_TABLE &&
	       gelf_getshdr(elf_getscn(file->elf, table.sh_link), &strings) && strings.sh_size <= MAX_SYMBOL_TABLE;
}

void opd_find_runtime_functions(struct opd_rules *rules)
{
	static const char *const roots[] = { "runtime.goexit", "runtime.rt0_go", "runtime.mstart" };
	static const char *const switches[] = { "runtime.systemstack", "runtime.morestack",
		                                "runtime.mcall",       "runtime.asmcgocall",
		                                "runtime.cgocallback", "runtime.nanotime1",
		                                "runtime.walltime",    "gogo" };
	OP_ELF struct op_elf *file = NULL;
	GElf_Shdr header;

	/* Through a handle of its own, so that the symbols do not stay in memory. */
	if (!op_elf_section(rules->file, ".go.buildinfo", &header) ||
	    op_failed(op_elf_create(rules->file->fd, false, &file)) || !has_small_symbol_table(file))
		return;
	for (size_t i = 0; i < OP_COUNT(roots); i++)
		add_function(file, roots[i], &rules->roots);
	for (size_t i = 0; i < OP_COUNT(switches); i++)
		add_function(file, switches[i], &rules->switches);
}

static void read_functions(struct opd_rules *rules, int fd)
{
	OP_ELF struct op_elf *file = NULL;
	GElf_Shdr header;
	GElf_Sym symbol;

	rules->functions_read = true;
	if (op_failed(op_elf_create(fd, false, &file)) || !has_small_symbol_table(file))
		return;
	Elf_Data *table = elf_getdata(op_elf_section_of_type(file, SHT_SYMTAB, &header), NULL);

	for (int i = 1; table && gelf_getsym(table, i, &symbol); i++)
		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size)
			*OP_PUSH(&rules->functions) =
				(struct op_range){ symbol.st_value, symbol.st_value + symbol.st_size };
	op_ranges_sort(&rules->functions);
}

static const struct op_range *range_at(const struct op_ranges *ranges, uint64_t address)
{
	size_t rank = OP_RANK(ranges, start, address);

	return rank && address < ranges->items[rank - 1].end ? &ranges->items[rank - 1] : NULL;
}

bool opd_is_one_function(struct opd_rules *rules, int fd, uint64_t offset, uint64_t other_offset)
{
	OP_ELF struct op_elf *file = NULL;
	uint64_t address, other;

	if (!opd_rules_address(rules, offset, &address) || !opd_rules_address(rules, other_offset, &other))
		return false;
	if (!rules->described_read && !rules->problem && !op_failed(op_elf_create(fd, false, &file))) {
		rules->described_read = true;
		op_elf_function_bounds(file, &rules->described);
		op_ranges_sort(&rules->described);
	}
	const struct op_range *function = range_at(&rules->described, address);

	function = function ? function : range_at(&rules->functions, address);
	return function && other >= function->start && other < function->end;
}

struct opd_rule opd_rule_from_prologue(struct opd_rules *rules, int fd, uint64_t address, uint64_t offset)
{
	struct opd_rule rule = { .kind = OPD_NO_RULE };
	uint8_t code[PROLOGUE_BYTES], here[4] = { 0 };

	if (!rules->functions_read)
		read_functions(rules, fd);
	const struct op_range *function = range_at(&rules->functions, address);

	if (!function || address - function->start > OP_MIN(offset, INT32_MAX))
		return rule;
	size_t into = address - function->start, size = OP_MIN(sizeof(code), function->end - function->start);

	if (op_failed(op_read_at(fd, offset - into, code, size)) ||
	    op_failed(op_read_at(fd, offset, here, sizeof(here))))
		return rule;
	size_t set_up = rules->arch->frame_setup(op_cursor_over(code, size, rules->arch->big_endian));

	rule.kind = set_up && into >= set_up ? OPD_CHAIN_RULE : OPD_FRAMELESS;
	rule.into = (uint32_t)into;
	rule.at_return = rules->arch->is_return(op_cursor_over(here, sizeof(here), rules->arch->big_endian));
	return rule;
}
