#include "daemon/launch.h"

#include "libop/control.h"
#include "libop/file.h"
#include "libop/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { READY_FD = 3, PATIENCE_SECONDS = 60 };

/* The daemon must hold nothing of its caller's: an inherited pipe would keep a script waiting. */
static __attribute__((noreturn)) void become_daemon(char *const *argv, int ready)
{
	int answer = fcntl(ready, F_DUPFD, READY_FD + 1), null = open("/dev/null", O_RDWR);

	setsid();
	for (int fd = 0; fd < READY_FD; fd++)
		dup2(null, fd);
	dup2(answer, READY_FD);
	closefrom(READY_FD + 1);
	execv(argv[0], argv);
	op_failed(op_control_answer(READY_FD, op_error_hint(op_fail_errno(errno, "cannot run %s", argv[0]),
	                                                    "Install opscoped beside opctl.")));
	_exit(1);
}

struct op_error *opd_launch(const struct op_strings *options, struct op_buffer *greeting)
{
	OP_FREE char *self = op_absolute_path("/proc/self/exe");
	OP_FREE char *directory = op_parent_path(self);
	OP_STRINGS struct op_strings argv = { 0 };
	int ends[2];

	op_strings_take(&argv, op_format("%s/opscoped", directory));
	op_strings_take(&argv, op_format("--ready-fd=%d", READY_FD));
	OP_EACH(option, options)
		op_strings_add(&argv, *option);
	op_strings_take(&argv, NULL);

	pid_t child = pipe2(ends, O_CLOEXEC) ? -1 : fork();
	if (child < 0)
		return op_fail_errno(errno, "cannot start the daemon");
	if (!child)
		become_daemon(argv.items, ends[1]);
	close(ends[1]);

	OP_CLOSE int ready = ends[0];
	struct op_error *error = op_control_receive(ready, greeting);
	if (error)
		waitpid(child, NULL, 0);
	return error;
}

struct op_error *opd_await_end(pid_t pid)
{
	OP_FREE char *path = op_format("/proc/%d/stat", (int)pid);
	uint64_t deadline = op_now(CLOCK_MONOTONIC) + PATIENCE_SECONDS * OP_SECOND;

	while (op_now(CLOCK_MONOTONIC) < deadline) {
		OP_FREE char *status = op_read_value(path);

		if (!status || !strstr(status, " (opscoped) ") || strstr(status, " (opscoped) Z"))
			return NULL;
		usleep(1000);
	}
	return op_fail("the samples are sealed, but the daemon (pid %d) has not ended", (int)pid);
}
