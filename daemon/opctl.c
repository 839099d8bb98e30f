/* opctl: starts, stops and asks the daemon, and looks after sessions and saved settings. It is opcontrol too. */
#include "daemon/check.h"
#include "daemon/claim.h"
#include "daemon/config.h"
#include "daemon/habits.h"
#include "daemon/launch.h"
#include "daemon/obsolete.h"
#include "daemon/status.h"
#include "libop/control.h"
#include "libop/event_listing.h"

#include <unistd.h>

enum { NO_DAEMON_STATUS = 3 };

struct opctl {
	struct opd_options options;
	struct opd_obsolete obsolete;
	int start, stop, shutdown, dump, status, reset, check, list_events;
	int init, setup, start_daemon, deinit;
	char **save, **unset, **verbose;
	bool is_opcontrol;

	struct op_tool *tool;
	const char *session_dir;
	char *earlier_dir;       /* opcontrol's, as it was set up before this call */
	struct odb_store *store; /* NULL if there is none yet */
	struct opd_settings typed;
};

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

static struct op_error *refuse_settings_for_one_run(const struct opctl *self)
{
	for (enum opd_setting setting = 0; setting < OPD_SETTINGS; setting++)
		if (opd_is_for_one_run(setting) && self->typed.values[setting].count)
			return op_fail_usage("--%s is never saved; give it with --start", opd_setting_name(setting));
	return NULL;
}

static struct op_error *save_settings(struct opctl *self)
{
	OPD_SETTINGS_AUTO struct opd_settings saved = { 0 };
	OPD_CONFIG struct opd_config config = { 0 };
	OP_STRINGS struct op_strings unwanted = { 0 };

	OP_TRY(refuse_settings_for_one_run(self));
	if (!self->store)
		OP_TRY(odb_store_open(self->session_dir, false, &self->store));
	OP_TRY(opd_settings_read_saved(self->store, &saved));
	op_option_list(self->unset, &unwanted);
	OP_EACH(name, &unwanted)
		OP_TRY(opd_settings_unset(&saved, *name));
	opd_settings_overlay(&saved, &self->typed);
	OP_TRY(opd_config_init(&config, &saved));
	/* opcontrol has looked at its vmlinux already, and does without one that does not fit. */
	if (self->is_opcontrol)
		op_replace(&config.vmlinux, NULL);
	if (self->typed.values[OPD_SET_VMLINUX].count || self->typed.values[OPD_SET_CPU].count)
		OP_TRY(opd_config_check_machine(&config));
	if (!self->store)
		OP_TRY(odb_store_open(self->session_dir, true, &self->store));
	OP_TRY(opd_settings_save(self->store, &saved));
	if (*config.summary || !self->start)
		op_note(&self->tool->notes, "saved for the next --start: %s",
		        *config.summary ? config.summary : "no settings");
	if (self->is_opcontrol)
		opd_habits_remember_directory(self->earlier_dir, self->session_dir, &self->tool->notes);
	return NULL;
}

/* The command line's settings, and whatever else opcontrol must overrule for a start to work. */
static struct op_error *settings_for_run(struct opctl *self, struct opd_settings *run)
{
	OPD_SETTINGS_AUTO struct opd_settings gathered = { 0 };

	opd_settings_overlay(run, &self->typed);
	if (!self->is_opcontrol)
		return NULL;
	OP_TRY(opd_settings_gather(&self->options, run, self->store, false, &gathered));
	opd_habits_spare_vmlinux(&gathered, run, &self->tool->notes);
	return NULL;
}

static void tell_details(struct opctl *self, const struct opd_config *config)
{
	if (self->verbose)
		op_note(&self->tool->notes, "settings: %s; the daemon's messages go to %s/" ODB_STORE "/log",
		        *config->summary ? config->summary : "the defaults", self->session_dir);
}

