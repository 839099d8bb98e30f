/*
 * Most samples repeat the thread and one of the few mappings of those just before. A shortcut remembers
 * what the counter made of those, for as long as only that thread's samples arrive.
 */
#ifndef DAEMON_SHORTCUT_H
#define DAEMON_SHORTCUT_H

#include "daemon/counter.h"

/* With a count of 0 it knows nothing. Set that at any other record, at each tick, and for each batch. */
struct opd_shortcut {
	struct opd_thread *thread;
	uint64_t since, cgroup;
	uint32_t pid, tid, event, cpu, context;
	size_t count;
	struct opd_shortcut_span {
		uint64_t start, size, offset;
		uint32_t database;
	} spans[8];
};

/* Does what opd_count_sample does. */
void opd_shortcut_count(struct opd_shortcut *shortcut, struct opd_counter *counter, const struct opd_record *record);

#endif
