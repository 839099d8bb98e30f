#include "daemon/probe/target.h"

#include "libop/debug_file.h"
#include "libop/file.h"
#include "libop/naming.h"

#include <demangle.h>

enum { SDT_NOTE = 3, HIDDEN_VERSION = 0x8000 };

struct symbol {
	GElf_Sym entry;
	const char *name, *version; /* the first may end in @VERSION too */
	uint64_t address;
	bool is_hidden; /* an older version, which new programs do not get */
};

typedef void symbol_visitor(void *self, const struct symbol *symbol);

static const char *version_name(const struct op_elf *file, unsigned index)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(op_elf_section_of_type(file, SHT_GNU_verdef, &header), NULL);
	GElf_Verdef version = { .vd_next = 1 };
	GElf_Verdaux name;

	for (size_t at = 0; data && version.vd_next && at < data->d_size && gelf_getverdef(data, (int)at, &version);
	     at += version.vd_next)
		if (version.vd_ndx == index && gelf_getverdaux(data, (int)(at + version.vd_aux), &name))
			return elf_strptr(file->elf, header.sh_link, name.vda_name);
	return NULL;
}

/* ppc64's ELFv1 has a function's symbol on a descriptor, whose first word is its code's address. */
static uint64_t code_address(const struct op_elf *code, uint64_t address)
{
	GElf_Shdr header;

	if (code->header.e_machine != EM_PPC64 || !op_elf_section(code, ".opd", &header) ||
	    address - header.sh_addr >= header.sh_size)
		return address;
	struct op_cursor descriptors = op_elf_section_bytes(code, ".opd");

	op_read_bytes(&descriptors, address - header.sh_addr);
	return op_read_uint(&descriptors, 8);
}

static void visit_table(const struct op_elf *code, const struct op_elf *file, unsigned type, symbol_visitor *visit,
                        void *self)
{
	GElf_Shdr header, unused;
	Elf_Data *table = file ? elf_getdata(op_elf_section_of_type(file, type, &header), NULL) : NULL;
	Elf_Data *versions = table && type == SHT_DYNSYM
	                             ? elf_getdata(op_elf_section_of_type(file, SHT_GNU_versym, &unused), NULL)
	                             : NULL;
	struct symbol symbol;

	for (int i = 1; table && gelf_getsym(table, i, &symbol.entry); i++) {
		unsigned kind = GELF_ST_TYPE(symbol.entry.st_info);
		GElf_Versym version = 0;

		if ((kind != STT_FUNC && kind != STT_GNU_IFUNC) || symbol.entry.st_shndx == SHN_UNDEF ||
		    !(symbol.name = elf_strptr(file->elf, header.sh_link, symbol.entry.st_name)))
			continue;
		const char *at = strchr(symbol.name, '@');

		if (versions)
			gelf_getversym(versions, i, &version);
		symbol.version = at            ? at + strspn(at, "@")
		                 : version > 1 ? version_name(file, version & ~HIDDEN_VERSION)
		                               : NULL;
		symbol.is_hidden = at ? at[1] != '@' : version & HIDDEN_VERSION;
		symbol.address = code_address(code, symbol.entry.st_value);
		visit(self, &symbol);
	}
}

static void visit_all(const struct opd_target *target, symbol_visitor *visit, void *self)
{
	visit_table(target->file, target->file, SHT_DYNSYM, visit, self);
	visit_table(target->file, target->file, SHT_SYMTAB, visit, self);
	visit_table(target->file, target->debug, SHT_SYMTAB, visit, self);
}

static void add_bounds(void *functions, const struct symbol *symbol)
{
	if (symbol->entry.st_size && symbol->address == symbol->entry.st_value)
		*OP_PUSH((struct op_ranges *)functions) =
			(struct op_range){ symbol->address, symbol->address + symbol->entry.st_size };
}

