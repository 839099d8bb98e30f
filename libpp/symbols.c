#include "libpp/symbols.h"

#include "libop/naming.h"
#include "libpp/bfd_file.h"

struct candidate {
	uint64_t start, end; /* for a label, the end of its section */
	const char *name;
	enum op_binding binding;
	bool sized;
	bool doubtful; /* from a table that differs from the sampled file's, so it only fills gaps */
};

struct reading {
	OP_VEC(struct candidate) candidates;
	struct op_ranges functions;
	struct odb_names *names;
	struct objalloc *texts;
};

struct bfd_symbols {
	asymbol **items;
	long count;
};

static void add_candidate(struct reading *reading, const struct pp_file *file, const asymbol *symbol, uint64_t size)
{
	const asection *section = symbol->section;
	const char *name = symbol->name;
	uint64_t address = bfd_asymbol_value(symbol),
		 section_end = bfd_section_vma(section) + bfd_section_size(section);
	unsigned machine = file->elf->header.e_machine;

	if (!(section->flags & SEC_CODE) || symbol->flags & (BSF_SECTION_SYM | BSF_FILE | BSF_OBJECT) || !name ||
	    op_is_marker_symbol(name) || address < bfd_section_vma(section) || address >= section_end)
		return;
	name += machine == EM_PPC64 && *name == '.'; /* ELFv1 calls a function's code ".name" */
	if (machine == EM_ARM)
		address &= ~UINT64_C(1); /* the Thumb bit */

	int bare = (int)strcspn(name, "@"); /* without a version */
	OP_FREE char *stub = op_ends_with(name, "@plt") ? op_format("%.*s@plt", bare, name) : NULL;

	*OP_PUSH(&reading->candidates) = (struct candidate){
		.start = address - file->bias,
		.end = (size && size < section_end - address ? address + size : section_end) - file->bias,
		.name = op_arena_copy(&reading->texts, stub ? stub : name, stub ? strlen(stub) : (size_t)bare),
		.binding = symbol->flags & BSF_WEAK    ? OP_WEAK
		           : symbol->flags & BSF_LOCAL ? OP_LOCAL
		                                       : OP_GLOBAL,
		.sized = size > 0,
		.doubtful = file->has_other_symbols,
	};
}

/* BFD keeps a table's order, less its null entry, but shows no sizes: those come from the same entries. */
static struct bfd_symbols read_table(struct reading *reading, const struct pp_file *file, bfd *object, bool dynamic)
{
	long bytes = dynamic ? bfd_get_dynamic_symtab_upper_bound(object) : bfd_get_symtab_upper_bound(object);
	struct bfd_symbols table = { .items = xcalloc(1, OP_MAX(bytes, 0) + sizeof(asymbol *)) };
	GElf_Shdr header;
	Elf_Scn *section = op_elf_section_of_type(file->elf, dynamic ? SHT_DYNSYM : SHT_SYMTAB, &header);
	Elf_Data *entries = section ? elf_getdata(section, NULL) : NULL;
	GElf_Sym entry;

	if (bytes > 0 && entries)
		table.count = dynamic ? bfd_canonicalize_dynamic_symtab(object, table.items)
		                      : bfd_canonicalize_symtab(object, table.items);
	table.count = OP_MAX(table.count, 0);
	for (long i = 0; i < table.count && gelf_getsym(entries, (int)i + 1, &entry); i++)
		add_candidate(reading, file, table.items[i], entry.st_size);
	return table;
}

static void read_file(struct reading *reading, const struct pp_file *file, bool is_binary)
{
	PP_BFD bfd *object = file->elf ? pp_bfd_open(file->elf) : NULL;
	OP_FREE asymbol *synthetic = NULL;
	size_t known = reading->functions.count;

	if (!file->elf)
		return;
	op_elf_function_bounds(file->elf, &reading->functions);
	for (; known < reading->functions.count; known++) {
		reading->functions.items[known].start -= file->bias;
		reading->functions.items[known].end -= file->bias;
	}
	if (!object)
		return;
	struct bfd_symbols all = read_table(reading, file, object, false),
			   exported = read_table(reading, file, object, true);
	long count = is_binary ? bfd_get_synthetic_symtab(object, all.count, all.items, exported.count, exported.items,
	                                                  &synthetic)
	                       : 0;

	for (long i = 0; i < count; i++)
		add_candidate(reading, file, &synthetic[i], 0);
	free(all.items);
	free(exported.items);
}

