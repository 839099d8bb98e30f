/* What the worker gives up before it reads anything that another user wrote. */
#ifndef DAEMON_PRIVILEGE_SANDBOX_H
#define DAEMON_PRIVILEGE_SANDBOX_H

#include "libop/error.h"

/*
 * Drops every capability for good and, where the kernel has Landlock, all file access except to `store`
 * and reading /proc. Call it while the process has one thread.
 */
struct op_error *opd_sandbox_enter(int store);
/* Only the first of the two. */
struct op_error *opd_drop_privileges(void);

#endif
