/*
 * The live source: every CPU's perf rings, merged into time order.
 *
 * Each CPU has one ring per event, which wakes us when it is half full, and one ring of tracking
 * records (forks, execs, mappings), which wakes us at once.
 */
#ifndef DAEMON_SOURCE_LIVE_H
#define DAEMON_SOURCE_LIVE_H

#include "daemon/source/source.h"

struct op_error *opd_live_create(const struct opd_config *config, struct opd_broker_client *broker,
                                 struct odb_window *manifest, struct opd_source **source);

#endif
