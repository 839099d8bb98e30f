#include "daemon/check.h"

#include "libop/debug_file.h"
#include "libop/file.h"
#include "libop/text.h"

#include <errno.h>
#include <fcntl.h>

enum { SDT_NOTE = 3, LISTED_PROBES = 4 };

static void check_architecture(struct opd_check *check, const GElf_Ehdr *header)
{
	static const struct {
		unsigned number;
		const char *name;
	} machines[] = {
		{ EM_X86_64, "x86-64" }, { EM_386, "i386" },    { EM_AARCH64, "AArch64" }, { EM_ARM, "Arm" },
		{ EM_PPC, "PowerPC" },   { EM_PPC64, "POWER" }, { 93, "ARCompact" },       { 195, "ARCv2" },
		{ 253, "ARCv3" },        { 255, "ARCv3" },      { 243, "RISC-V" },         { EM_S390, "s390" },
		{ EM_MIPS, "MIPS" },
	};
	OP_FREE char *name = op_format("ELF machine %u", header->e_machine);

	for (size_t i = 0; i < OP_COUNT(machines); i++)
		if (machines[i].number == header->e_machine)
			op_replace(&name, xstrdup(machines[i].name));
	opd_check_line(check, OPD_FINE, "architecture", NULL, "%s, %d-bit, %s-endian", name,
	               header->e_ident[EI_CLASS] == ELFCLASS64 ? 64 : 32,
	               header->e_ident[EI_DATA] == ELFDATA2MSB ? "big" : "little");
}

/* The first debug file of this build; those of other builds are reported. */
static char *find_debug_file(struct opd_check *check, const char *path, const struct op_elf *file,
                             struct op_elf **debug)
{
	OP_STRINGS struct op_strings places = { 0 };
	struct op_debug_link link = { 0 };

	op_elf_build_id(file, &link.build_id);
	op_debug_link_read(file, &link);
	op_debug_places(path, &link, &places);
	OP_EACH(place, &places) {
		OP_CLOSE int fd = -1;
		struct op_error *error = op_open_regular(AT_FDCWD, *place, 0, &fd);

		error = error ? error : op_elf_create(fd, false, debug);
		error = error ? error : op_debug_verify(&link, *debug);
		if (!error && strcmp(*place, path) != 0)
			return xstrdup(*place);
		if (error && error->errnum != ENOENT && error->errnum != ENOTDIR)
			opd_check_line(check, OPD_ABSENT, "rejected", NULL, "%s: %s", *place, error->message);
		op_error_destroy(error);
		op_elf_clear(debug);
	}
	return NULL;
}

static void check_names(struct opd_check *check, const char *path, const struct op_elf *file, struct op_elf **debug)
{
	const char *fix =
		"Build with -g, install its debug package, or give the reports --debug-dir or DEBUGINFOD_URLS.";
	OP_FREE char *place = op_elf_has_dwarf(file) ? NULL : find_debug_file(check, path, file, debug);
	GElf_Shdr header;

	if (op_elf_section_of_type(file, SHT_SYMTAB, &header))
		opd_check_line(check, OPD_FINE, "symbols", NULL, "a full symbol table");
	else if (*debug && op_elf_section_of_type(*debug, SHT_SYMTAB, &header))
		opd_check_line(check, OPD_FINE, "symbols", NULL, "in the debug file");
	else if (op_elf_section(file, ".gnu_debugdata", &header))
		opd_check_line(check, OPD_FINE, "symbols", NULL, "in .gnu_debugdata");
	else
		opd_check_line(check, OPD_LIMITED, "symbols", "Do not strip it, or provide its debug file.",
		               "stripped: only exported functions have names");

	if (op_elf_has_dwarf(file))
		opd_check_line(check, OPD_FINE, "debug file", NULL, "none needed: it has its own line tables");
	else if (place)
		opd_check_line(check, op_elf_has_dwarf(*debug) ? OPD_FINE : OPD_LIMITED, "debug file", fix, "%s%s",
		               place, op_elf_has_dwarf(*debug) ? "" : ", which has no line tables");
	else
		opd_check_line(check, OPD_LIMITED, "debug file", fix,
		               "none on this machine, so there are no source lines");
}

