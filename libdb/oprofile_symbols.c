#include "libdb/oprofile_symbols.h"

#include "libop/naming.h"
#include "libop/text.h"

struct candidate {
	uint64_t start, end;
	const char *name;
	enum op_binding binding;
};

struct candidates {
	struct candidate *items;
	size_t count, room;
};

static int compare_candidates(const void *first, const void *second)
{
	const struct candidate *a = first, *b = second;

	return a->start != b->start ? OP_COMPARE(a->start, b->start)
	                            : op_compare_aliases(a->name, a->binding, b->name, b->binding);
}

/* Those from `base` up to `limit`, each cut at the next. */
static void add_all(struct candidates *all, uint64_t base, uint64_t limit, struct odb_names *names)
{
	OP_SORT(all, compare_candidates);
	for (size_t i = 0, next = 0; i < all->count; i = next) {
		const struct candidate *best = &all->items[i];

		while (next < all->count && all->items[next].start == best->start)
			next++;
		uint64_t end = OP_MIN(best->end, next < all->count ? OP_MIN(all->items[next].start, limit) : limit);

		if (best->start >= base && best->start < end)
			odb_names_add_symbol(names,
			                     (struct odb_symbol){ best->start - base, end - best->start, best->name });
	}
}

void odb_object_symbols(const struct op_elf *file, const char *section, struct odb_names *names)
{
	OP_FREE_ITEMS struct candidates all = { 0 };
	GElf_Shdr table, holder;
	Elf_Scn *found = op_elf_section_of_type(file, SHT_SYMTAB, &table);
	Elf_Data *data = found ? elf_getdata(found, NULL) : NULL;
	GElf_Sym symbol;

	for (int i = 1; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(file->elf, table.sh_link, symbol.st_name);
		unsigned type = GELF_ST_TYPE(symbol.st_info), binding = GELF_ST_BIND(symbol.st_info);

		if (!name || !*name || op_is_marker_symbol(name) || (type != STT_FUNC && type != STT_NOTYPE) ||
		    !gelf_getshdr(elf_getscn(file->elf, symbol.st_shndx), &holder) ||
		    !(holder.sh_flags & SHF_EXECINSTR) ||
		    (section && strcmp(op_elf_section_name(file, &holder), section) != 0))
			continue;
		bool is_thumb = file->header.e_machine == EM_ARM && type == STT_FUNC;
		bool is_relative = file->header.e_type == ET_REL && symbol.st_value < holder.sh_size;
		uint64_t start = (symbol.st_value & ~(uint64_t)is_thumb) + (is_relative ? holder.sh_addr : 0);

		*OP_PUSH(&all) =
			(struct candidate){ start,
			                    symbol.st_size ? start + symbol.st_size : holder.sh_addr + holder.sh_size,
			                    name + (file->header.e_machine == EM_PPC64 && *name == '.'),
			                    binding == STB_LOCAL  ? OP_LOCAL
			                    : binding == STB_WEAK ? OP_WEAK
			                                          : OP_GLOBAL };
	}
	add_all(&all, 0, UINT64_MAX, names);
}

struct op_error *odb_kallsyms_symbols(struct op_buffer *text, struct odb_names *names, uint64_t *start, uint64_t *size)
{
	static const char *const marks[] = { "_text", "_stext", "_etext" };
	enum { TEXT, STEXT, ETEXT };
	OP_FREE_ITEMS struct candidates all = { 0 };
	uint64_t at[OP_COUNT(marks)] = { 0 }, address;
	struct op_lines lines;

	OP_TRY(op_lines_init(&lines, text));
	for (char *line; (line = op_lines_next(&lines));) {
		const char *number = op_next_word(&line), *type = op_next_word(&line), *name = op_next_word(&line);
		size_t mark = 0;

		if (!name || op_next_word(&line) || !op_parse_number(number, 16, &address))
			continue;
		while (mark < OP_COUNT(marks) && strcmp(name, marks[mark]) != 0)
			mark++;
		if (mark < OP_COUNT(marks))
			at[mark] = address;
		else if (strchr("TtWw", *type) && !op_is_marker_symbol(name))
			*OP_PUSH(&all) = (struct candidate){ address, UINT64_MAX, name + (*name == '.'),
				                             *type == 'T'   ? OP_GLOBAL
				                             : *type == 't' ? OP_LOCAL
				                                            : OP_WEAK };
	}
	uint64_t base = at[TEXT] ? at[TEXT] : at[STEXT];

	if (!base || at[ETEXT] <= base)
		return op_fail("it has no addresses for _stext and _etext, as when kernel.kptr_restrict hides them");
	*start = at[STEXT] ? at[STEXT] - base : 0;
	*size = at[ETEXT] - base;
	add_all(&all, base, at[ETEXT], names);
	return NULL;
}
