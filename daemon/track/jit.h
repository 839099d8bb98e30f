/*
 * Names for one process's generated code.
 *
 * A JIT may write a name long after the code ran, and may reuse an address. So samples in anonymous
 * memory wait here until the log vouches for a name at their time, or until they must be counted without.
 */
#ifndef DAEMON_TRACK_JIT_H
#define DAEMON_TRACK_JIT_H

#include "daemon/track/code_log.h"
#include "daemon/track/host.h"
#include "daemon/track/space.h"

struct opd_jit_sample {
	uint64_t time, address, weight;
	uint32_t database, context; /* in the recorder's batch */
};

struct opd_jit {
	uint32_t pid, tid; /* the thread that was sampled last */
	bool ended;        /* the process is gone; whoever made this frees it */
	OP_VEC(struct opd_jit_sample) waiting;
	size_t tried; /* so many of them have been looked up since the last name came */

	struct opd_code_log log;
	struct opd_space names;
	uint64_t known_until; /* the time of the last record of a jitdump */
	struct opd_credentials owner;
	bool owner_known;
	uint64_t next_search; /* CLOCK_MONOTONIC */
};

/* `name` is NULL for a sample that gets none. */
struct opd_jit_sink {
	void (*count)(void *self, const struct opd_jit_sample *sample, const char *name, uint64_t start);
	void *self;
};

struct opd_jit *opd_jit_create(uint32_t pid);
void opd_jit_destroy(struct opd_jit *jit);
bool opd_is_jitdump(const char *path);
/* Takes over `fd`. A jitdump is preferred to a perf map, since it has times. */
void opd_jit_use_dump(struct opd_jit *jit, int fd);
/* Reads what is new in the log, and hands over the samples that it names; with `all`, the others too. */
void opd_jit_settle(struct opd_jit *jit, struct opd_host *host, bool all, const struct opd_jit_sink *sink);

#endif
