/*
 * Names for one process's generated code.
 *
 * A JIT may write a name long after the code ran, and may reuse an address. So samples with frames in
 * anonymous memory wait here until the log vouches for a name at their time. Those that must be counted
 * before then get a ticket, which a late name in a later window redeems.
 */
#ifndef DAEMON_TRACK_JIT_H
#define DAEMON_TRACK_JIT_H

#include "daemon/track/code_log.h"
#include "daemon/track/host.h"
#include "daemon/track/space.h"

/* Indices are those of the recorder's batch. */
struct opd_frame {
	uint64_t offset;
	uint64_t symbol_start;
	uint32_t database;
	uint32_t symbol; /* a text plus one, or 0 */
	bool awaits_name;
};

struct opd_sample {
	uint64_t time, count, weight;
	uint32_t context;
	uint32_t depth;
	struct opd_frame *frames; /* innermost first */
};

/* An address whose samples were counted under a ticket. */
struct opd_ticket {
	uint64_t number, address;
	uint64_t first, last; /* the samples' times */
};

struct opd_jit {
	uint32_t pid, tid;                 /* the thread that was sampled last */
	bool ended;                        /* the process is gone; whoever made this frees it */
	OP_VEC(struct opd_sample) waiting; /* with their own frames */
	size_t waiting_frames;
	size_t tried; /* so many of them have been looked up since the last name came */
	OP_VEC(struct opd_ticket) tickets;

	struct opd_code_log log;
	struct opd_space names;
	size_t name_bytes;    /* at least those of `names` */
	uint64_t known_until; /* the time of the last record of a jitdump */
	bool is_behind;       /* the log has more than there was time to read */
	struct opd_credentials owner;
	int tmp;              /* the process's /tmp; -1 until that and `owner` are known */
	uint64_t next_search; /* CLOCK_MONOTONIC */
};

/* Where settled samples go: into `window`, by way of `count`. */
struct opd_jit_sink {
	struct odb_window *window;
	void (*count)(void *self, const struct opd_sample *sample);
	void *self;
};

struct opd_jit *opd_jit_create(uint32_t pid);
void opd_jit_destroy(struct opd_jit *jit);
bool opd_is_jitdump(const char *path);
/* Takes over `fd`. A jitdump is preferred to a perf map, since it has times. */
void opd_jit_use_dump(struct opd_jit *jit, int fd);
/* Copies the sample. */
void opd_jit_hold(struct opd_jit *jit, uint32_t tid, const struct opd_sample *sample);
/* Reads what is new in the log, and hands over the samples that it names; with `all`, the others too. */
void opd_jit_settle(struct opd_jit *jit, struct opd_host *host, bool all, const struct opd_jit_sink *sink);

#endif
