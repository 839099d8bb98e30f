/* Starting the daemon in the background, and seeing it go. */
#ifndef DAEMON_LAUNCH_H
#define DAEMON_LAUNCH_H

#include "daemon/config.h"

struct opd_launch {
	enum opd_scope scope;
	bool for_operf;      /* the daemon then ends with its caller */
	bool appends;        /* and does not make the current session the previous one */
	const char *program; /* the command's */
	pid_t daemon;        /* set by the launch */
};

/* Finds the mistakes that can be found without starting the daemon. `store` may be NULL. */
struct op_error *opd_launch_check(const struct opd_launch *launch, const struct opd_options *options,
                                  const struct opd_settings *typed, const struct odb_store *store,
                                  struct opd_config *config);
/* Returns once the daemon samples, with its `config` and what it had to say. `store` may be NULL. */
struct op_error *opd_launch(struct opd_launch *launch, const struct opd_options *options,
                            const struct opd_settings *typed, const struct odb_store *store, struct opd_config *config,
                            struct op_strings *notes);
/* Waits until a daemon that has answered a stop request has gone. */
struct op_error *opd_await_end(pid_t pid);

#endif
