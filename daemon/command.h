/* A command that is started and held before its exec, so that events can be set on it. It inherits only what we did. */
#ifndef DAEMON_COMMAND_H
#define DAEMON_COMMAND_H

#include "libop/tool.h"

#include <sys/types.h>

enum { OPD_CANNOT_RUN = 126, OPD_NOT_FOUND = 127, OPD_BY_SIGNAL = 128 };

struct opd_command {
	pid_t pid; /* 0 if there is none */
	int gate;
	char *program; /* its absolute path */
};

/* Runs the tool's arguments. If there is no such program, it sets the tool's status as a shell does. */
struct op_error *opd_command_init(struct opd_command *command, struct op_tool *tool);
void opd_command_release(struct opd_command *command);
/* A command that was not released ends without having run. */
void opd_command_deinit(struct opd_command *command);

/* Blocks SIGINT, SIGTERM, SIGHUP and SIGCHLD, for opd_await_targets. Call it after opd_command_init. */
void opd_hold_signals(void);

struct opd_targets {
	struct opd_command *command;
	const struct op_numbers *pids; /* without a command; none: only a signal ends the wait */
	pid_t helper;                  /* a child whose end also ends the wait, or 0; it is not reaped */
};

/* Waits until all have ended or a signal asks us to, and returns true; or false, after `nanoseconds`. */
bool opd_await_targets(const struct opd_targets *targets, uint64_t nanoseconds);
/* The command's status as a shell gives it. One that outlasts its signal is left running, with a note. */
int opd_command_status(struct opd_command *command, struct op_strings *notes);

#endif
