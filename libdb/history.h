/*
 * The current session's sealed windows, oldest first, as whoever holds the store's lock keeps track of them.
 *
 * Order is by sequence, and age by time that is known to have passed, so a step of the clock deletes nothing. A
 * roll-up is synced before the windows that it replaces are removed, and names them: whatever a crash leaves, each
 * sample counts once, and loading finishes the job.
 */
#ifndef LIBDB_HISTORY_H
#define LIBDB_HISTORY_H

#include "libdb/head.h"
#include "libdb/store.h"

struct odb_past {
	struct odb_window_name name;
	struct odb_head head; /* without its lists */
	uint64_t bytes;       /* on disk */
	uint64_t clock;       /* at its end, on a clock that only runs forward */
	bool is_stuck;        /* it is damaged or of a newer format, so it is not rolled up */
};

struct odb_history {
	struct odb_store *store;
	bool spares_old; /* windows of format 1.0, stored when nothing was ever dropped, count as saved */
	bool is_loaded;  /* cleared after a failure, and when the session has been replaced */

	OP_VEC(struct odb_past) windows;
	uint64_t bytes;
	/* By odb_key_prefix: the sequence of the last window with that image; and those that saved sessions need. */
	struct odb_counts last_uses, saved;
	bool saved_is_unknown;
	uint64_t dropped_through; /* the sequence of the last window that was dropped since loading */
};

struct op_error *odb_history_load(struct odb_history *history);
/* Takes note of a window that has just been sealed. */
struct op_error *odb_history_add(struct odb_history *history, const struct odb_window *window);
uint64_t odb_history_age(const struct odb_history *history, size_t index);
/* Merges `count` windows into one. One that cannot be read is marked as stuck, and nothing changes. */
struct op_error *odb_history_roll_up(struct odb_history *history, size_t first, size_t count, uint64_t grain);
struct op_error *odb_history_drop_oldest(struct odb_history *history);
void odb_history_deinit(struct odb_history *history);

/* What a file takes of the disk, or 0 if it is not there. */
uint64_t odb_disk_bytes(int dir, const char *name);

#endif
