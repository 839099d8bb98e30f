/* opimport: makes a session of a perf recording. */
#include "daemon/import/perf_import.h"
#include "libop/file.h"

#include <errno.h>
#include <sys/stat.h>

struct opimport {
	struct opd_options options;
	char **root, **kallsyms;
	int append;
};

static struct op_error *run(struct op_tool *tool, void *context)
{
	const struct opimport *self = context;
	OPD_SETTINGS_AUTO struct opd_settings settings = { 0 };
	OPD_CONFIG struct opd_config config = { 0 };
	const char *root = op_option_last(self->root);
	struct stat status;

	if (tool->arguments.count != 1)
		return op_fail_usage("give one file that perf record wrote");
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
	struct poptOption options[] = {
		self.options.table[OPD_SESSION_DIR_OPTION],
		OP_OPTION("root", 0, &self.root, "DIR", "where the recorded machine's files are"),
		OP_OPTION("kallsyms", 0, &self.kallsyms, "FILE", "a copy of its /proc/kallsyms, from the same boot"),
		OP_FLAG("append", 0, &self.append, "add to a current session that is there already"),
		self.options.table[OPD_SET_SEPARATE],
		self.options.table[OPD_SET_IMAGE],
		self.options.table[OPD_SET_IDLE],
		self.options.table[OPD_SET_KEEP_IMAGES],
		POPT_TABLEEND,
	};
	struct op_tool tool = {
		.name = "opimport",
		.synopsis = "[OPTION...] PERF.DATA",
		.epilogue = "Example:\n  opimport --root=board-files --kallsyms=kallsyms perf.data; opreport -l\n",
		.options = options,
	};

	return op_tool_main(&tool, argc, argv, run, &self);
}
