/*
 * The reading side of a store. A reader takes no lock: sealed windows never change, and a running
 * daemon hands over its open one.
 */
#ifndef LIBDB_SESSION_H
#define LIBDB_SESSION_H

#include "libdb/head.h"
#include "libdb/kept.h"
#include "libdb/window_file.h"
#include "libop/tree.h"

/* Where a store is: in a session directory, or in an archive. */
struct odb_origin {
	struct op_tree *tree; /* owned */
	const char *store;    /* its path in the tree; static */
	bool is_archive;
};

/*
 * Reads windows from any number of sessions, and shows each sample once, however often its window is found, and
 * whether or not a roll-up has replaced that.
 */
struct odb_scan {
	struct odb_filter filter;
	/* May keep nothing of `window`. */
	struct op_error *(*visit)(void *self, const struct odb_origin *origin, const struct odb_window *window);
	void *self;
	bool (*wants_window)(void *self, const struct odb_head *head); /* asked once of each, if it is set */
	struct op_strings skipped; /* a message for each window that could not be read */
	struct op_strings warnings;

	OP_VEC(struct odb_found) found;
	size_t held; /* descriptors */
};

#define ODB_SCAN OP_AUTO(odb_scan_deinit)

/* The names of the sessions; errnum is ENOENT if there is no store. */
struct op_error *odb_origin_sessions(const struct odb_origin *origin, struct op_strings *names);
char *odb_origin_kept_path(const struct odb_origin *origin, const struct odb_image *image, enum odb_kept_kind kind);

/* Notes which windows there are. The origin must last until the scan is finished. */
struct op_error *odb_scan_session(struct odb_scan *scan, const struct odb_origin *origin, const char *session);
/* Notes one more, which is in no store. `fd` is borrowed, and `path` is for messages. */
struct op_error *odb_scan_file(struct odb_scan *scan, const struct odb_origin *origin, const char *path, int fd);
/* Shows them. One from before its machine's clock was set is dated by a later one of that boot. */
struct op_error *odb_scan_finish(struct odb_scan *scan);
void odb_scan_deinit(struct odb_scan *scan);

#endif
