/* opctl: starts, stops and asks the daemon, and looks after sessions and saved settings. */
#include "daemon/check.h"
#include "daemon/claim.h"
#include "daemon/config.h"
#include "daemon/launch.h"
#include "daemon/status.h"
#include "libop/control.h"

enum { NO_DAEMON_STATUS = 3 };

struct opctl {
	struct opd_options options;
	int start, stop, shutdown, dump, status, reset, check;
	char **save, **unset;

	struct op_tool *tool;
	const char *session_dir;
	struct odb_store *store; /* NULL if there is none yet */
	struct opd_settings typed;
};

static struct op_error *start(struct opctl *self)
{
	OPD_CONFIG struct opd_config config = { 0 };

	OP_TRY(opd_launch(&(struct opd_launch){ OPD_MACHINE }, &self->options, &self->typed, self->store, &config,
	                  &self->tool->notes));
	op_note(&self->tool->notes, "profiler running; samples go to %s", self->session_dir);
	return NULL;
}

/* If no daemon answers and there is a store, we hold its lock. */
static struct op_error *ask(struct opctl *self, const char *request, bool *answered, struct op_buffer *body)
{
	*answered = false;
	return self->store ? opd_ask_or_lock(self->store, request, answered, body) : NULL;
}

static struct op_error *seal(struct opctl *self, bool and_stop)
{
	OP_BUFFER struct op_buffer body = { 0 };
	bool answered;

	OP_TRY(ask(self, and_stop ? "stop" : "dump", &answered, &body));
	if (!answered) {
		op_note(&self->tool->notes, "no daemon is running in %s", self->session_dir);
	} else if (and_stop) {
		OP_TRY(opd_await_end((pid_t)strtol(op_buffer_text(&body), NULL, 10)));
		op_note(&self->tool->notes, "profiler stopped; opreport%s%s shows the samples",
		        self->options.session_dir ? " --session-dir=" : "",
		        self->options.session_dir ? self->session_dir : "");
	}
	return NULL;
}

static struct op_error *status(struct opctl *self)
{
	OPD_SETTINGS_AUTO struct opd_settings settings = { 0 };
	OP_STRINGS struct op_strings options = { 0 };
	OP_BUFFER struct op_buffer body = { 0 };
	struct odb_usage usage = { 0 };
	bool answered = false;

	if (self->store)
		OP_TRY(op_control_ask(self->store->top, "status", &answered, &body));
	if (answered) {
		fputs(op_buffer_text(&body), stdout);
		return NULL;
	}
	self->tool->status = NO_DAEMON_STATUS;
	op_print_line(stdout, "Daemon not running");
	op_print_line(stdout, "Store: %s/" ODB_STORE, self->session_dir);
	OP_TRY(opd_settings_gather(&self->options, &self->typed, self->store, false, &settings));
	opd_settings_list(&settings, "--", &options);

	OP_FREE char *summary = op_strings_join(&options, " ");
	op_print_line(stdout, "Settings: %s", *summary ? summary : "the defaults");
	if (self->store)
		odb_store_usage(self->store, &usage);
	opd_print_usage(stdout, &usage);
	return NULL;
}

static struct op_error *reset(struct opctl *self)
{
	OP_BUFFER struct op_buffer body = { 0 };
	OP_INTERN struct op_intern in_use = { 0 };
	bool answered;

	OP_TRY(ask(self, "reset", &answered, &body));
	return answered || !self->store ? NULL : odb_store_reset(self->store, &in_use);
}

static struct op_error *save(struct opctl *self, const char *name)
{
	OP_FREE char *request = op_format("save %s", name);
	OP_BUFFER struct op_buffer body = { 0 };
	bool answered;

	OP_TRY(odb_check_session_name(name));
	if (!self->store)
		return op_error_hint(op_fail("nothing to save: %s has no session", self->session_dir),
		                     "Record one with opctl --start.");
	OP_TRY(ask(self, request, &answered, &body));
	if (!answered)
		OP_TRY(odb_store_save(self->store, name));
	op_note(&self->tool->notes, "saved; the reports read it as session:%s", name);
	return NULL;
}

static struct op_error *save_settings(struct opctl *self)
{
	OPD_SETTINGS_AUTO struct opd_settings saved = { 0 };
	OPD_CONFIG struct opd_config config = { 0 };
	OP_STRINGS struct op_strings unwanted = { 0 };

