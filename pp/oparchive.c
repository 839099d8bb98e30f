/* oparchive: a profile with all that is needed to read it on another machine. */
#include "libop/file.h"
#include "libpp/archive/archive.h"
#include "pp/reader.h"

#include <unistd.h>

#define CLEAR_LINE "\r\033[K"

struct oparchive {
	struct pp_reader reader;
	char **output;
	int list_files, with_sources, names_only;
};

static void list_file(const struct pp_archive *archive, const char *path, const char *original)
{
	op_print_line(stdout, "%s", original ? original : path + 1);
}

static void show_progress(const struct pp_archive *archive, const char *path, const char *original)
{
	size_t images = archive->merged.databases.count;

	if (!isatty(STDERR_FILENO))
		return;
	fputs(CLEAR_LINE, stderr);
	op_print(stderr, "oparchive: image %zu of %zu: %.45s", OP_MIN(archive->images_done + 1, images), images,
	         lbasename(path));
}

static struct op_error *check_place(const struct pp_input *input, const char *output)
{
	OP_FREE char *parent = op_parent_path(output);
	OP_FREE char *real_parent = op_absolute_path(parent);
	OP_FREE char *target =
		access(output, F_OK) ? op_format("%s/%s", real_parent, lbasename(output)) : op_absolute_path(output);

	/* A session directory has two sources: our store, and OProfile's samples. */
	for (size_t i = 0; i < 2 * input->origins.count; i++) {
		const struct odb_origin *origin = &input->origins.items[i / 2];
		OP_FREE char *named = op_tree_name(origin->tree, origin->is_archive ? ""
		                                                 : i % 2 ? input->inherited.items[i / 2].samples
		                                                         : origin->store);
		OP_FREE char *source = op_absolute_path(named);
		const char *rest = op_after(target, source);

		if (rest && (!*rest || *rest == '/'))
			return op_error_hint(
				op_fail("cannot write the archive %s onto its own source, %s", output, source),
				"Choose a place outside it.");
	}
	return NULL;
}

static struct op_error *run(struct op_tool *tool, void *context)
{
	struct oparchive *self = context;
	const char *output = self->list_files ? NULL : op_option_last(self->output);
	OP_AUTO(pp_archive_deinit)
	struct pp_archive archive = {
		.input = &self->reader.side.input,
		.search = &self->reader.side.search,
		.sources = self->with_sources ? &self->reader.sources : NULL,
		.names_only = self->names_only,
		.progress = self->list_files ? list_file : show_progress,
	};

	if (!self->list_files && (!output || !*output))
		return op_fail_usage("say where the archive goes: -o DIR or -o FILE.tar.zst");
	if (output && (strcmp(output, "-") == 0 || op_ends_with(output, ".zip") || op_ends_with(output, ".7z")))
		return op_fail_usage("cannot write '%s': an archive is a directory or a tar file, such as FILE.tar.gz",
		                     output);
	OP_TRY(pp_reader_open(&self->reader, tool, &tool->arguments));
	if (output)
		OP_TRY(check_place(archive.input, output));
	OP_TRY(pp_bundle_create(output, &archive.bundle));
	struct op_error *error = pp_archive_write(&archive);

	if (output && isatty(STDERR_FILENO))
		fputs(CLEAR_LINE, stderr);
	OP_TRY(error);
	if (output) {
		op_print_line(stdout,
		              "Wrote %s, readable only by you, with these files (sizes before compression):", output);
		pp_archive_summary(&archive, stdout);
		op_print_line(stdout, "Read it anywhere with: opreport -l archive:%s", output);
	}
	return pp_input_damage(archive.input);
}

int main(int argc, const char **argv)
{
	struct oparchive self = { 0 };
	struct poptOption content[] = {
		OP_OPTION("output-directory", 'o', &self.output, "PATH",
		          "a new directory, or a .tar.zst, .tar.gz, .tar.xz or .tar file"),
		OP_FLAG("with-sources", 0, &self.with_sources, "add the source files of the sampled functions"),
		OP_FLAG("names-only", 0, &self.names_only, "hold the resolved names and lines, and no binaries"),
		OP_FLAG("list-files", 'l', &self.list_files, "only list what would go in"),
		POPT_TABLEEND,
	};
	struct poptOption options[] = {
		OP_OPTION_GROUP(content, "The archive:"),
		OP_OPTION_GROUP(self.reader.where_options, "Samples and files:"),
		OP_OPTION_GROUP(self.reader.source_options, "Sources:"),
		POPT_TABLEEND,
	};
	struct op_tool tool = {
		.name = "oparchive",
		.synopsis = "-o PATH [OPTION...] [PROFILE SPECIFICATION]",
		.epilogue = PP_SPEC_HELP
		"Example:\n  oparchive -o bug.tar.zst --with-sources ./my-program\n  opreport -l archive:bug.tar.zst\n",
		.options = options,
	};

	pp_reader_init(&self.reader);
	int status = op_tool_main(&tool, argc, argv, run, &self);
	pp_reader_deinit(&self.reader);
	return status;
}
