/* Processes and threads: who runs what, kept up from /proc and from the tracking records. */
#ifndef DAEMON_TRACK_TASKS_H
#define DAEMON_TRACK_TASKS_H

#include "daemon/track/cgroups.h"
#include "daemon/track/files.h"
#include "daemon/track/jit.h"

/* One program in one process: an exec, or a reused PID, starts another. */
struct opd_process {
	uint32_t pid; /* first, as the key */
	unsigned threads;
	struct opd_space space;
	struct opd_backing *executable; /* NULL for a kernel thread, or if it is unknown */
	struct opd_jit *jit;            /* NULL until it is known to generate code */
	struct opd_membership cgroup;
	bool in_kernel;                           /* a kernel thread */
	bool awaits_executable;                   /* the next file that it maps is its new program */
	bool selected;                            /* by --pid */
	bool runtime_known, omits_frame_pointers; /* the unwinder's: of its generated code */
	uint64_t noted_in;                        /* the last round in which the unwinder met that code */
	size_t pruned_to;                         /* mappings, when those that have gone were last dropped */
	uint64_t read_at;                         /* when it was read from /proc: earlier records are old news */
	uint64_t gaps;                            /* tasks->gaps when it was last known to be right */
};

struct opd_thread {
	uint32_t tid; /* first, as the key */
	struct opd_process *process;
	char comm[16];
	bool comm_known;
	uint64_t tried_at;   /* tasks->gaps plus one, when the process could not be read through this thread */
	size_t last_mapping; /* where to look first; it may be anything */
	uint64_t ended_in;   /* the sweep before which it exited; 0 while it lives */

	/* The recorder's: the context of its last sample. A change of name or program clears `batch`. */
	struct {
		uint64_t batch;
		const struct opd_backing *executable;
		const char *cgroup;
		uint32_t event, cpu, index;
		bool selected, in_cgroup;
	} context;
};

struct opd_tasks {
	struct opd_files *files;
	struct htab *processes, *threads;
	struct opd_thread *recent;
	uint64_t gaps, sweeps;
	OP_VEC(struct opd_jit *) jits; /* they outlast their processes until their samples are counted */
};

/* A table of entries that begin with a 32-bit ID. */
struct htab *opd_id_table_create(void (*destroy)(void *entry));

void opd_tasks_init(struct opd_tasks *tasks, struct opd_files *files);
void opd_tasks_deinit(struct opd_tasks *tasks);

/* Learns of everything that runs now, or `only` of some. Call it after tracking is on, and before sampling is. */
void opd_tasks_scan(struct opd_tasks *tasks, const struct op_numbers *only);
/* Selects the process that `id` is, or is a thread of, and so all that it forks from now on. */
void opd_tasks_select(struct opd_tasks *tasks, uint32_t id);
void opd_tasks_apply(struct opd_tasks *tasks, const struct opd_record *record);
/* NULL unless it is known already. */
struct opd_thread *opd_tasks_find(const struct opd_tasks *tasks, uint32_t tid);
/* Never NULL. The pointer lasts until the next record or sweep. */
struct opd_thread *opd_tasks_thread(struct opd_tasks *tasks, uint32_t pid, uint32_t tid);
const char *opd_thread_comm(struct opd_tasks *tasks, struct opd_thread *thread);
/* The mapping that held an address at `time`, or NULL. The pointer lasts until the next call. */
struct opd_mapping *opd_thread_mapping(struct opd_files *files, struct opd_thread *thread, uint64_t address,
                                       uint64_t time);
/* NULL if too many processes have one already: each may hold two descriptors. */
struct opd_jit *opd_process_jit(struct opd_tasks *tasks, struct opd_process *process);
/* Settles every JIT's samples as far as can be, or with `all` for good. */
void opd_tasks_settle_jits(struct opd_tasks *tasks, bool all, const struct opd_jit_sink *sink);
/* Forgets threads that ended before the last sweep; they are sampled a little beyond their exit record. */
void opd_tasks_sweep(struct opd_tasks *tasks, bool ask_host);
/* Appends a reference to each image that a process is bound to. */
void opd_tasks_images(const struct opd_tasks *tasks, struct opd_images *images);

#endif