static struct op_error *start(struct opctl *self)
{
	OPD_SETTINGS_AUTO struct opd_settings run = { 0 };
	OPD_CONFIG struct opd_config config = { 0 };
	OP_BUFFER struct op_buffer body = { 0 };
	bool running = false;

	if (self->is_opcontrol && self->store && !op_failed(refuse_settings_for_one_run(self)))
		OP_TRY(op_control_ask(self->store->top, "status", &running, &body));
	if (running) {
		op_note(&self->tool->notes,
		        "the profiler is already running in %s, and keeps its settings until --stop",
		        self->session_dir);
		return save_settings(self);
	}
	OP_TRY(settings_for_run(self, &run));
	OP_TRY(opd_launch(&(struct opd_launch){ OPD_MACHINE }, &self->options, &run, self->store, &config,
	                  &self->tool->notes));
	tell_details(self, &config);
	op_note(&self->tool->notes, "profiler running; samples go to %s", self->session_dir);
	if (!self->is_opcontrol)
		return NULL;
	/* Only now, so that a setting which does not work is not kept. */
	for (enum opd_setting setting = 0; setting < OPD_SETTINGS; setting++)
		if (opd_is_for_one_run(setting))
			op_strings_deinit(&self->typed.values[setting]);
	return save_settings(self);
}

/* A daemon that runs also samples, and what comes before --start must stay out of the profile. So none is started. */
static struct op_error *prepare(struct opctl *self)
{
	OPD_SETTINGS_AUTO struct opd_settings run = { 0 };
	OPD_CONFIG struct opd_config config = { 0 };

	OP_TRY(refuse_settings_for_one_run(self));
	OP_TRY(settings_for_run(self, &run));
	OP_TRY(opd_launch_check(&(struct opd_launch){ OPD_MACHINE }, &self->options, &run, self->store, &config));
	tell_details(self, &config);
	OP_TRY(save_settings(self));
	op_note(&self->tool->notes, "ready; the daemon itself starts with --start");
	return NULL;
}

static struct op_error *list_events(void)
{
	OP_EVENT_CATALOG struct op_event_catalog catalog = { 0 };

	OP_TRY(op_event_catalog_complete(&catalog));
	op_print_events(stdout, catalog.cpu_type, &catalog.table, &(struct op_strings){ 0 });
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

static int count_actions(const struct opctl *self)
{
	return self->start + self->start_daemon + (self->stop || self->shutdown || self->deinit) + self->dump +
	       self->status + self->reset + self->check + self->list_events + self->init + !!self->save;
}

static struct op_error *read_command_line(struct opctl *self)
{
	OP_STRINGS struct op_strings settings = { 0 };
	bool starts = self->start || self->start_daemon;
	int actions = count_actions(self);

	if (self->tool->arguments.count && !self->check)
		return op_fail_usage("unexpected argument '%s'", self->tool->arguments.items[0]);
	OP_TRY(opd_options_settings(&self->options, &self->typed));
	opd_settings_list(&self->typed, "--", &settings);
	if (actions > 1)
		return op_fail_usage("give one action at a time");
	if (actions && self->unset)
		return op_fail_usage("--unset goes with no action");
	if (actions && !starts && (settings.count || self->setup))
		return op_fail_usage("%s goes with --start, or with no action to save it",
		                     settings.count ? settings.items[0] : "--setup");
	if (self->verbose && !starts)
		return op_fail_usage("--verbose goes with --start or --start-daemon");
	OP_TRY(opd_check_verbose(self->verbose));

	bool has_obsolete = opd_obsolete_note(&self->obsolete, &self->tool->notes);

	if (!actions && !settings.count && !self->unset && !self->setup && !has_obsolete &&
	    !(self->is_opcontrol && self->options.session_dir))
		return op_fail_usage("give an action, such as --start, or settings to save");
	return self->is_opcontrol ? opd_habits_sift(&self->typed, &self->tool->notes) : NULL;
}

static struct op_error *open_session(struct opctl *self)
{
	bool sets_up = self->start || self->start_daemon || !count_actions(self);

