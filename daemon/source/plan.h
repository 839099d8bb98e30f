/* How much memory the rings get, and how much of a stack each sample carries. */
#ifndef DAEMON_SOURCE_PLAN_H
#define DAEMON_SOURCE_PLAN_H

#include "daemon/config.h"
#include "libop/arch.h"

#include <linux/perf_event.h>

/* A record's size has 16 bits, and the kernel's chain must fit beside the stack. */
enum { OPD_USUAL_STACK = 60 << 10 };

struct opd_plan {
	enum opd_callgraph callgraph; /* never OPD_AUTO_STACKS */
	const struct op_arch *arch;
	bool wants_link; /* beside a chain of frame pointers */
	size_t stack_bytes;
	size_t frequent_stack_bytes; /* for probes and context switches, which come far more often */
	size_t sample_ring, tracking_ring, ordered_ring;
};

/* Where the automatic call graph has to step down, it adds a note to `manifest`. */
struct op_error *opd_plan_init(struct opd_plan *plan, const struct opd_config *config, size_t cpus,
                               struct odb_window *manifest);
/* Sets the fact "callgraph". */
void opd_plan_describe(const struct opd_plan *plan, struct odb_window *manifest);
/* Asks for the stacks. */
void opd_plan_apply(const struct opd_plan *plan, struct perf_event_attr *attr);
/* Why samples cannot carry user registers and stacks here, if they cannot. */
struct op_error *opd_probe_user_stacks(const struct op_arch *arch);

#endif