static void check_unwind_tables(struct opd_check *check, const struct op_elf *file, const struct op_elf *debug)
{
	struct op_ranges functions = { 0 };
	struct op_segments segments = { 0 };
	uint64_t covered = 0, reached = 0, code = 0, count = 0;

	op_elf_function_bounds(file, &functions);
	if (debug)
		op_elf_function_bounds(debug, &functions);
	op_ranges_sort(&functions);
	OP_EACH(function, &functions) {
		count += function->start >= reached;
		covered += function->end - OP_MIN(function->end, OP_MAX(function->start, reached));
		reached = OP_MAX(reached, function->end);
	}
	op_elf_segments(file, &segments);
	OP_EACH(segment, &segments)
		code += segment->size;
	if (!code)
		opd_check_line(check, OPD_FAILED, "code", "Give a linked program or shared library.",
		               "it has no executable segment");
	else if (count)
		opd_check_line(check, OPD_FINE, "unwind tables", NULL, "%llu functions, %s of code",
		               (unsigned long long)count, op_format_size(covered).text);
	else
		opd_check_line(check, OPD_LIMITED, "unwind tables", "Build with -fasynchronous-unwind-tables or -g.",
		               "none");
	free(functions.items);
	free(segments.items);
}

static void check_probes(struct opd_check *check, const struct op_elf *file)
{
	struct op_cursor notes = op_elf_section_bytes(file, ".note.stapsdt");
	OP_STRINGS struct op_strings probes = { 0 };

	for (struct op_note_entry note; op_next_note(&notes, 4, &note);) {
		op_read_bytes(&note.content,
		              file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 24 : 12); /* three addresses */
		const char *provider = op_read_string(&note.content), *name = op_read_string(&note.content);

		if (note.type == SDT_NOTE && !note.content.bad)
			op_note(&probes, "%s:%s", provider, name);
	}
	struct op_strings first = { .items = probes.items, .count = OP_MIN(probes.count, LISTED_PROBES) };
	OP_FREE char *list = op_strings_join(&first, ", ");

	if (probes.count)
		opd_check_line(check, OPD_FINE, "SDT probes", NULL, "%zu (%s%s)", probes.count, list,
		               probes.count > first.count ? ", ..." : "");
	else
		opd_check_line(check, OPD_ABSENT, "SDT probes", NULL, "none");
}

/* A program calls the hook, or has it linked in statically; a library that exports it only provides it. */
static const char *instrumentation_of(const struct op_elf *file)
{
	static const char *const hooks[] = { "__fentry__", "mcount",   "_mcount",
		                             "._mcount",   "__mcount", "__gnu_mcount_nc" };
	GElf_Sym symbol;

	for (size_t i = 0; file && i < OP_COUNT(hooks); i++) {
		if (op_elf_symbol_in(file, SHT_DYNSYM, hooks[i], &symbol) && symbol.st_shndx != SHN_UNDEF)
			return NULL;
		if (op_elf_symbol(file, hooks[i], &symbol) && symbol.st_shndx == SHN_UNDEF)
			return hooks[i];
	}
	for (size_t i = OP_COUNT(hooks); file && i--;)
		if (op_elf_symbol(file, hooks[i], &symbol))
			return hooks[i];
	return NULL;
}

void opd_check_binary(struct opd_check *check, const char *path)
{
	OP_FREE char *real = op_absolute_path(path);
	OP_ELF struct op_elf *file = NULL;
	OP_ELF struct op_elf *debug = NULL;
	OP_CLOSE int fd = -1;
	struct op_identity identity;
	struct op_error *error = op_open_regular(AT_FDCWD, path, 0, &fd);

	op_print_line(check->out, "Binary %s", path);
	error = error ? error : op_elf_create(fd, false, &file);
	if (error || (error = op_elf_identity(file, &identity))) {
		opd_check_error(
			check, OPD_FAILED, "file",
			op_error_hint(error,
		                      "Give the path of a program or library; for a script, its interpreter's."));
		return;
	}
	check_architecture(check, &file->header);
	opd_check_line(check, OPD_FINE, "identity", NULL, "%s %s",
	               identity.kind == OP_IDENTITY_BUILD_ID ? "build ID" : "no build ID; content hash",
	               op_identity_hex(&identity).text);
	check_names(check, real, file, &debug);
	check_unwind_tables(check, file, debug);
	check_probes(check, file);

	const char *hook = instrumentation_of(file);
	if (hook)
		opd_check_line(check, OPD_LIMITED, "-pg instrumentation",
		               "Sampling does not need it, and it distorts the profile: build without -pg.",
		               "yes, it calls %s", hook);
	else
		opd_check_line(check, OPD_ABSENT, "-pg instrumentation", NULL, "none");
}