/* A probe goes by the file's own addresses, so a debug file must have the same. */
static void find_debug_file(struct opd_target *target, struct opd_host *host, const struct opd_scope_file *file)
{
	int root = op_ends_with(file->path, file->name) ? (int)(strlen(file->path) - strlen(file->name)) : 0;
	OP_STRINGS struct op_strings places = { 0 };
	struct op_debug_link link = { 0 };
	uint64_t text = 0, other = 0;

	op_elf_build_id(target->file, &link.build_id);
	op_debug_link_read(target->file, &link);
	op_debug_places(file->name, &link, &places);
	op_elf_text_address(target->file, &text);
	OP_EACH(place, &places) {
		OP_FREE char *path = op_format("%.*s%s", root, file->path, *place);

		if (!op_failed(opd_scope_open(host, path, &target->debug)) &&
		    !op_failed(op_debug_verify(&link, target->debug)) && op_elf_text_address(target->debug, &other) &&
		    other == text)
			return;
		op_elf_clear(&target->debug);
	}
}

struct op_error *opd_target_init(struct opd_target *target, struct opd_host *host, const struct op_arch *arch,
                                 const struct opd_scope_file *file)
{
	static const char *const throwers[] = { "__cxa_throw", "__gxx_personality_v0", "_Unwind_Resume",
		                                "_Unwind_RaiseException" };
	GElf_Shdr header;
	GElf_Sym symbol;

	target->name = file->name;
	OP_TRY(opd_scope_open(host, file->path, &target->file));
	target->rules = opd_rules_create(target->file->fd, arch, SIZE_MAX);
	if (!target->rules || !target->rules->arch->read_flow)
		return op_fail("it is not a program of this machine's own architecture");
	find_debug_file(target, host, file);
	visit_all(target, add_bounds, &target->functions);
	op_elf_function_bounds(target->file, &target->functions);
	op_ranges_sort(&target->functions);
	target->is_go = op_elf_section(target->file, ".go.buildinfo", &header) ||
	                op_elf_section(target->file, ".gopclntab", &header);
	/* Without symbols, a static program's table of handlers has to tell. The C library has one only for cancelling.
	 */
	target->has_exceptions =
		op_elf_section(target->file, ".gcc_except_table", &header) && !opd_is_thread_library(file->name);
	for (size_t i = 0; i < OP_COUNT(throwers) && !opd_is_thread_library(file->name); i++)
		target->has_exceptions |= op_elf_symbol(target->file, throwers[i], &symbol);
	return NULL;
}

void opd_target_deinit(struct opd_target *target)
{
	op_elf_destroy(target->file);
	op_elf_destroy(target->debug);
	opd_rules_destroy(target->rules);
	free(target->functions.items);
}

struct search {
	const struct opd_target *target;
	struct op_strings name, version; /* each has one pattern, or none */
	struct opd_matches *matches;
	char **nearest;
	size_t distance;
};

static void add_match(struct search *search, struct opd_match match)
{
	OP_EACH(known, search->matches) {
		if (known->address == match.address) {
			bool is_better = op_compare_aliases(match.name, OP_GLOBAL, known->name, OP_GLOBAL) < 0;

			free(is_better ? known->name : match.name);
			known->name = is_better ? match.name : known->name;
			return;
		}
	}
	if (search->matches->count <= OPD_MAX_PROBED)
		*OP_PUSH(search->matches) = match;
	else
		free(match.name);
}

static void suggest(struct search *search, const char *name)
{
	struct op_suggestion suggestion = { .word = search->name.items[0] };

	if (search->nearest && !search->matches->count)
		op_suggest(&suggestion, name);
	if (suggestion.best && (!*search->nearest || suggestion.distance < search->distance)) {
		op_replace(search->nearest, xstrdup(name));
		search->distance = suggestion.distance;
	}
}

/* The compiler's variants of a function, such as f.constprop.0, are that function. A .cold or .part is a piece of it.
 */
