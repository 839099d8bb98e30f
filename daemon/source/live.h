/*
 * The live source: every CPU's perf rings, merged into time order.
 *
 * Each CPU has one ring per event, which wakes us when it is half full, and one ring of tracking
 * records (forks, execs, mappings), which wakes us at once.
 */
#ifndef DAEMON_SOURCE_LIVE_H
#define DAEMON_SOURCE_LIVE_H

#include "daemon/config.h"
#include "daemon/source/perf_event.h"
#include "daemon/source/record.h"

#include <poll.h>

struct opd_live;

struct opd_poll_set {
	struct pollfd *items;
	size_t count, room;
};

/* Opens everything, with tracking on and sampling off. Adds the events and any notes to `manifest`. */
struct op_error *opd_live_create(const struct opd_config *config, struct odb_window *manifest, struct opd_live **live);
void opd_live_destroy(struct opd_live *live);
const struct opd_features *opd_live_features(const struct opd_live *live);

void opd_live_set_sampling(struct opd_live *live, bool on);
/* Appends the descriptors to wait on, and returns how many of them, at the end, are for tracking. */
size_t opd_live_descriptors(const struct opd_live *live, struct opd_poll_set *set);
/* Feeds `sink` all that has arrived, and tells whether that included tracking records. */
bool opd_live_drain(struct opd_live *live, const struct opd_sink *sink);
/* Feeds `sink` the losses that the kernel has counted but not yet found room to report. */
void opd_live_settle(struct opd_live *live, const struct opd_sink *sink);

#endif
