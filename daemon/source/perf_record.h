/* Turns the kernel's perf records, of either byte order, into ours. */
#ifndef DAEMON_SOURCE_PERF_RECORD_H
#define DAEMON_SOURCE_PERF_RECORD_H

#include "daemon/source/record.h"

/* What must be known of an event to read its records: mostly, what its perf_event_attr says. It has IP and TID. */
struct opd_perf_layout {
	uint64_t fields;     /* PERF_SAMPLE_* */
	uint64_t registers;  /* the mask of user registers */
	uint64_t counts;     /* PERF_FORMAT_*, for PERF_SAMPLE_READ */
	uint64_t period;     /* unless each sample carries its own */
	uint32_t event, cpu; /* likewise the CPU */
	bool big_endian;
	bool tells_exec;
	bool lacks_sample_id; /* only samples have a time */
	bool has_branch_index;
	bool has_cgroup; /* and nothing else behind the stacks */
};

/* False for a record that is of no use to us, or malformed. Strings point into `bytes`. */
bool opd_perf_decode(const struct opd_perf_layout *layout, const void *bytes, size_t size, struct opd_record *record);

#define OPD_RING_OVERFLOW "buffer overflow"

#endif