static void consider(void *self, const struct symbol *symbol)
{
	struct search *search = self;
	OP_FREE char *name = xstrndup(symbol->name, strcspn(symbol->name, "@"));
	bool is_piece = strstr(name, ".cold") || strstr(name, ".part.");
	OP_FREE char *plain = xstrndup(name, is_piece || search->target->is_go ? SIZE_MAX : strcspn(name, "."));
	OP_FREE char *bare = *name == '_' ? cplus_demangle(plain, DMGL_AUTO) : NULL;
	OP_FREE char *full = bare ? cplus_demangle(plain, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI) : NULL;
	unsigned local = search->target->file->header.e_machine == EM_PPC64
	                         ? PPC64_LOCAL_ENTRY_OFFSET(symbol->entry.st_other)
	                         : 0;

	if (search->version.count ? !symbol->version || !op_text_matches(&search->version, symbol->version)
	                          : symbol->is_hidden)
		return;
	if (is_piece ? strcmp(name, search->name.items[0]) == 0 && !strstr(name, ".cold")
	             : op_text_matches(&search->name, name) || op_text_matches(&search->name, plain) ||
	                       (bare && op_text_matches(&search->name, bare)) ||
	                       (full && op_text_matches(&search->name, full)))
		add_match(search,
		          (struct opd_match){ search->version.count ? op_format("%s@%s", plain, symbol->version)
		                                                    : xstrdup(plain),
		                              symbol->address, symbol->address + local,
		                              .is_ifunc = GELF_ST_TYPE(symbol->entry.st_info) == STT_GNU_IFUNC });
	else
		suggest(search, bare ? bare : plain);
}

/* A note has the probe's address, where .stapsdt.base was at the time, and the semaphore's address. */
static void match_sdt(struct search *search)
{
	const struct op_elf *file = search->target->file;
	struct op_cursor notes = op_elf_section_bytes(file, ".note.stapsdt");
	size_t word = file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	GElf_Shdr base;
	bool has_base = op_elf_section(file, ".stapsdt.base", &base);

	for (struct op_note_entry note; op_next_note(&notes, 4, &note);) {
		uint64_t address = op_read_uint(&note.content, word), then = op_read_uint(&note.content, word);
		uint64_t semaphore = op_read_uint(&note.content, word),
			 moved = has_base && then ? base.sh_addr - then : 0;
		const char *provider = op_read_string(&note.content);
		OP_FREE char *name = op_format("sdt:%s:%s", provider, op_read_string(&note.content));

		if (note.type == SDT_NOTE && !note.content.bad && op_text_matches(&search->name, name))
			add_match(search, (struct opd_match){ xstrdup(name), address + moved, address + moved,
			                                      semaphore ? semaphore + moved : 0, .is_point = true });
		else
			suggest(search, name);
	}
}

void opd_target_match(const struct opd_target *target, const char *pattern, struct opd_matches *matches, char **nearest)
{
	struct search search = { target, .matches = matches, .nearest = nearest };
	const char *version = strchrnul(pattern, '@');

	op_strings_take(&search.name, xstrndup(pattern, version - pattern));
	if (*version)
		op_strings_add(&search.version, version + strspn(version, "@"));
	if (op_after(pattern, "sdt:") && !op_after(pattern, "sdt::"))
		match_sdt(&search);
	else
		visit_all(target, consider, &search);
	op_strings_deinit(&search.name);
	op_strings_deinit(&search.version);
}

void opd_matches_deinit(struct opd_matches *matches)
{
	OP_EACH(match, matches)
		free(match->name);
	free(matches->items);
}

bool opd_target_offset(const struct opd_target *target, uint64_t address, uint64_t *offset)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(target->file->elf, i, &segment); i++) {
		*offset = segment.p_offset + (address - segment.p_vaddr);
		if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
			return true;
	}
	return false;
}

const struct op_range *opd_target_function(const struct opd_target *target, uint64_t address)
{
	size_t rank = OP_RANK(&target->functions, start, address);

	return rank && address < target->functions.items[rank - 1].end ? &target->functions.items[rank - 1] : NULL;
}
