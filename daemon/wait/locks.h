/*
 * Waits and holds of locks, each kept by its own thread.
 *
 * An attempt is contended if another thread held the lock against it when it began, or took or released it before it
 * ended. A recursive mutex is held from its first lock to its last unlock.
 */
#ifndef DAEMON_WAIT_LOCKS_H
#define DAEMON_WAIT_LOCKS_H

#include "daemon/wait/calls.h"

/* The locks that are held or waited for now. */
struct opd_locks {
	struct htab *table;
};

struct opd_holds {
	struct opd_attempt **items; /* in the order in which they were taken */
	size_t count, room;
};

void opd_locks_init(struct opd_locks *locks);
void opd_locks_deinit(struct opd_locks *locks);

/*
 * At a lock function's entry, with the counter's frames those of the call's stack, if there are any. Returns what its
 * return must be told, or NULL.
 */
struct opd_attempt *opd_locks_enter(struct opd_locks *locks, const struct opd_timer *timer, struct opd_holds *holds,
                                    const struct opd_call *call, const uint64_t *arguments);
/* Counts the wait until now of one that is about to be given up. */
void opd_locks_cut_short(const struct opd_timer *timer, struct opd_attempt *attempt);
/* Takes over the attempt. `ended` is 0 if it is given up. */
void opd_locks_leave(struct opd_locks *locks, const struct opd_timer *timer, struct opd_holds *holds,
                     struct opd_attempt *attempt, uint64_t ended, int result);
/* Forgets them without a trace. */
void opd_locks_abandon(struct opd_locks *locks, struct opd_holds *holds);

#endif
