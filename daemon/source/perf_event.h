/* Opening perf events: what this kernel can do, which event to use, and why an open failed. */
#ifndef DAEMON_SOURCE_PERF_EVENT_H
#define DAEMON_SOURCE_PERF_EVENT_H

#include "libdb/window.h"
#include "libop/event_spec.h"

#include <linux/perf_event.h>

enum opd_feature {
	OPD_HAS_DUMMY,      /* Linux 3.12 */
	OPD_HAS_MMAP2,      /* 3.16: inodes in mapping records, and exec told from rename */
	OPD_HAS_CLOCK,      /* 4.1: records carry CLOCK_MONOTONIC */
	OPD_HAS_KSYMBOL,    /* 5.1: BPF programs are announced */
	OPD_HAS_CGROUP,     /* 5.7: samples have their cgroup, unless perf_event is a v1 controller */
	OPD_HAS_LOST_COUNT, /* 6.0: lost samples can be read at any time */
	OPD_FEATURES
};

struct opd_features {
	bool has_events; /* at all */
	bool user_only;  /* we may not sample the kernel */
	bool has[OPD_FEATURES];
};

/* Returns a descriptor, or -1 with errno set. */
int opd_perf_open(struct perf_event_attr *attr, int pid, int cpu);
/* Says why sampling `what` failed with `errnum`, and what to do. */
struct op_error *opd_perf_explain(int errnum, const char *what);
/* Fails if this process cannot open an event on `cpu` at all: for all tasks, or only for its own. */
struct op_error *opd_perf_probe(bool own_tasks, int cpu, struct opd_features *features);

/* Disabled events: one that samples, and one that reports forks, execs, exits and mappings. */
struct perf_event_attr opd_sampling_attr(const struct op_event_spec *spec, uint64_t frequency,
                                         const struct opd_features *features);
struct perf_event_attr opd_tracking_attr(const struct opd_features *features);
/* Where cores differ, a portable event must name the PMU of its CPU. */
struct perf_event_attr opd_attr_for_cpu(struct perf_event_attr attr, unsigned cpu);
/* An event that is worked out from others, and so has no rate. Its weight is in nanoseconds. */
struct odb_event opd_timed_event(const char *name, const char *description);
bool opd_is_timed_event(const struct odb_event *event);
bool opd_is_timer(const struct op_event_spec *spec);
/* Fills in how reports describe an event. The texts are borrowed from the table. */
void opd_describe_event(const struct op_event_spec *spec, uint64_t frequency, struct odb_event *event);

/* Fails if the event is the CPU's, and its PMU never interrupts. For any other, the PMU is not touched. */
struct op_error *opd_perf_try_event(const struct op_event_spec *spec);
/* Cycles if the PMU can sample them, else the timer; *why then says what stood in the way. */
struct op_error *opd_perf_default_event(struct op_event_catalog *catalog, struct op_event_spec *spec, char **why);

/* The events that are measured, not sampled. */
#define OPD_CALLS "calls"
#define OPD_LOCK_WAIT "lock-wait"
#define OPD_OFF_CPU "off-cpu"

#endif
