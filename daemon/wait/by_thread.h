/* A table of what is remembered about each thread. An entry begins with an opd_identity, and is otherwise zeroes when
 * it is made. */
#ifndef DAEMON_WAIT_BY_THREAD_H
#define DAEMON_WAIT_BY_THREAD_H

#include "daemon/counter.h"

/* Who a thread was at its last record: enough to count for it later, in another batch. */
struct opd_identity {
	uint32_t tid, pid, cpu;
	uint64_t cgroup;
};

struct opd_by_thread {
	struct htab *table;
	size_t size;
};

void opd_by_thread_init(struct opd_by_thread *threads, size_t size, void (*destroy)(void *entry));
void opd_by_thread_deinit(struct opd_by_thread *threads);
/* NULL if there is none. */
void *opd_by_thread_find(const struct opd_by_thread *threads, uint32_t tid);
/* Made if it is new, and brought up to date with the sample. */
void *opd_by_thread_enter(struct opd_by_thread *threads, const struct opd_record *sample);
void opd_by_thread_remove(struct opd_by_thread *threads, uint32_t tid);
/* Removes the entries for which `visit` returns false. */
void opd_by_thread_visit(struct opd_by_thread *threads, bool (*visit)(void *self, void *entry), void *self);

/* The thread, with its context set for `event`; NULL if it has gone or is not selected. */
struct opd_thread *opd_identity_thread(struct opd_counter *counter, const struct opd_identity *who, uint32_t event,
                                       uint64_t time);

/* Rounded, and never none. */
static inline uint64_t opd_microseconds(uint64_t nanoseconds)
{
	return OP_MAX((nanoseconds + 500) / 1000, 1);
}

#endif
