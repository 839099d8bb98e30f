#include "libop/file.h"
#include "libpp/format/format.h"

#include <glob.h>
#include <inttypes.h>

#define DPKG_LISTS "/var/lib/dpkg/info/*.list"

/* The Debian package that installed `path` on the searched system, or NULL. */
static char *package_of(const struct pp_search *search, const char *path)
{
	OP_FREE char *pattern = search->root ? op_tree_name(search->root, DPKG_LISTS) : NULL;
	OP_FREE char *line = op_format("\n%s\n", path);
	/* dpkg may know the file by its name from before /lib moved to /usr/lib. */
	OP_FREE char *old_line = op_format("\n%s\n", op_after(path, "/usr/") ? path + 4 : path);
	char *package = NULL;
	glob_t lists;

	if (!pattern || glob(pattern, 0, NULL, &lists))
		return NULL;
	for (size_t i = 0; !package && i < lists.gl_pathc; i++) {
		OP_FREE char *files = op_read_value(lists.gl_pathv[i]);
		OP_FREE char *framed = op_format("\n%s\n", files ? files : "");
		const char *name = lbasename(lists.gl_pathv[i]);

		if (strstr(framed, line) || strstr(framed, old_line))
			package = xstrndup(name, OP_MIN(strcspn(name, ":"), strlen(name) - strlen(".list")));
	}
	globfree(&lists);
	return package;
}

static bool has_symbol_table(const struct pp_files *files)
{
	const struct pp_file *all[] = { &files->code, &files->outline, &files->debug, &files->embedded };
	GElf_Shdr header;

	for (size_t i = 0; i < OP_COUNT(all); i++)
		if (all[i]->elf && op_elf_section_of_type(all[i]->elf, SHT_SYMTAB, &header))
			return true;
	return false;
}

static void explain_file(FILE *out, struct pp_binary *binary)
{
	const struct odb_image *image = binary->image;
	const struct pp_files *files = pp_binary_files(binary);
	bool has_build_id = image->identity.kind == OP_IDENTITY_BUILD_ID;

	if (files->code.has_other_symbols && !files->outline.elf) {
		op_print_line(
			out,
			"  Cause: the file has had its symbols changed since it was sampled, and they were not kept.");
		op_print_line(out, "  Fix: name a directory with the file as it was by --image-path.");
		return;
	}
	if (has_symbol_table(files)) {
		op_print_line(
			out,
			"  Cause: its symbol table has nothing at these addresses, as for code that the linker made.");
		op_print_line(out, "  Fix: none is needed; opannotate -a shows the instructions.");
		return;
	}
	if (!files->code.elf && !files->outline.elf && binary->resolved.count) {
		op_print_line(out, "  Cause: the archive has only names, and these had none when it was made: the file "
		                   "is usually stripped.");
		op_print_line(out, "  Fix: name the directory of its debug file or unstripped build by --debug-dir, or "
		                   "set DEBUGINFOD_URLS.");
		return;
	}
	if (!files->code.elf && !files->outline.elf) {
		op_print_line(out,
		              "  Cause: the sampled build is in none of these places, and its names were not kept.");
		op_print_line(out, "  Fix: name a directory with that very build by --image-path, or its system's "
		                   "files by --root.");
		return;
	}
	OP_FREE char *package = image->kind == ODB_FILE ? package_of(binary->search, image->path) : NULL;

	op_print_line(out,
	              "  Cause: it is stripped, so only exported functions have names, and no debug file was found.");
	if (image->kind == ODB_VDSO)
		op_print_line(out, "  Fix: install the kernel's debug package (on Debian, linux-image-RELEASE-dbg).");
	else if (package)
		op_print_line(
			out,
			"  Fix: install %s-dbgsym (from Debian's debug archive) or %s-dbg, in the sampled version%s.",
			package, package, has_build_id ? ", or set DEBUGINFOD_URLS" : "");
	else
		op_print_line(out,
		              "  Fix: install its debug package, or name the directory of its debug file or unstripped "
		              "build by "
		              "--debug-dir%s.",
		              has_build_id ? ", or set DEBUGINFOD_URLS" : "");
}

static void explain(FILE *out, struct pp_binary *binary, const struct pp_coverage *coverage)
{
	const struct odb_image *image = binary->image;

	op_print_line(out, "%s: %" PRIu64 " of %" PRIu64 " samples have no name", image->path, coverage->unnamed,
	              coverage->samples);
	if (image->identity.kind)
		op_print_line(out, "  %s: %s",
		              image->identity.kind == OP_IDENTITY_BUILD_ID ? "Build ID" : "Content hash",
		              op_identity_hex(&image->identity).text);
	if (pp_binary_files(binary)->trail.count)
		op_print_line(out, "  Searched:");
	OP_EACH(step, &binary->files.trail)
		op_print_line(out, "    %s", *step);

	if (image->caveat && !image->identity.kind) {
		op_print_line(out, "  Cause: %s", image->caveat);
	} else if (image->problem) {
		op_print_line(out, "  Cause: when it was sampled, %s.", image->problem);
	} else if (image->kind == ODB_ANONYMOUS) {
		op_print_line(out,
		              "  Searched: /tmp/perf-PID.map as the process saw it, and any jitdump that it mapped");
		op_print_line(
			out,
			"  Cause: this code is in no file, and neither had named it by the time the daemon stopped.");
		op_print_line(out, "  Fix: have the runtime write one, as node --perf-basic-prof does. If it writes "
		                   "late, as node --perf-prof "
		                   "and java -XX:+DumpPerfMapAtExit do, let it exit before opctl --stop.");
	} else if (image->kind == ODB_KERNEL || image->kind == ODB_MODULE) {
		op_print_line(
			out,
			"  Cause: the symbols that the daemon kept from kallsyms are missing, or have nothing there.");
		op_print_line(out, "  Fix: copy the whole session directory, or name the directory of the vmlinux by "
		                   "--image-path.");
	} else {
		explain_file(out, binary);
	}
}

static int compare_unnamed(const void *a, const void *b)
{
	return OP_COMPARE((*(const struct pp_coverage *const *)b)->unnamed,
	                  (*(const struct pp_coverage *const *)a)->unnamed);
}

void pp_format_why(FILE *out, struct pp_profile *profile, const struct pp_layout *layout)
{
	OP_VEC(const struct pp_coverage *) lacking = { 0 };

	for (size_t i = 0; i < profile->window->databases.count; i++)
		if (profile->coverage[i].unnamed)
			*OP_PUSH(&lacking) = &profile->coverage[i];
	OP_SORT(&lacking, compare_unnamed);
	if (!lacking.count)
		op_print_line(out, "Every selected sample has a name.");
	OP_EACH(coverage, &lacking) {
		if (coverage != lacking.items)
			fputc('\n', out);
		explain(out, &profile->binaries[*coverage - profile->coverage], *coverage);
	}
	free(lacking.items);
	OP_EACH(database, &profile->window->databases)
		if (database->image.caveat && database->image.identity.kind)
			op_print_line(out, "Warning: %s", database->image.caveat);
}
