/* The worker process: it opens the events, gives up its privileges, and samples until it is told to stop. */
#ifndef DAEMON_COLLECTOR_H
#define DAEMON_COLLECTOR_H

#include "daemon/config.h"

struct opd_collector;

/* Returns with sampling on. `broker` is the socket to the broker, and `signals` a signalfd; all is borrowed. */
struct op_error *opd_collector_create(const struct opd_config *config, struct odb_store *store, int broker, int signals,
                                      struct opd_collector **collector);
void opd_collector_destroy(struct opd_collector *collector);
const struct odb_window *opd_collector_manifest(const struct opd_collector *collector);
/* Returns after a stop request, a signal or the broker's end, once the samples are sealed. */
struct op_error *opd_collector_run(struct opd_collector *collector);

#endif
