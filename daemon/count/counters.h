/* Events that are counted and not sampled: one counter for each event and CPU or thread. */
#ifndef DAEMON_COUNT_COUNTERS_H
#define DAEMON_COUNT_COUNTERS_H

#include "libop/event_spec.h"

enum opd_place_kind {
	OPD_ON_CPUS,
	OPD_ON_THREADS,
	OPD_ON_FAMILIES, /* threads, and all that they start from now on */
	OPD_ON_COMMAND,  /* the same, from its exec on */
};

/* As the kernel gives it. While events take turns at the PMU, `running` falls behind `enabled`. */
struct opd_reading {
	uint64_t value, enabled, running;
};

struct opd_event_counter {
	size_t event;
	uint64_t place;            /* a CPU or a thread */
	OP_VEC(int) fds;           /* a thread has one for each kind of core */
	struct opd_reading total;  /* since the start */
	struct opd_reading latest; /* between the last two reads */
};

struct opd_counters {
	enum opd_place_kind kind;
	bool user_only;                          /* the kernel allows no more */
	OP_VEC(struct opd_event_counter) opened; /* by place, and then by event */
};

#define OPD_COUNTERS OP_AUTO(opd_counters_deinit)

/* Cycles if the PMU counts them, else the timer, with a note. */
const char *opd_default_counted_event(struct op_strings *notes);
/* A thread that has ended meanwhile is left out. The notes say what is counted otherwise than asked. */
struct op_error *opd_counters_init(struct opd_counters *counters, enum opd_place_kind kind,
                                   const struct op_numbers *places, const struct op_event_specs *events,
                                   struct op_strings *notes);
/* Starts all but a command's, which its exec starts. */
void opd_counters_start(const struct opd_counters *counters);
struct op_error *opd_counters_read(struct opd_counters *counters);
void opd_counters_deinit(struct opd_counters *counters);

#endif
