/*
 * Samples on their way into a window's tables. The profiled programs leave those out of the cache, so samples go in
 * some dozens at a time, whose misses then overlap.
 */
#ifndef DAEMON_PENDING_H
#define DAEMON_PENDING_H

#include "daemon/track/jit.h"

enum { OPD_MAX_PENDING = 48 };

/* All zeroes is empty. */
struct opd_pending {
	struct opd_pending_sample {
		uint64_t count, weight;
		uint32_t context;
		uint32_t first, depth; /* of its frames, innermost first; no depth without a stack */
		uint32_t node;
	} samples[OPD_MAX_PENDING];
	size_t count;
	OP_VEC(struct odb_node) frames;
};

void opd_pending_add(struct opd_pending *pending, struct odb_window *window, const struct opd_sample *sample,
                     bool has_stack);
/* The window is whole only after this. */
void opd_pending_flush(struct opd_pending *pending, struct odb_window *window);

#endif
