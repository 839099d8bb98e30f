/* operf: profiles one command, some processes or the machine, for as long as it runs itself. */
#include "daemon/command.h"
#include "daemon/launch.h"
#include "daemon/obsolete.h"
#include "daemon/source/source.h"
#include "libop/control.h"
#include "libop/file.h"

#include <sys/wait.h>
#include <unistd.h>

struct operf {
	struct opd_options options;
	struct opd_obsolete obsolete;
	int system_wide, append, callgraph, separate_cpus, separate_threads, lazy;
	char **verbose;

	struct op_tool *tool;
	struct opd_settings typed;
	struct opd_command command;
};

static struct op_error *read_command_line(struct operf *self)
{
	struct op_strings *values = self->typed.values;

	OP_TRY(opd_check_verbose(self->verbose));
	OP_TRY(opd_options_settings(&self->options, &self->typed));
	if ((self->tool->arguments.count > 0) + (values[OPD_SET_PID].count > 0) + self->system_wide != 1)
		return op_fail_usage("give exactly one of a command, --pid and --system-wide");
	if (self->callgraph && !values[OPD_SET_CALLGRAPH].count)
		op_strings_add(&values[OPD_SET_CALLGRAPH], "auto");
	if (self->separate_cpus)
		op_strings_add(&values[OPD_SET_SEPARATE], "cpu");
	if (self->separate_threads)
		op_strings_add(&values[OPD_SET_SEPARATE], "thread");
	opd_obsolete_note(&self->obsolete, &self->tool->notes);
	if (self->lazy)
		op_note(&self->tool->notes, "--lazy-conversion has no effect: samples are counted as they arrive");
	if (self->verbose)
		op_note(&self->tool->notes, "--verbose has no effect; opreport --why explains samples without a name");
	return NULL;
}

static void tell_totals(struct operf *self, const char *session_dir)
{
	ODB_STORE_AUTO struct odb_store *store = NULL;
	OP_BUFFER struct op_buffer status = { 0 };
	const char *event = "";
	bool answered;

	if (op_failed(odb_store_open(session_dir, false, &store)) || !store ||
	    op_failed(op_control_ask(store->top, "status", &answered, &status)))
		return;
	for (char *rest = op_buffer_text(&status), *line; (line = strtok_r(rest, "\n", &rest));) {
		event = op_after(line, "Event: ") ? op_after(line, "Event: ") : event;
		if (op_after(line, "Samples: "))
			op_strings_take(&self->tool->notes, op_format("samples of %.*s: %s", (int)strcspn(event, " "),
			                                              event, op_after(line, "Samples: ")));
	}
}

static struct op_error *end_daemon(pid_t daemon, const char *session_dir)
{
	int status = 0;

	kill(daemon, SIGTERM);
	waitpid(daemon, &status, 0);
	if (!status)
		return NULL;
	OP_FREE char *path = op_format("%s/" ODB_STORE "/log", session_dir);
	OP_FREE char *log = op_read_value(path);
	const char *last = log ? strrchr(log, '\n') : NULL;

	return op_error_hint(op_fail("not all samples were saved: %s", last ? last + 1 : "the recorder failed"),
	                     "%s has more.", path);
}

static struct op_error *profile(struct operf *self)
{
	struct opd_launch launch = { .scope = self->system_wide             ? OPD_MACHINE
		                              : self->tool->arguments.count ? OPD_COMMAND
		                                                            : OPD_PROCESSES_GIVEN,
		                     .for_operf = true,
		                     .appends = self->append };
	const char *session_dir = opd_options_session_dir(&self->options);
	OPD_CONFIG struct opd_config config = { 0 };

	OP_TRY(read_command_line(self));
	if (launch.scope == OPD_COMMAND) {
		OP_TRY(opd_command_init(&self->command, self->tool));
		launch.program = self->command.program;
		op_strings_take(&self->typed.values[OPD_SET_PID], op_format("%d", (int)self->command.pid));
	}
	opd_hold_signals();
	OP_TRY(opd_launch(&launch, &self->options, &self->typed, NULL, &config, &self->tool->notes));
	if (launch.scope != OPD_COMMAND)
		op_note(&self->tool->notes, "profiler running; Ctrl-C or kill -INT %d ends it", (int)getpid());
	op_tool_flush_notes(self->tool);
	opd_command_release(&self->command);
	opd_await_targets(&(struct opd_targets){ &self->command, &config.pids, launch.daemon }, UINT64_MAX);
	tell_totals(self, session_dir);

	struct op_error *error = end_daemon(launch.daemon, session_dir);
	self->tool->status = opd_command_status(&self->command, &self->tool->notes);
	if (!error)
		op_note(&self->tool->notes, "profiling done; opreport%s%s shows the samples",
		        self->options.session_dir ? " --session-dir=" : "",
		        self->options.session_dir ? session_dir : "");
	return error;
}

static struct op_error *run(struct op_tool *tool, void *context)
{
	struct operf *self = context;

	self->tool = tool;
	struct op_error *error = profile(self);

	opd_command_deinit(&self->command);
	opd_settings_deinit(&self->typed);
	return error;
}

int main(int argc, const char **argv)
{
	static const struct opd_letter letters[] = {
		{ "pid", 'p' }, { "vmlinux", 'k' }, { "session-dir", 'd' }, { 0 }
	};
	struct operf self = { .options.default_session_dir = ODB_LOCAL_SESSION_DIR };
	struct poptOption options[] = {
		OP_FLAG("system-wide", 's', &self.system_wide, "sample the whole machine until Ctrl-C; needs root"),
		OP_FLAG("append", 'a', &self.append, "add to the current session, which otherwise becomes 'previous'"),
		OP_OPTION("events", 'e', &self.options.values[OPD_SET_EVENT], "LIST", "the same as --event"),
		OP_FLAG(NULL, 'g', &self.callgraph, "the same as --callgraph"),
		OP_FLAG("separate-cpu", 'c', &self.separate_cpus, "the same as --separate=cpu"),
		OP_FLAG("separate-thread", 't', &self.separate_threads, "the same as --separate=thread"),
		OP_FLAG("lazy-conversion", 'l', &self.lazy, "OProfile's; it has no effect"),
		OP_OPTION("verbose", 'V', &self.verbose, "LIST", "OProfile's; it has no effect"),
		OP_OPTION_GROUP(self.options.table, "Settings:"),
		OP_OPTION_GROUP(self.obsolete.table, OPD_OBSOLETE_TITLE),
		POPT_TABLEEND,
	};
	struct op_tool tool = {
		.name = "operf",
		.synopsis = "[OPTION...] COMMAND [ARGUMENT...] | --pid=LIST | --system-wide",
		.epilogue = "It exits with the command's status.\n\nExample:\n  operf --callgraph ./my-program; "
			    "opreport -l\n",
		.options = options,
		.runs_a_command = true,
	};

	opd_options_init(&self.options);
	opd_obsolete_init(&self.obsolete);
	opd_options_set_letters(&self.options, letters);
	opd_options_prepare_for_command(options, argc, argv);
	return op_tool_main(&tool, argc, argv, run, &self);
}
