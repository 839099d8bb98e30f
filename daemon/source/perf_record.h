/* Turns the kernel's perf records, of either byte order, into ours. */
#ifndef DAEMON_SOURCE_PERF_RECORD_H
#define DAEMON_SOURCE_PERF_RECORD_H

#include "daemon/source/record.h"

/* What must be known of an event to read its records. Each has IP, TID and TIME, and sample_id_all. */
struct opd_perf_layout {
	bool big_endian;
	bool tells_exec;
	uint64_t period; /* 0: each sample carries its own */
	uint32_t event, cpu;
	bool has_chain;
	uint64_t registers; /* the mask; if it is not 0, samples have user registers and a stack */
};

/* False for a record that is of no use to us, or malformed. Strings point into `bytes`. */
bool opd_perf_decode(const struct opd_perf_layout *layout, const void *bytes, size_t size, struct opd_record *record);

#define OPD_RING_OVERFLOW "buffer overflow"

#endif
