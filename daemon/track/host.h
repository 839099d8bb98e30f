/* All that tracking asks of the machine being profiled. The broker answers for a live one, a test for a replay. */
#ifndef DAEMON_TRACK_HOST_H
#define DAEMON_TRACK_HOST_H

#include "daemon/source/record.h"

#include <time.h>

enum opd_host_text {
	OPD_PROCESSES, /* one PID a line */
	OPD_THREADS,   /* one TID a line */
	OPD_MAPS,
	OPD_COMM,
	OPD_STATUS,
	OPD_STAT,
	OPD_CGROUP,
	OPD_COMMAND_LINE,
	OPD_EXECUTABLE, /* its path */
	OPD_KALLSYMS,
	OPD_MODULES,
	OPD_KERNEL_NOTES,
	OPD_BPF_SIZES, /* "START SIZE" in hex, one function a line */
};

enum { OPD_MAX_COMPARED = 4096 };

struct opd_credentials {
	uint32_t user;
	uint32_t own_pid; /* as the process sees it, in its PID namespace */
	uint64_t started; /* UTC */
};

struct opd_opened {
	int fd;
	bool at_path; /* the path, as our own mount namespace sees it, leads to this file */
	bool literal; /* the path leads to it for the process: a " (deleted)" is part of the name */
};

struct opd_host {
	/* A stream, or NULL. Close it before asking anything else. */
	FILE *(*read)(struct opd_host *host, enum opd_host_text what, uint32_t tid);
	/* The very file that a task has or had mapped, and never another at its path. */
	struct op_error *(*open_mapped)(struct opd_host *host, uint32_t tid, const struct opd_map *map,
	                                struct opd_opened *opened);
	/* A copy of a task's vdso. */
	struct op_error *(*open_vdso)(struct opd_host *host, uint32_t tid, const struct opd_map *map, int *fd);
	/* A handle on /tmp as the task sees it, which outlasts the task and its container; and a perf map there. Or -1.
	 */
	int (*open_tmp)(struct opd_host *host, uint32_t tid);
	int (*open_perf_map)(struct opd_host *host, int tmp, uint32_t own_pid);
	/* Whether the task's memory at part->vma equals the mapped file at part->offset. No byte of it is shown. */
	bool (*has_copy)(struct opd_host *host, uint32_t tid, const struct opd_map *map, const struct op_segment *part);
	bool (*is_alive)(struct opd_host *host, uint32_t tid);
	/* Whether record times are this machine's CLOCK_MONOTONIC. */
	bool shares_clock;

	/* The rest is for a recording. Its records tell all there is to know of its tasks. */
	bool is_recording, lacks_kernel_samples;
	uint64_t (*read_clock)(const struct opd_host *host, clockid_t clock);
	const char *without_kallsyms; /* why, if there is none */
};

/* The whole text, or NULL. */
char *opd_host_text(struct opd_host *host, enum opd_host_text what, uint32_t tid, size_t *size);
/* False once it is on its way out. */
bool opd_host_is_running(struct opd_host *host, uint32_t tid);
/* The time on the machine being profiled. */
uint64_t opd_host_clock(const struct opd_host *host, clockid_t clock);
/* The time now as records give it, or 0 if that is unknown. */
uint64_t opd_host_now(const struct opd_host *host);
/* A file's time as records give it, or 0 if that is unknown. */
uint64_t opd_host_time_of(const struct opd_host *host, struct timespec utc);

#endif
