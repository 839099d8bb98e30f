/* opimport: makes a session of a perf recording, or converts one of OProfile's sample files. */
#include "daemon/import/perf_import.h"
#include "libdb/oprofile_file.h"
#include "libop/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

struct opimport {
	struct opd_options options;
	char **root, **kallsyms, **abi, **output;
	int append, force, verbose;
};

static struct op_error *read_sample_file(const char *path, int *fd, struct odb_oprofile_header *header)
{
	OP_TRY(op_open_regular(AT_FDCWD, path, 0, fd));
	return odb_oprofile_header_read(*fd, header);
}

static bool is_sample_file(const char *path)
{
	struct odb_oprofile_header header;
	OP_CLOSE int fd = -1;

	return !op_failed(read_sample_file(path, &fd, &header));
}

static struct op_error *check_abi(const char *path, const struct odb_oprofile_header *header)
{
	OP_BUFFER struct op_buffer text = { 0 };

	OP_TRY(op_read_file(AT_FDCWD, path, OP_MAX_TEXT_FILE, &text));
	return odb_oprofile_abi_check(&text, header);
}

/* OProfile's command. Our reports need no such step, but OProfile's do, and scripts have it. */
static struct op_error *convert(const struct opimport *self, struct op_tool *tool)
{
	const char *abi = op_option_last(self->abi), *output = op_option_last(self->output);
	OP_BUFFER struct op_buffer converted = { 0 };
	struct odb_oprofile_header header = { 0 };
	OP_CLOSE int fd = -1;
	FILE *out;

	if (tool->arguments.count != 1 || !abi || !output)
		return op_fail_usage(
			"to convert one of OProfile's sample files, give --abi, --output and that one file");
	if (self->root || self->kallsyms || self->append)
		return op_fail_usage("--root, --kallsyms and --append are for perf.data, and do not go with --abi");
	const char *input = tool->arguments.items[0];

	if (op_ends_with(input, ".jo")) {
		op_note(&tool->notes, "%s holds a JIT's code and no samples, so nothing was written", input);
		return NULL;
	}
	OP_TRY(op_error_prefix(read_sample_file(input, &fd, &header), "cannot read %s", input));
	OP_TRY(op_error_prefix(check_abi(abi, &header), "--abi: %s", abi));
	if (odb_oprofile_is_native(&header) && !self->force)
		return op_error_hint(op_fail("%s has this machine's ABI already", input),
		                     "Add --force to write it anyway.");
	OP_TRY(op_error_prefix(odb_oprofile_make_native(fd, &header, &converted), "cannot read %s", input));
	if (self->verbose)
		op_note(&tool->notes, "%s: version 0x%x, %s-endian, a header of %u bytes, %u entries", input,
		        header.version, header.big_endian ? "big" : "little", header.size, header.nodes);
	OP_TRY(op_output_open(output, &out));
	fwrite(converted.items, 1, converted.count, out);
	return op_output_close(output, out);
}

static struct op_error *run(struct op_tool *tool, void *context)
{
	const struct opimport *self = context;
	OPD_SETTINGS_AUTO struct opd_settings settings = { 0 };
	OPD_CONFIG struct opd_config config = { 0 };
	const char *root = op_option_last(self->root);
	struct stat status;

	if (self->abi || self->output || self->force)
		return convert(self, tool);
	if (tool->arguments.count != 1)
		return op_fail_usage("give one file that perf record wrote");
	if (is_sample_file(tool->arguments.items[0]))
		return op_error_hint(
			op_fail("%s is a sample file of OProfile's, which needs no import", tool->arguments.items[0]),
			"Read its session with opreport --session-dir=DIR, or convert it with --abi.");
	if (self->verbose)
		op_note(&tool->notes, "--verbose has an effect only with --abi");
	if (root && (stat(root, &status) || (errno = S_ISDIR(status.st_mode) ? 0 : ENOTDIR)))
		return op_fail_errno(errno, "--root: cannot use %s", root);
	op_strings_add(&settings.values[OPD_SET_CALLGRAPH], "auto");
	OP_TRY(opd_options_settings(&self->options, &settings));
	OP_TRY(opd_config_init(&config, &settings));
	return opd_import_perf(&(struct opd_import){ tool->arguments.items[0], opd_options_session_dir(&self->options),
	                                             root, op_option_last(self->kallsyms), self->append, &config,
	                                             &tool->notes });
}

int main(int argc, const char **argv)
{
	struct opimport self = { .options.default_session_dir = ODB_LOCAL_SESSION_DIR };

	opd_options_init(&self.options);
	opd_options_set_letters(&self.options, &(struct opd_letter){ 0 });
	struct poptOption conversion[] = {
		OP_OPTION("abi", 'a', &self.abi, "FILE", "the abi file of the machine that wrote it"),
		OP_OPTION("output", 'o', &self.output, "FILE", "write it to FILE, as this machine would have"),
		OP_FLAG("force", 'f', &self.force, "even if the two machines have the same ABI"),
		OP_FLAG("verbose", 'V', &self.verbose, "say what the file is"),
		POPT_TABLEEND,
	};
	struct poptOption options[] = {
		self.options.table[OPD_SESSION_DIR_OPTION],
		OP_OPTION("root", 0, &self.root, "DIR", "where the recorded machine's files are"),
		OP_OPTION("kallsyms", 0, &self.kallsyms, "FILE", "a copy of its /proc/kallsyms, from the same boot"),
		OP_FLAG("append", 0, &self.append, "add to a current session that is there already"),
		self.options.table[OPD_SET_SEPARATE],
		self.options.table[OPD_SET_IMAGE],
		self.options.table[OPD_SET_IDLE],
		self.options.table[OPD_SET_KEEP_IMAGES],
		OP_OPTION_GROUP(conversion, "To convert one of OProfile's sample files, which only OProfile needs:"),
		POPT_TABLEEND,
	};
	struct op_tool tool = {
		.name = "opimport",
		.synopsis = "[OPTION...] PERF.DATA | --abi=FILE --output=FILE SAMPLE-FILE",
		.epilogue = "Example:\n  opimport --root=board-files --kallsyms=kallsyms perf.data; opreport -l\n",
		.options = options,
	};

	return op_tool_main(&tool, argc, argv, run, &self);
}