	for (enum opd_setting setting = 0; setting < OPD_SETTINGS; setting++)
		if (opd_is_for_one_run(setting) && self->typed.values[setting].count)
			return op_fail_usage("--%s is never saved; give it with --start", opd_setting_name(setting));
	OP_TRY(opd_settings_read_saved(self->store, &saved));
	op_option_list(self->unset, &unwanted);
	OP_EACH(name, &unwanted)
		OP_TRY(opd_settings_unset(&saved, *name));
	opd_settings_overlay(&saved, &self->typed);
	OP_TRY(opd_config_init(&config, &saved));
	if (self->typed.values[OPD_SET_VMLINUX].count || self->typed.values[OPD_SET_CPU].count)
		OP_TRY(opd_config_check_machine(&config));
	if (!self->store)
		OP_TRY(odb_store_open(self->session_dir, true, &self->store));
	OP_TRY(opd_settings_save(self->store, &saved));
	op_note(&self->tool->notes, "saved for the next --start: %s", *config.summary ? config.summary : "no settings");
	return NULL;
}

static struct op_error *check(const struct opctl *self)
{
	struct opd_check findings = { .out = stdout };

	opd_check_kernel(&findings);
	OP_EACH(path, &self->tool->arguments)
		opd_check_binary(&findings, *path);
	return findings.failures ? op_fail("%u of the checks failed", findings.failures) : NULL;
}

static struct op_error *dispatch(struct opctl *self)
{
	OP_STRINGS struct op_strings settings = { 0 };
	int stop = self->stop || self->shutdown;
	int actions = self->start + stop + self->dump + self->status + self->reset + self->check + !!self->save;

	if (self->tool->arguments.count && !self->check)
		return op_fail_usage("unexpected argument '%s'", self->tool->arguments.items[0]);
	OP_TRY(opd_options_settings(&self->options, &self->typed));
	opd_settings_list(&self->typed, "--", &settings);
	if (actions > 1)
		return op_fail_usage("give one action at a time");
	if (actions && self->unset)
		return op_fail_usage("--unset goes with no action");
	if (actions && !self->start && settings.count)
		return op_fail_usage("%s goes with --start, or with no action to save it", settings.items[0]);
	if (!actions && !settings.count && !self->unset)
		return op_fail_usage("give an action, such as --start, or settings to save");

	if (self->check)
		return check(self);
	self->session_dir = opd_options_session_dir(&self->options);
	OP_TRY(odb_store_open(self->session_dir, false, &self->store));
	return self->start          ? start(self)
	       : stop || self->dump ? seal(self, stop)
	       : self->status       ? status(self)
	       : self->reset        ? reset(self)
	       : self->save         ? save(self, op_option_last(self->save))
	                            : save_settings(self);
}

static struct op_error *run(struct op_tool *tool, void *context)
{
	struct opctl *self = context;

	self->tool = tool;
	struct op_error *error = dispatch(self);
	odb_store_destroy(self->store);
	opd_settings_deinit(&self->typed);
	return error;
}

int main(int argc, const char **argv)
{
	struct opctl self = { 0 };
	struct poptOption actions[] = {
		OP_FLAG("start", 's', &self.start, "start sampling, and add to the current session"),
		OP_FLAG("stop", 't', &self.stop, "seal all samples and end the daemon"),
		OP_FLAG("shutdown", 'h', &self.shutdown, "the same as --stop"),
		OP_FLAG("dump", 'd', &self.dump, "seal all samples so far; reports do not need it"),
		OP_FLAG("status", 0, &self.status,
		        "show events, samples, losses and resources; exits 3 if no daemon runs"),
		OP_FLAG("reset", 0, &self.reset, "drop the current session"),
		OP_OPTION("save", 0, &self.save, "NAME", "keep the current session as NAME, and begin a new one"),
		OP_FLAG("check", 0, &self.check,
		        "say what this kernel, and any BINARY named, allows; exits 1 if profiling cannot work"),
		OP_OPTION("unset", 0, &self.unset, "NAME", "forget a saved setting"),
		POPT_TABLEEND,
	};
	struct poptOption options[] = {
		OP_OPTION_GROUP(actions, "Actions:"),
		OP_OPTION_GROUP(self.options.table, "Settings (for this run with --start; saved without an action):"),
		POPT_TABLEEND,
	};
	struct op_tool tool = {
		.name = "opctl",
		.synopsis = "[ACTION] [SETTING...] [BINARY...]",
		.epilogue = "Example:\n  opctl --start; ./my-program; opctl --stop; opreport -l\n",
		.options = options,
	};

	opd_options_init(&self.options);
	opd_options_prepare(argc, argv);
	return op_tool_main(&tool, argc, argv, run, &self);
}
