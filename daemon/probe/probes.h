/*
 * Where probes go, and what a hit there means.
 *
 * A function's end is seen by probes on its return instructions. The kernel's return probe replaces the return
 * address, which ends a program that throws an exception past it; it serves only for a function that ends by
 * jumping to where we cannot follow, in a file that has no exceptions.
 */
#ifndef DAEMON_PROBE_PROBES_H
#define DAEMON_PROBE_PROBES_H

#include "daemon/config.h"
#include "daemon/track/host.h"

enum { OPD_MAX_PROBED = 256 };

enum opd_lock_action { OPD_NO_LOCK, OPD_LOCK, OPD_TRY_LOCK, OPD_UNLOCK, OPD_CONDITION_WAIT };

/* These two go through a pipe as they are. */
struct opd_function {
	uint64_t offset; /* that its calls are counted at: for an ifunc, the resolver's */
	uint32_t name;   /* a text; 0 unless its calls are counted */
	uint8_t lock_action, lock_kind;
	bool is_shared;      /* a reader's lock */
	bool has_return;     /* we will see it */
	bool loops_to_entry; /* so not every hit there is a call */
	bool is_hijacked;    /* by the kernel's return probe */
};

enum opd_leaving { OPD_STAYS, OPD_MAY_LEAVE, OPD_LEAVES, OPD_HAS_LEFT /* the kernel's return probe */ };

struct opd_site {
	uint64_t offset, semaphore; /* in the file; the second is an SDT probe's, or 0 */
	uint32_t file;
	uint32_t enters; /* a function plus one, or 0 */
	uint8_t leaving;
};

struct opd_probed_file {
	uint64_t device, inode;
	uint32_t path, name; /* texts: where we open it, and what its users call it */
};

struct opd_probes {
	OP_VEC(struct opd_probed_file) files;
	OP_VEC(struct opd_function) functions;
	OP_VEC(struct opd_site) sites;
	struct op_buffer texts; /* each ends with a NUL, and is known by its offset */

	/* From an event's ID to its site plus one, as the count, and to its turn at a hit, as the weight. */
	struct odb_counts ids;
	size_t cpus;                                /* the turns from this one on are the spare events' */
	uint32_t call_event, wait_event, hit_event; /* the last is one of the others, and has the tallies */
};

/* Finds them in a child without privileges, which opens files through `host`. Adds any notes to `manifest`. */
struct op_error *opd_probes_find(const struct opd_config *config, struct opd_host *host, struct odb_window *manifest,
                                 struct opd_probes *probes);
void opd_probes_deinit(struct opd_probes *probes);

uint32_t opd_probes_add_text(struct opd_probes *probes, const char *text);

static inline const char *opd_probes_text(const struct opd_probes *probes, uint32_t text)
{
	return (const char *)probes->texts.items + text;
}

#endif