	if (self->is_opcontrol && (sets_up || !self->options.session_dir)) {
		self->earlier_dir = opd_habits_recall_directory(&self->tool->notes);
		if (!self->options.session_dir && strcmp(self->earlier_dir, ODB_DEFAULT_SESSION_DIR) != 0)
			poptSaveString((const char ***)&self->options.session_dir, 0, self->earlier_dir);
	}
	self->session_dir = opd_options_session_dir(&self->options);
	OP_TRY(odb_store_open(self->session_dir, false, &self->store));
	/* What --unset names must not come back with what carries over. */
	return self->is_opcontrol && sets_up && !self->unset
	               ? opd_habits_carry_over(self->earlier_dir, self->store, &self->typed)
	               : NULL;
}

static struct op_error *dispatch(struct opctl *self)
{
	bool stop = self->stop || self->shutdown || self->deinit;

	OP_TRY(read_command_line(self));
	if (self->init)
		op_note(&self->tool->notes, "--init has nothing to do: there is no module to load");
	if (self->init || self->check || self->list_events)
		return self->check ? check(self) : self->list_events ? list_events() : NULL;

	struct op_error *error = open_session(self);

	/* OProfile's users must dump before each report, and need no root for it. */
	if (error && self->is_opcontrol && self->dump && geteuid()) {
		op_note(&self->tool->notes, "nothing was sealed (%s); reports need no --dump", error->message);
		op_error_destroy(error);
		return NULL;
	}
	OP_TRY(error);
	return self->start          ? start(self)
	       : self->start_daemon ? prepare(self)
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
	free(self->earlier_dir);
	return error;
}

int main(int argc, const char **argv)
{
	struct opctl self = { .is_opcontrol = argc && strcmp(lbasename(argv[0]), "opcontrol") == 0 };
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
		OP_FLAG("list-events", 'l', &self.list_events, "list the events, as ophelp does"),
		OP_OPTION("unset", 0, &self.unset, "NAME", "forget a saved setting"),
		POPT_TABLEEND,
	};
	struct poptOption habits[] = {
		OP_FLAG("init", 0, &self.init, "do nothing: there is no module to load"),
		OP_FLAG("setup", 0, &self.setup, "save the settings, as without an action"),
		OP_FLAG("start-daemon", 0, &self.start_daemon, "check and save the settings for --start"),
		OP_FLAG("deinit", 0, &self.deinit, "the same as --stop"),
		OP_OPTION("verbose", 'V', &self.verbose, "LIST",
		          "with a start, show all settings and where the log is; LIST is optional"),
		POPT_TABLEEND,
	};
	struct poptOption options[] = {
		OP_OPTION_GROUP(actions, "Actions:"),
		OP_OPTION_GROUP(self.options.table,
		                self.is_opcontrol ? "Settings (saved, with --start or without an action):"
		                                  : "Settings (for this run with --start; saved without an action):"),
		OP_OPTION_GROUP(habits, "For OProfile's scripts:"),
		OP_OPTION_GROUP(self.obsolete.table, OPD_OBSOLETE_TITLE),
		POPT_TABLEEND,
	};
	struct op_tool tool = {
		.name = self.is_opcontrol ? "opcontrol" : "opctl",
		.synopsis = "[ACTION] [SETTING...] [BINARY...]",
		.epilogue = self.is_opcontrol ? "Example:\n  opcontrol --reset; opcontrol --start; ./my-program; "
		                                "opcontrol --stop; opreport -l\n"
		                              : "Example:\n  opctl --start; ./my-program; opctl --stop; opreport -l\n",
		.options = options,
	};

	opd_options_init(&self.options);
	opd_obsolete_init(&self.obsolete);
	opd_options_prepare(argc, argv);
	opd_spell_out_bare_option(argc, argv, 'V', "--verbose=all");
	return op_tool_main(&tool, argc, argv, run, &self);
}