static int compare_candidates(const void *first, const void *second)
{
	const struct candidate *a = first, *b = second;

	if (a->start != b->start)
		return OP_COMPARE(a->start, b->start);
	if (a->sized != b->sized)
		return b->sized - a->sized;
	if (a->doubtful != b->doubtful)
		return a->doubtful - b->doubtful;
	int order = op_compare_aliases(a->name, a->binding, b->name, b->binding);
	return order ? order : OP_COMPARE(a->end, b->end);
}

static void emit(struct reading *reading, uint64_t start, uint64_t end, const char *name)
{
	if (start < end)
		odb_names_add_symbol(reading->names, (struct odb_symbol){ start, end - start, name });
}

/* The unwind tables' functions that begin in a gap between symbols. */
static void emit_gap(struct reading *reading, uint64_t from, uint64_t to)
{
	for (size_t i = from ? OP_RANK(&reading->functions, start, from - 1) : 0; i < reading->functions.count; i++) {
		const struct op_range *function = &reading->functions.items[i];

		if (function->start >= to)
			break;
		if (function->start >= from) {
			from = OP_MIN(function->end, to);
			emit(reading, function->start, from, "");
		}
	}
}

static uint64_t label_end(const struct reading *reading, const struct candidate *label)
{
	size_t next = OP_RANK(&reading->functions, start, label->start);
	const struct op_range *functions = reading->functions.items;
	uint64_t end = label->end;

	if (next < reading->functions.count)
		end = OP_MIN(end, functions[next].start);
	if (next && functions[next - 1].end > label->start)
		end = OP_MIN(end, functions[next - 1].end);
	return end;
}

/* Makes the candidates disjoint: a symbol inside another interrupts it, and a label inside a sized one is dropped. */
static void flatten(struct reading *reading)
{
	OP_VEC(struct candidate) open = { 0 };
	uint64_t done = 0;

	for (size_t i = 0; i <= reading->candidates.count; i++) {
		struct candidate next = i < reading->candidates.count ? reading->candidates.items[i]
		                                                      : (struct candidate){ .start = UINT64_MAX };
		struct candidate *top = NULL;

		if (i && next.start == reading->candidates.items[i - 1].start)
			continue;
		for (; open.count && (top = &open.items[open.count - 1])->end <= next.start; open.count--) {
			emit(reading, done, top->end, top->name);
			done = OP_MAX(done, top->end);
		}
		if (open.count && top->sized && !next.sized)
			continue;
		if (open.count)
			emit(reading, done, next.start, top->name);
		else
			emit_gap(reading, done, next.start);
		open.count -= open.count && !top->sized;
		done = next.start;
		if (!next.sized)
			next.end = label_end(reading, &next);
		*OP_PUSH(&open) = next;
	}
	free(open.items);
}

void pp_symbols_read(const struct pp_files *files, struct odb_names *names)
{
	struct reading reading = { .names = names };

	/* With nothing kept to overrule it, a different table could be that of a renamed function. */
	if (!files->code.has_other_symbols || files->outline.elf || !op_elf_symbols_hash(files->code.elf))
		read_file(&reading, &files->code, true);
	read_file(&reading, &files->outline, !files->code.elf);
	read_file(&reading, &files->debug, false);
	read_file(&reading, &files->embedded, false);
	OP_SORT(&reading.candidates, compare_candidates);
	op_ranges_sort(&reading.functions);
	flatten(&reading);
	free(reading.candidates.items);
	free(reading.functions.items);
	op_arena_destroy(reading.texts);
}
