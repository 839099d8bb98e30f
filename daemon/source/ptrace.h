/*
 * The ptrace source, for kernels without perf events or without user stacks in their samples.
 *
 * The tracer (tracer.h) is a process of its own. It keeps its privileges, and since it does nothing slow, a
 * traced thread never waits for the unwinder or the disk. This is the end that receives its records.
 */
#ifndef DAEMON_SOURCE_PTRACE_H
#define DAEMON_SOURCE_PTRACE_H

#include "daemon/source/source.h"

/* Call it while the process has one thread. */
struct op_error *opd_ptrace_create(const struct opd_config *config, struct odb_window *manifest,
                                   struct opd_source **source);

#endif
