/* The threads that the tracer follows: what it reads of them in /proc, and the records that this makes. */
#ifndef DAEMON_SOURCE_TRACEE_H
#define DAEMON_SOURCE_TRACEE_H

#include "daemon/source/tracer.h"
#include "daemon/track/procfs.h"

struct opd_cpu_times {
	uint64_t ran, waited; /* on a CPU and for one; a wait counts once it is over */
};

struct opd_tracee {
	uint32_t pid, tid, cpu;
	char comm[16];
	bool is_interrupted;
	struct opd_cpu_times at_stop, at_tick; /* its last stop, and the tick that interrupted it */
	uint64_t displaced_at;                 /* when that tick was due, if the tracer ran on its CPU */
	uint64_t runnable;                     /* the time of the ticks since its last stop that found it so */
	double credit;                         /* the samples that it is owed */
	uint64_t code_hash; /* of its process's mappings as last reported; the same in all of its threads */
};

struct opd_tracees {
	struct opd_tracee *items;
	size_t count, room;
	const struct opd_tracer_plan *plan;
	struct op_buffer queue; /* of messages */
};

/* The pointers last until one is added or removed. */
struct opd_tracee *opd_tracee_find(const struct opd_tracees *tracees, uint32_t tid);
struct opd_tracee *opd_tracee_add(struct opd_tracees *tracees, uint32_t tid, bool is_new);
void opd_tracee_remove(struct opd_tracees *tracees, uint32_t tid);

/* Or waiting for a CPU, as it must be where the tracer has taken the only one. */
bool opd_tracee_is_running(struct opd_tracees *tracees, struct opd_tracee *tracee);
/* Just before a tick interrupts it. */
void opd_tracee_note_tick(struct opd_tracee *tracee, uint64_t due);
/* These two need it stopped. */
void opd_tracee_report_exec(struct opd_tracees *tracees, struct opd_tracee *tracee);
void opd_tracee_sample(struct opd_tracees *tracees, struct opd_tracee *tracee, uint64_t interval);
/* `cause` is a literal. */
void opd_tracees_tally(struct opd_tracees *tracees, enum odb_tally_kind kind, const char *cause);

#endif
