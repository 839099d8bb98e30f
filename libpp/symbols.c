#include "libpp/symbols.h"

#include "libop/naming.h"
#include "libpp/bfd_file.h"

#include <pthread.h>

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

/* The candidate's end is its own, or for a label 0. */
static void add_candidate(struct reading *reading, const struct pp_file *file, struct op_range section,
                          struct candidate symbol)
{
	unsigned machine = file->elf->header.e_machine;
	uint64_t address = symbol.start, size = symbol.end ? symbol.end - symbol.start : 0;
	const char *name = symbol.name;

	if (!name || op_is_marker_symbol(name) || address < section.start || address >= section.end)
		return;
	name += machine == EM_PPC64 && *name == '.'; /* ELFv1 calls a function's code ".name" */
	if (machine == EM_ARM)
		address &= ~UINT64_C(1); /* the Thumb bit */

	const char *version = strchr(name, '@');
	OP_FREE char *bare =
		version ? op_format("%.*s%s", (int)(version - name), name, op_ends_with(name, "@plt") ? "@plt" : "")
			: NULL;

	*OP_PUSH(&reading->candidates) = (struct candidate){
		.start = address - file->bias,
		.end = (size && size < section.end - address ? address + size : section.end) - file->bias,
		.name = bare ? op_arena_copy(&reading->texts, bare, strlen(bare)) : name,
		.binding = symbol.binding,
		.sized = size > 0,
		.doubtful = file->has_other_symbols,
	};
}

/* Not through BFD, which shows no sizes, and takes several times as long. */
static void read_table(struct reading *reading, const struct pp_file *file, unsigned type)
{
	Elf *elf = file->elf->elf;
	GElf_Shdr header, code = { 0 };
	Elf_Scn *table = op_elf_section_of_type(file->elf, type, &header);
	Elf_Data *entries = elf_getdata(table, NULL);
	int wide_section = table ? elf_scnshndx(table) : 0;
	Elf_Data *wide = wide_section > 0 ? elf_getdata(elf_getscn(elf, wide_section), NULL) : NULL;
	Elf32_Word index = 0, known = SHN_UNDEF;
	GElf_Sym entry;

	for (int i = 1; entries && gelf_getsymshndx(entries, wide, i, &entry, &index); i++) {
		unsigned kind = GELF_ST_TYPE(entry.st_info), binding = GELF_ST_BIND(entry.st_info);

		if (kind == STT_OBJECT || kind == STT_COMMON || kind == STT_SECTION || kind == STT_FILE ||
		    (entry.st_shndx >= SHN_LORESERVE && entry.st_shndx != SHN_XINDEX))
			continue;
		index = entry.st_shndx == SHN_XINDEX ? index : entry.st_shndx;
		if (index != known && !gelf_getshdr(elf_getscn(elf, known = index), &code))
			code.sh_flags = 0;
		uint64_t start = entry.st_value + (file->elf->header.e_type == ET_REL ? code.sh_addr : 0);

		if (code.sh_flags & SHF_EXECINSTR)
			add_candidate(reading, file, (struct op_range){ code.sh_addr, code.sh_addr + code.sh_size },
			              (struct candidate){ start, entry.st_size ? start + entry.st_size : 0,
			                                  elf_strptr(elf, header.sh_link, entry.st_name),
			                                  binding == STB_WEAK    ? OP_WEAK
			                                  : binding == STB_LOCAL ? OP_LOCAL
			                                                         : OP_GLOBAL });
	}
}

static long read_for_bfd(bfd *object, bool dynamic, asymbol ***table)
{
	long bytes = dynamic ? bfd_get_dynamic_symtab_upper_bound(object) : bfd_get_symtab_upper_bound(object);

	*table = xcalloc(1, OP_MAX(bytes, 0) + sizeof(asymbol *));
	long count = bytes <= 0 ? 0
	             : dynamic  ? bfd_canonicalize_dynamic_symtab(object, *table)
	                        : bfd_canonicalize_symtab(object, *table);

	return OP_MAX(count, 0);
}

