/*
 * The two files in which a JIT names its code, read as they grow.
 *
 * A perf map has lines "START SIZE NAME" in hex, and no times. A jitdump has a 40-byte header (magic
 * "JiTD" in the writer's byte order, version, header size, machine, padding, PID, time, flags) and then
 * records (type, size, time, body), of which loads (0) and moves (1) matter here.
 */
#ifndef DAEMON_TRACK_CODE_LOG_H
#define DAEMON_TRACK_CODE_LOG_H

#include "libop/bytes.h"

enum { OPD_MAX_CODE_NAME = 4096 /* longer names are cut */ };

struct opd_code {
	uint64_t start, size;
	const char *name; /* NULL for a move; lasts until the next entry */
	uint64_t moved_from;
	uint64_t time; /* CLOCK_MONOTONIC; 0 if the file does not say */
};

struct opd_code_log {
	int fd; /* owned; -1 if there is none */
	bool is_dump;
	bool unfinished;  /* it ends inside an entry: the writer may be holding back more */
	bool is_replaced; /* no path leads to it any more */
	bool broken;      /* nothing more will be read */

	bool has_header, big_endian, timed, skips_line;
	uint64_t position;             /* of the next entry */
	uint64_t size;                 /* as of the last refresh */
	uint64_t written;              /* its mtime then */
	uint64_t read_hash, hashed_at; /* of the ends of what had been read, up to that position */
	struct op_buffer cache;
	uint64_t cache_at;
	char name[OPD_MAX_CODE_NAME + 64];
};

/* Looks at the file as it is now, and returns its mtime. One that was written anew is read from its start again. */
uint64_t opd_code_log_refresh(struct opd_code_log *log);
/* The next whole entry, or false. One that is empty, malformed or of no interest has the size 0. */
bool opd_code_log_next(struct opd_code_log *log, struct opd_code *code);
void opd_code_log_deinit(struct opd_code_log *log);

#endif
