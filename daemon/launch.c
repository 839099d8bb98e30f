#include "daemon/launch.h"

#include "daemon/keeper.h"
#include "daemon/source/source.h"
#include "libop/control.h"
#include "libop/file.h"
#include "libop/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { READY_FD = 3, PATIENCE_SECONDS = 60 };

/* Where the kernel shares the CPUs out by session, a process's own priority counts only within its session. */
static void set_session_priority(pid_t leader, int nice)
{
	OP_FREE char *path = op_format("/proc/%d/autogroup", (int)leader);
	OP_CLOSE int fd = geteuid() || getpriority(PRIO_PROCESS, 0) ? -1 : open(path, O_WRONLY | O_CLOEXEC);

	if (fd >= 0)
		dprintf(fd, "%d", nice);
}

/* The daemon must hold nothing of its caller's: an inherited pipe would keep a script waiting. */
static __attribute__((noreturn)) void become_daemon(char *const *argv, int ready, bool ends_with_caller)
{
	int answer = fcntl(ready, F_DUPFD, READY_FD + 1), null = open("/dev/null", O_RDWR);

	if (setsid() > 0)
		set_session_priority(getpid(), OPD_URGENCY);
	if (ends_with_caller)
		prctl(PR_SET_PDEATHSIG, (unsigned long)SIGTERM, 0UL, 0UL, 0UL);
	for (int fd = 0; fd < READY_FD; fd++)
		dup2(null, fd);
	dup2(answer, READY_FD);
	closefrom(READY_FD + 1);
	execv(argv[0], argv);
	op_failed(op_control_answer(READY_FD, op_error_hint(op_fail_errno(errno, "cannot run %s", argv[0]),
	                                                    "Install opscoped beside this program.")));
	_exit(1);
}

static struct op_error *start_daemon(struct opd_launch *launch, const struct op_strings *options,
                                     struct op_buffer *greeting)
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
		become_daemon(argv.items, ends[1], launch->for_operf);
	close(ends[1]);
	launch->daemon = child;

	OP_CLOSE int ready = ends[0];
	struct op_error *error = op_control_receive(ready, greeting);

	set_session_priority(child, 0);
	if (error)
		waitpid(child, NULL, 0);
	return error;
}

struct op_error *opd_launch_check(const struct opd_launch *launch, const struct opd_options *options,
                                  const struct opd_settings *typed, const struct odb_store *store,
                                  struct opd_config *config)
{
	OPD_SETTINGS_AUTO struct opd_settings settings = { 0 };

	OP_TRY(opd_settings_gather(options, typed, store, launch->for_operf, &settings));
	OP_TRY(opd_config_init(config, &settings));
	config->scope = launch->scope;
	OP_TRY(opd_config_check_machine(config));
	return opd_source_choose(config);
}

struct op_error *opd_launch(struct opd_launch *launch, const struct opd_options *options,
                            const struct opd_settings *typed, const struct odb_store *store, struct opd_config *config,
                            struct op_strings *notes)
{
	OP_STRINGS struct op_strings words = { 0 };
	OP_BUFFER struct op_buffer greeting = { 0 };

	/* The daemon checks all this again; here a mistake gets its own status, and leaves no directory. */
	OP_TRY(opd_launch_check(launch, options, typed, store, config));

	op_strings_take(&words, op_format("--session-dir=%s", opd_options_session_dir(options)));
	if (options->config)
		op_strings_take(&words, op_format("--config=%s", op_option_last(options->config)));
	if (launch->for_operf)
		op_strings_take(&words, op_format("--operf-scope=%d", (int)launch->scope));
	if (launch->program)
		op_strings_take(&words, op_format("--operf-program=%s", launch->program));
	if (launch->for_operf && !launch->appends)
		op_strings_add(&words, "--rotate");
	opd_settings_list(typed, "--", &words);
	OP_EACH(word, &words)
		if (opd_is_flag_option(*word))
			*strchr(*word, '=') = 0;
	OP_TRY(start_daemon(launch, &words, &greeting));
	for (char *rest = op_buffer_text(&greeting), *line; (line = strtok_r(rest, "\n", &rest));)
		op_note(notes, "%s", line);
	OP_EACH(image, &config->images)
		if (**image == '/' && !strpbrk(*image, "*?[") && access(*image, F_OK))
			op_note(notes,
			        "warning: --image: there is no %s here; it can match only later, or in a container",
			        *image);
	return NULL;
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
