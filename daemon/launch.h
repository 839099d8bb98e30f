/* Starting the daemon in the background, and seeing it go. */
#ifndef DAEMON_LAUNCH_H
#define DAEMON_LAUNCH_H

#include "libop/bytes.h"
#include "libop/error.h"

#include <sys/types.h>

/* Runs the opscoped beside this program, and returns once it samples, with what it has to say. */
struct op_error *opd_launch(const struct op_strings *options, struct op_buffer *greeting);
/* Waits until the daemon with that PID has ended. It sends no signal. */
struct op_error *opd_await_end(pid_t pid);

#endif
