/*
 * Plants the probes, as events of the kernel's uprobe PMU. They go when their descriptors do, so even kill -9 leaves
 * none.
 *
 * Each is an event of a CPU and not of a task, so that a thread or child is caught from its first call: an event that
 * tasks inherit makes their fork fail. The price is that every process that maps the file hits the breakpoints.
 *
 * At a hit the kernel gives the events a turn each, the newest first, and the one of the thread's CPU records it. A
 * thread that moves meanwhile may meet two such events, or none. So each CPU has a spare one too, and those come after
 * all the others: one of the two rounds sees the thread stay. Only a hit's first record counts.
 */
#ifndef DAEMON_PROBE_ATTACH_H
#define DAEMON_PROBE_ATTACH_H

#include "daemon/probe/probes.h"
#include "daemon/source/channels.h"

/* Adds a channel for each CPU, and to `manifest` the events and the cost of a hit. */
struct op_error *opd_probes_attach(struct opd_probes *probes, struct opd_channels *channels,
                                   struct odb_window *manifest);
/*
 * Deinitializes the channels. The kernel takes about a tenth of a second to remove each probe, one after the
 * other, so that is left to a child which does nothing else.
 */
void opd_probes_detach(struct opd_channels *channels);

#endif
