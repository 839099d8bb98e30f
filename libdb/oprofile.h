/*
 * OProfile's own sessions, in SESSION_DIR/samples/. Each is read into one window, so that nothing after this knows of
 * them. Nothing there is ever written.
 */
#ifndef LIBDB_OPROFILE_H
#define LIBDB_OPROFILE_H

#include "libdb/oprofile_images.h"

enum { ODB_OPROFILE_MAX_NODES = 1 << 24, ODB_OPROFILE_MAX_EVENTS = 1024 };

struct odb_oprofile {
	const struct op_tree *tree;
	const char *samples; /* the path of samples/ in the tree */
	bool is_archive;
	const struct odb_places *places;
};

/* Appends the names of the sessions that have sample files, or may not be looked into. */
struct op_error *odb_oprofile_sessions(const struct odb_oprofile *source, struct op_strings *names);
/* Fills an empty window; it has no events if no file could be read. Each such file leaves a message in `skipped`. */
struct op_error *odb_oprofile_read(const struct odb_oprofile *source, const char *session, struct odb_window *window,
                                   struct op_strings *skipped);

#endif
