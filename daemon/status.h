/* The text that opctl --start and --status print about a running daemon. */
#ifndef DAEMON_STATUS_H
#define DAEMON_STATUS_H

#include "libdb/retention.h"

/* One line for each event in use, and for each warning. */
void opd_print_start(FILE *out, const struct odb_window *manifest);
void opd_print_usage(FILE *out, const struct odb_usage *usage);
/* `totals` has the run's events and tallies; `trouble` is why sealing fails, or NULL. */
void opd_print_status(FILE *out, const struct odb_window *totals, const struct odb_store *store,
                      const struct odb_policy *policy, const char *trouble);

#endif
