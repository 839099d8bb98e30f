#include "daemon/command.h"

#include "daemon/track/procfs.h"
#include "libop/file.h"
#include "libop/naming.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOOKING_INTERVAL (50 * OP_MILLISECOND)
#define GRACE (2 * OP_SECOND)

static __attribute__((noreturn)) void become_command(const struct op_tool *tool, int gate)
{
	char go;

	setrlimit(RLIMIT_NOFILE, &tool->descriptor_limit);
	/* Under Yama, this lets the ptrace sampler attach, which is not its parent. */
	prctl(PR_SET_PTRACER, (unsigned long)getppid(), 0UL, 0UL, 0UL);
	if (TEMP_FAILURE_RETRY(write(gate, "", 1)) != 1 || TEMP_FAILURE_RETRY(read(gate, &go, 1)) != 1)
		_exit(OPD_CANNOT_RUN);
	execvp(tool->arguments.items[0], tool->arguments.items);
	int cause = errno;

	op_print_line(stderr, "%s: cannot run %s: %s", tool->name, tool->arguments.items[0], strerror(cause));
	_exit(cause == ENOENT ? OPD_NOT_FOUND : OPD_CANNOT_RUN);
}

/* Why the file cannot be run, or 0. */
static int obstacle(const char *path)
{
	struct stat status;

	if (access(path, X_OK) || stat(path, &status))
		return errno;
	return S_ISREG(status.st_mode) ? 0 : S_ISDIR(status.st_mode) ? EISDIR : EACCES;
}

struct op_error *opd_command_init(struct opd_command *command, struct op_tool *tool)
{
	const char *name = tool->arguments.items[0];
	OP_STRINGS struct op_strings found = { 0 };
	bool is_path = strchr(name, '/');
	int ends[2];
	char ready;

	/* Checked now, since a run that starts replaces the session before it. */
	const char *program = is_path ? name : NULL;

	if (!is_path)
		op_find_commands(name, &found);
	OP_EACH(path, &found)
		program = program || obstacle(*path) ? program : *path;
	int cause = program ? obstacle(program) : ENOENT;

	if (cause) {
		struct op_error *error = op_fail_errno(cause, "cannot run %s", name);

		tool->status = cause == ENOENT ? OPD_NOT_FOUND : OPD_CANNOT_RUN;
		return is_path || obstacle(name) ? error : op_error_hint(error, "It is not in PATH; write ./%s.", name);
	}
	op_strings_take(&tool->arguments, NULL);
	tool->arguments.count--;
	pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ? -1 : fork();
	if (pid < 0)
		return op_fail_errno(errno, "cannot start %s", name);
	close(ends[!!pid]);
	if (!pid)
		become_command(tool, ends[1]);
	*command = (struct opd_command){ pid, ends[0], op_absolute_path(program) };
	return TEMP_FAILURE_RETRY(read(command->gate, &ready, 1)) == 1 ? NULL : op_fail("cannot start %s", name);
}

void opd_command_release(struct opd_command *command)
{
	if (!command->pid)
		return;
	send(command->gate, "", 1, MSG_NOSIGNAL);
	op_cleanup_close(&command->gate);
}

void opd_command_deinit(struct opd_command *command)
{
	free(command->program);
	if (command->pid && command->gate >= 0) {
		op_cleanup_close(&command->gate);
		waitpid(command->pid, NULL, 0);
	}
}

static sigset_t held_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGHUP);
	sigaddset(&signals, SIGCHLD);
	return signals;
}

void opd_hold_signals(void)
{
	sigset_t signals = held_signals();
	struct sigaction hangup;

	/* A script's background job ignores SIGINT, which is how such a script ends a run. nohup is honoured. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN)
		sigdelset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGCHLD, SIG_DFL);
}

static bool has_ended(pid_t child)
{
	siginfo_t found = { 0 };

	return waitid(P_PID, child, &found, WEXITED | WNOHANG | WNOWAIT) || found.si_pid;
}

static bool are_done(const struct opd_targets *targets)
{
	if (targets->helper && has_ended(targets->helper))
		return true;
	if (targets->command->pid)
		return has_ended(targets->command->pid);
	OP_EACH(pid, targets->pids)
		if (opd_is_running(*pid))
			return false;
	return targets->pids->count > 0;
}

bool opd_await_targets(const struct opd_targets *targets, uint64_t nanoseconds)
{
	sigset_t signals = held_signals();
	siginfo_t received;

	for (uint64_t start = op_now(CLOCK_MONOTONIC), spent = 0; !are_done(targets);
	     spent = op_now(CLOCK_MONOTONIC) - start) {
		if (spent >= nanoseconds)
			return false;
		uint64_t left = OP_MIN(nanoseconds - spent, targets->command->pid ? OP_SECOND - 1 : LOOKING_INTERVAL);
		int number = sigtimedwait(&signals, &received, &(struct timespec){ 0, (long)left });

		if (number < 0 || number == SIGCHLD)
			continue;
		/* The terminal has sent its signal to the command too. */
		if (targets->command->pid && received.si_code != SI_KERNEL)
			kill(targets->command->pid, number);
		break;
	}
	return true;
}

int opd_command_status(struct opd_command *command, struct op_strings *notes)
{
	int status = 0;

	if (!command->pid)
		return 0;
	opd_await_targets(&(struct opd_targets){ command }, GRACE);
	if (waitpid(command->pid, &status, WNOHANG) <= 0) {
		op_note(notes, "the command (pid %d) is still running", (int)command->pid);
		return OPD_BY_SIGNAL + SIGINT;
	}
	return WIFSIGNALED(status) ? OPD_BY_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}