/* BFD knows each architecture's stubs, and the code behind ppc64's function descriptors. */
static void ask_bfd(struct reading *reading, const struct pp_file *file)
{
	PP_BFD bfd *object = pp_bfd_open(file->elf);
	OP_FREE asymbol **all = NULL;
	OP_FREE asymbol **exported = NULL;
	OP_FREE asymbol *synthetic = NULL;

	if (!object)
		return;
	long all_count = file->elf->header.e_machine == EM_PPC64 ? read_for_bfd(object, false, &all) : 0;
	long exported_count = read_for_bfd(object, true, &exported);
	long count = bfd_get_synthetic_symtab(object, all_count, all, exported_count, exported, &synthetic);

	for (const asymbol *symbol = synthetic; count > 0 && symbol < synthetic + count; symbol++) {
		uint64_t start = bfd_section_vma(symbol->section);

		if (symbol->section->flags & SEC_CODE && !(symbol->flags & (BSF_SECTION_SYM | BSF_FILE | BSF_OBJECT)) &&
		    symbol->name)
			add_candidate(
				reading, file, (struct op_range){ start, start + bfd_section_size(symbol->section) },
				(struct candidate){ bfd_asymbol_value(symbol), 0,
			                            op_arena_copy(&reading->texts, symbol->name, strlen(symbol->name)),
			                            symbol->flags & BSF_WEAK    ? OP_WEAK
			                            : symbol->flags & BSF_LOCAL ? OP_LOCAL
			                                                        : OP_GLOBAL });
	}
}

static void read_synthetic(struct reading *reading, const struct pp_file *file)
{
	static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER; /* BFD has global state */

	pthread_mutex_lock(&turn);
	ask_bfd(reading, file);
	pthread_mutex_unlock(&turn);
}

static void read_bounds(struct reading *reading, const struct pp_file *file)
{
	size_t known = reading->functions.count;

	op_elf_function_bounds(file->elf, &reading->functions);
	for (; known < reading->functions.count; known++) {
		reading->functions.items[known].start -= file->bias;
		reading->functions.items[known].end -= file->bias;
	}
}

static void read_file(struct reading *reading, const struct pp_file *file)
{
	if (!file->elf)
		return;
	read_bounds(reading, file);
	read_table(reading, file, SHT_SYMTAB);
	read_table(reading, file, SHT_DYNSYM);
}

static bool trusts_code(const struct pp_files *files)
{
	/* With nothing kept to overrule it, a different table could be that of a renamed function. */
	return files->code.elf &&
	       (!files->code.has_other_symbols || files->outline.elf || !op_elf_symbols_hash(files->code.elf));
}

static const struct pp_file *binary_of(const struct pp_files *files)
{
	return trusts_code(files) ? &files->code : !files->code.elf && files->outline.elf ? &files->outline : NULL;
}

/* False for PowerPC, whose stubs lie among its other code. */
static bool list_stub_sections(const struct pp_file *file, struct op_ranges *sections)
{
	GElf_Shdr header;

	if (file->elf->header.e_machine == EM_PPC || file->elf->header.e_machine == EM_PPC64)
		return false;
	for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf->elf, at)) && gelf_getshdr(at, &header);)
		if (header.sh_flags & SHF_EXECINSTR && strstr(op_elf_section_name(file->elf, &header), "plt"))
			*OP_PUSH(sections) = (struct op_range){ header.sh_addr - file->bias,
				                                header.sh_addr + header.sh_size - file->bias };
	return true;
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

static void finish(struct reading *reading)
{
	OP_SORT_BY(&reading->candidates, start, compare_candidates);
	op_ranges_sort(&reading->functions);
	flatten(reading);
	free(reading->candidates.items);
	free(reading->functions.items);
	op_arena_destroy(reading->texts);
}

void pp_symbols_read(const struct pp_files *files, struct odb_names *names, struct op_ranges *stub_sections)
{
	const struct pp_file *binary = binary_of(files);
	struct reading reading = { .names = names };

	if (trusts_code(files))
		read_file(&reading, &files->code);
	read_file(&reading, &files->outline);
	read_file(&reading, &files->debug);
	read_file(&reading, &files->embedded);
	if (binary && !list_stub_sections(binary, stub_sections))
		read_synthetic(&reading, binary);
	finish(&reading);
}

void pp_stubs_read(const struct pp_files *files, struct odb_names *names)
{
	const struct pp_file *binary = binary_of(files);
	struct reading reading = { .names = names };

	if (binary) {
		read_bounds(&reading, binary);
		read_synthetic(&reading, binary);
	}
	finish(&reading);
}
