/* opscoped: the daemon's main, which splits into the privileged broker and the worker. */
#include "daemon/claim.h"
#include "daemon/collector.h"
#include "daemon/keeper.h"
#include "daemon/log.h"
#include "daemon/privilege/broker.h"
#include "daemon/source/source.h"
#include "daemon/status.h"
#include "libop/control.h"
#include "libop/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

struct daemon {
	struct opd_options options;
	int operf_scope; /* -1 unless operf has started us */
	int rotates;
	int ready; /* where opctl waits for the outcome of the start, or -1 */
};

static struct op_error *redirect_to_log(const struct odb_store *store)
{
	OP_CLOSE int log =
		openat(store->top, "log", O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
	               odb_store_file_mode(store));

	if (log < 0 || dup2(log, STDERR_FILENO) < 0)
		return op_fail_errno(errno, "cannot write %s/log", store->path);
	opd_log_bound();
	return NULL;
}

static void announce(struct daemon *self, const struct odb_window *manifest)
{
	FILE *out = self->ready < 0 ? NULL : fdopen(op_take_fd(&self->ready), "w");

	opd_log("started");
	opd_print_start(stderr, manifest);
	if (!out)
		return;
	fputs(OP_CONTROL_OK, out);
	opd_print_start(out, manifest);
	fclose(out);
}

static struct op_error *be_worker(struct daemon *self, const struct opd_config *config, struct odb_store *store,
                                  int broker, int signals)
{
	struct opd_collector *collector = NULL;

	OP_TRY(opd_collector_create(config, store, broker, signals, &collector));
	announce(self, opd_collector_manifest(collector));
	struct op_error *error = opd_collector_run(collector);

	opd_collector_destroy(collector);
	opd_log("stopped");
	return error;
}

static struct op_error *be_broker(pid_t worker, int socket, int signals, int *exit_status)
{
	struct pollfd waits[] = { { .fd = socket, .events = POLLIN }, { .fd = signals, .events = POLLIN } };
	struct signalfd_siginfo received;
	OPD_BROKER struct opd_broker broker = { 0 };
	int status = 0;

	while (poll(waits, OP_COUNT(waits), -1) >= 0 || errno == EINTR) {
		if (waits[1].revents && read(signals, &received, sizeof(received)) > 0)
			kill(worker, SIGTERM);
		if (waits[0].revents && !opd_broker_answer(&broker, socket))
			break;
	}
	shutdown(socket, SHUT_RDWR);
	waitpid(worker, &status, 0);
	if (WIFSIGNALED(status))
		return op_fail("the worker was ended by signal %d; sealed windows are whole", WTERMSIG(status));
	*exit_status = WEXITSTATUS(status);
	return NULL;
}

static struct op_error *split(struct op_tool *tool, struct daemon *self, const struct opd_config *config,
                              struct odb_store *store)
{
	sigset_t ending;
	int pair[2];

	sigemptyset(&ending);
	sigaddset(&ending, SIGTERM);
	sigaddset(&ending, SIGINT);
	sigaddset(&ending, SIGHUP);
	sigprocmask(SIG_SETMASK, &ending, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);

	OP_CLOSE int signals = signalfd(-1, &ending, SFD_CLOEXEC);
	if (signals < 0 || chdir("/") || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
		return op_fail_errno(errno, "cannot set the daemon up");
	pid_t worker = fork();
	if (worker < 0)
		return op_fail_errno(errno, "cannot start the daemon's worker");

	OP_CLOSE int socket = pair[!worker];
	close(pair[!!worker]);
	if (!worker)
		return be_worker(self, config, store, socket, signals);
	op_cleanup_close(&self->ready);
	return be_broker(worker, socket, signals, &tool->status);
}

static struct op_error *serve(struct op_tool *tool, struct daemon *self)
{
	OP_FREE char *session_dir = op_absolute_path(opd_options_session_dir(&self->options));
	ODB_STORE_AUTO struct odb_store *store = NULL;
	OPD_SETTINGS_AUTO struct opd_settings settings = { 0 };
	OPD_CONFIG struct opd_config config = { 0 };
	OP_BUFFER struct op_buffer status = { 0 };
	bool running = false;

	if (tool->arguments.count)
		return op_fail_usage("unexpected argument '%s'", tool->arguments.items[0]);
	OP_TRY(odb_store_open(session_dir, true, &store));
	OP_TRY(opd_settings_gather(&self->options, NULL, store, self->operf_scope >= 0, &settings));
	OP_TRY(opd_config_init(&config, &settings));
	config.scope = OP_MAX(self->operf_scope, OPD_MACHINE);
	config.rotates = self->rotates;
	OP_TRY(opd_config_check_machine(&config));
	OP_TRY(opd_source_choose(&config));
	OP_TRY(opd_ask_or_lock(store, "status", &running, &status));
	if (running)
		return op_error_hint(op_fail("a daemon is already running in %s", session_dir),
		                     "Stop it with opctl --stop, or choose another --session-dir.");
	umask(027);
	OP_TRY(odb_store_share(store, config.group));
	OP_TRY(odb_store_prepare(store));
	if (self->operf_scope < 0)
		opd_config_bound(&config, store);
	if (self->ready >= 0)
		OP_TRY(redirect_to_log(store));
	if (getpriority(PRIO_PROCESS, 0) == 0)
		setpriority(PRIO_PROCESS, 0, OPD_URGENCY);
	return split(tool, self, &config, store);
}

static struct op_error *run(struct op_tool *tool, void *context)
{
	struct daemon *self = context;
	struct op_error *error = serve(tool, self);

	if (error && self->ready >= 0) {
		op_failed(op_control_answer(self->ready, error));
		op_cleanup_close(&self->ready);
	}
	return error;
}

int main(int argc, const char **argv)
{
	struct daemon self = { .operf_scope = -1, .ready = -1 };
	struct poptOption options[] = {
		{ "ready-fd", 0, POPT_ARG_INT | POPT_ARGFLAG_DOC_HIDDEN, &self.ready, 0, NULL, NULL },
		{ "operf-scope", 0, POPT_ARG_INT | POPT_ARGFLAG_DOC_HIDDEN, &self.operf_scope, 0, NULL, NULL },
		{ "rotate", 0, POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, &self.rotates, 0, NULL, NULL },
		OP_OPTION_GROUP(self.options.table, "Settings:"),
		POPT_TABLEEND,
	};
	struct op_tool tool = {
		.name = "opscoped",
		.synopsis = "[SETTING...]",
		.epilogue = "Samples in the foreground until SIGINT, SIGTERM or opctl --stop. opctl --start runs it in "
			    "the background.\n\n"
			    "Example:\n  opscoped --frequency=97 --session-dir=/var/lib/oprofile\n",
		.options = options,
	};

	opd_options_init(&self.options);
	opd_options_prepare(argc, argv);
	return op_tool_main(&tool, argc, argv, run, &self);
}
