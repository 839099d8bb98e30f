#include "libpp/variables.h"

#include "libop/naming.h"

struct variable {
	struct odb_symbol symbol;
	enum op_binding binding;
};

struct variables {
	struct variable *items;
	size_t count, room;
};

static void read_table(const struct pp_file *file, unsigned type, struct variables *all)
{
	GElf_Shdr header;
	Elf_Data *table = file->elf && !file->has_other_symbols
	                          ? elf_getdata(op_elf_section_of_type(file->elf, type, &header), NULL)
	                          : NULL;
	GElf_Sym entry;

	for (int i = 1; table && gelf_getsym(table, i, &entry); i++) {
		const char *name = elf_strptr(file->elf->elf, header.sh_link, entry.st_name);

		if (name && *name && entry.st_size && GELF_ST_TYPE(entry.st_info) == STT_OBJECT &&
		    entry.st_shndx != SHN_UNDEF)
			*OP_PUSH(all) =
				(struct variable){ { entry.st_value - file->bias, entry.st_size, name },
				                   GELF_ST_BIND(entry.st_info) == STB_GLOBAL ? OP_GLOBAL : OP_LOCAL };
	}
}

static int compare_variables(const void *first, const void *second)
{
	const struct variable *a = first, *b = second;

	return a->symbol.start != b->symbol.start
	               ? OP_COMPARE(a->symbol.start, b->symbol.start)
	               : op_compare_aliases(a->symbol.name, a->binding, b->symbol.name, b->binding);
}

void pp_variables_read(const struct pp_files *files, struct odb_names *names)
{
	const struct pp_file *const holders[] = { &files->code, &files->outline, &files->debug, &files->embedded };
	OP_FREE_ITEMS struct variables all = { 0 };
	uint64_t done = 0;

	for (size_t i = 0; i < OP_COUNT(holders); i++) {
		read_table(holders[i], SHT_SYMTAB, &all);
		read_table(holders[i], SHT_DYNSYM, &all);
	}
	OP_SORT(&all, compare_variables);
	OP_EACH(variable, &all) {
		struct odb_symbol symbol = variable->symbol;
		OP_FREE char *unversioned = xstrndup(symbol.name, strcspn(symbol.name, "@"));

		if (symbol.start < done || symbol.start + symbol.size < symbol.start)
			continue;
		done = symbol.start + symbol.size;
		odb_names_add_symbol(names, (struct odb_symbol){ symbol.start, symbol.size, unversioned });
	}
}
