/*
 * One thread's calls of probed functions that are under way.
 *
 * A return belongs to the entry that had its stack pointer. So a call that is left by longjmp or an exception, or whose
 * return was missed, is given up when the stack is seen to be shallower: it counts, has no time, and spoils no other.
 */
#ifndef DAEMON_WAIT_CALLS_H
#define DAEMON_WAIT_CALLS_H

#include "daemon/probe/probes.h"
#include "daemon/wait/by_thread.h"

struct opd_call {
	const struct opd_function *function;
	uint64_t sp, return_address;
	uint64_t began, may_have_ended;

	/* For the call's timing. */
	struct opd_image *image;   /* a reference; NULL if its calls are not counted */
	uint64_t in_callees;       /* probed ones */
	uint64_t in_itself;        /* of the recursive calls that have returned */
	uint32_t caller;           /* the index plus one of the nearest counted call below, or 0 */
	uint32_t outer, outermost; /* likewise, of the same function */
	uint32_t node;
	uint64_t batch; /* that the node is of */

	struct opd_attempt *attempt; /* for a lock; the caller's to free */
};

struct opd_calls {
	struct opd_call *items;
	size_t count, room;
};

/* Where one thread's figures go. */
struct opd_timer {
	struct opd_counter *counter;
	const struct opd_probes *probes;
	const struct opd_identity *who;
	uint64_t now;
};

/* Counts the call that has just been pushed, of code in `image`. */
void opd_calls_count(const struct opd_timer *timer, struct opd_calls *calls, struct opd_image *image);
/* Pops the innermost call. `ended` is when it returned, or 0 if it is given up. */
void opd_calls_pop(const struct opd_timer *timer, struct opd_calls *calls, uint64_t ended);

#endif
