/*
 * A perf.data file of either byte order and word size: its events, and what it says of the machine. The layout is in
 * Linux's tools/perf/Documentation/perf.data-file-format.txt.
 */
#ifndef DAEMON_IMPORT_PERF_FILE_H
#define DAEMON_IMPORT_PERF_FILE_H

#include "daemon/source/perf_record.h"

enum { OPD_MAX_RECORDED_EVENTS = 1024, OPD_NO_EVENT = UINT32_MAX };

struct opd_recorded_event {
	struct opd_perf_layout layout; /* its event is OPD_NO_EVENT if it only tracks */
	uint32_t type;
	uint64_t config, frequency;
	bool kernel, user;
	const char *name; /* as perf has it, or NULL */
};

struct opd_recorded_file {
	const char *path;
	struct op_identity build_id;
};

/* It points into the bytes that it was read from. */
struct opd_perf_file {
	struct op_cursor records;
	OP_VEC(struct opd_recorded_event) events;
	struct odb_counts event_ids; /* to an event's index plus one, as the count */
	OP_VEC(struct opd_recorded_file) files;
	struct op_facts facts;
	bool knows_utc;
	uint64_t utc_offset; /* UTC, less a record's time */
};

#define OPD_PERF_FILE OP_AUTO(opd_perf_file_deinit)

/* Refuses by name each kind of file that it cannot read. */
struct op_error *opd_perf_file_init(struct opd_perf_file *file, const void *bytes, size_t size);
/* Which event a whole record is laid out for. */
const struct opd_recorded_event *opd_perf_file_event(const struct opd_perf_file *file, struct op_cursor record);
/* NULL if the recording has none for that path. */
const struct op_identity *opd_perf_file_build_id(const struct opd_perf_file *file, const char *path);
void opd_perf_file_deinit(struct opd_perf_file *file);

#endif
