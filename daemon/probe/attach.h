/*
 * Plants the probes, as events of the kernel's uprobe PMU. They go when their descriptors do, so even kill -9 leaves
 * none.
 *
 * Each is an event of a CPU and not of a task, so that a thread or child is caught from its first call: an event that
 * tasks inherit makes their fork fail. The price is that every process that maps the file hits the breakpoints.
 */
#ifndef DAEMON_PROBE_ATTACH_H
#define DAEMON_PROBE_ATTACH_H

#include "daemon/probe/probes.h"
#include "daemon/source/channels.h"

/* Adds a channel for each CPU, and to `manifest` the events and the cost of a hit. */
struct op_error *opd_probes_attach(struct opd_probes *probes, struct opd_channels *channels,
                                   struct odb_window *manifest);
/*
 * Deinitializes the channels. The kernel takes tens of milliseconds to close each probe of each CPU, one after the
 * other, so that is left to a child which does nothing else.
 */
void opd_probes_detach(struct opd_channels *channels);

#endif
