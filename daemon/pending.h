/*
 * Samples on their way into a window's tables. The profiled programs leave those out of the cache, so samples go in
 * many at a time, whose misses then overlap.
 */
#ifndef DAEMON_PENDING_H
#define DAEMON_PENDING_H

#include "daemon/track/jit.h"

enum { OPD_MAX_PENDING = 128 };

struct opd_node_sum {
	uint64_t count, weight;
	uint32_t context;
};

/* All zeroes is empty. */
struct opd_pending {
	struct opd_pending_sample {
		uint64_t count, weight;
		uint32_t context;
		uint32_t first, depth; /* of its frames, innermost first; no depth without a stack */
		uint32_t node;
	} samples[OPD_MAX_PENDING];
	size_t count;
	OP_VEC(struct odb_node) frames; /* without parents */
	/* By node: the samples that end there, of the first context to have any. The hot ones lie close together. */
	OP_VEC(struct opd_node_sum) sums;
};

void opd_pending_add(struct opd_pending *pending, struct odb_window *window, const struct opd_sample *sample,
                     bool has_stack);
/* Call it once for each window: only now do its stacks count in their images' databases too. */
void opd_pending_finish(struct opd_pending *pending, struct odb_window *window);
void opd_pending_deinit(struct opd_pending *pending);

#endif
