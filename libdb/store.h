/*
 * The writing side of SESSION_DIR/opscope/:
 *
 *   samples/SESSION/SEQUENCE-ID.win   sealed windows, which never change
 *   images/KEY.SUFFIX                 kept images (kept.h), shared by all sessions
 *   lock, control, log, settings      the daemon's
 *
 * Every access goes through descriptors of directories that were checked once: no link, our owner,
 * writable by nobody else. Whoever changes samples/ or images/ holds the lock.
 */
#ifndef LIBDB_STORE_H
#define LIBDB_STORE_H

#include "libdb/window.h"

#define ODB_DEFAULT_SESSION_DIR "/var/lib/oprofile"
#define ODB_LOCAL_SESSION_DIR "./oprofile_data"
#define ODB_STORE "opscope"
#define ODB_SAMPLES "samples"
#define ODB_IMAGES "images"
#define ODB_LOCK "lock"
#define ODB_CURRENT "current"
#define ODB_PREVIOUS "previous"
#define ODB_WINDOW_SUFFIX ".win"

struct odb_store {
	char *path; /* SESSION_DIR/opscope, for messages */
	int top, samples, images;
	int lock;          /* -1 unless held */
	uint64_t sequence; /* of the newest window; 0 until it is known */
};

#define ODB_STORE_AUTO OP_AUTO(odb_store_clear)

struct odb_window_name {
	char text[16 + 1 + 2 * ODB_ID_SIZE + sizeof(ODB_WINDOW_SUFFIX)];
};

struct odb_window_name odb_window_name(const struct odb_window *window);
/* A usage error unless `name` can be a session's directory. */
struct op_error *odb_check_session_name(const char *name);

/* Without `create`, a store that does not exist yields NULL and no error. */
struct op_error *odb_store_open(const char *session_dir, bool create, struct odb_store **store);
void odb_store_destroy(struct odb_store *store);
void odb_store_clear(struct odb_store **store);

/* Takes the lock unless another process has it. It lasts until the store is destroyed in every process that shares it.
 */
struct op_error *odb_store_try_lock(struct odb_store *store, bool *taken);
/* Removes what a crash left half-written, and checks that windows can be written. */
struct op_error *odb_store_prepare(struct odb_store *store);

struct op_error *odb_store_open_session(const struct odb_store *store, const char *name, bool create, int *fd);

/* Gives a window its ID, and the next sequence number of the current session. */
void odb_store_begin_window(struct odb_store *store, struct odb_window *window);
/* On failure the session is as it was, and the call may be repeated. */
struct op_error *odb_store_seal(struct odb_store *store, const struct odb_window *window);
struct op_error *odb_store_save(struct odb_store *store, const char *name);
/* Makes the current session the previous one, if it has samples, and drops that. */
struct op_error *odb_store_rotate(struct odb_store *store);
/* Drops the current session, and the kept images that neither a saved session nor `in_use` (keys) needs. */
struct op_error *odb_store_reset(struct odb_store *store, struct op_intern *in_use);

struct odb_usage {
	uint64_t windows; /* in the current session */
	uint64_t sample_bytes, image_bytes;
	uint64_t disk_bytes; /* of both, in whole blocks */
};

void odb_store_usage(const struct odb_store *store, struct odb_usage *usage);

#endif
