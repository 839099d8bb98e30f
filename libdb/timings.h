/*
 * What probes measured: exact counts, and times as histograms that merge.
 *
 * Their section holds, for each timing, LEB128 numbers: its size in bytes; the key's seven; the counts;
 * and for each histogram its count, total, minimum, maximum, number of buckets, and each bucket's index and count.
 */
#ifndef LIBDB_TIMINGS_H
#define LIBDB_TIMINGS_H

#include "libop/bytes.h"
#include "libop/intern.h"

/* The causes of the incidents that count hits; the fact that has the nanoseconds of one; and a part of some notes. */
#define ODB_PROBE_HIT "probes hit"
#define ODB_FOREIGN_PROBE_HIT "probes hit outside the scope"
#define ODB_PROBE_COST "probe-cost"
#define ODB_INCOMPLETE ", so the figures of calls and locks are incomplete; "

/* These numbers are stored, and so is the order of the counts and histograms. */
enum odb_timed { ODB_CALL, ODB_MUTEX, ODB_RWLOCK, ODB_TIMED_KINDS };
enum { ODB_CALLS, ODB_TOTAL_TIME /* in which a recursion counts once */, ODB_SELF_TIME };
enum { ODB_ATTEMPTED, ODB_FAILED, ODB_ACQUIRED, ODB_CONTENDED, ODB_RELEASED, ODB_TIMING_COUNTS };
enum { ODB_DURATIONS = 0, ODB_WAITS = 0, ODB_HOLDS, ODB_HISTOGRAMS };

struct odb_bucket {
	uint64_t index, count;
};

/* Nanoseconds. Each power of two has 32 buckets, so a percentile is within 1.6%. All zeroes is empty. */
struct odb_histogram {
	uint64_t count, total, minimum, maximum;
	OP_VEC(struct odb_bucket) buckets; /* by index */
};

/*
 * Nodes are indices of the window's stack nodes.
 *
 * For a call, both nodes are the function's. Its symbol is the name that was probed, and its parent the probed
 * function that was running, if any; a recursive call has the node of the outermost. The rest is 0.
 *
 * For a lock, `site` is the call that took it. `node` has the file whose code lies next below the lock, and an offset
 * that counts on from that code; so the lock has a name if a data symbol is at that distance.
 */
struct odb_timing_key {
	uint64_t kind, context, node, site;
	uint64_t pid, tid, address;
};

struct odb_timing {
	struct odb_timing_key key;
	uint64_t counts[ODB_TIMING_COUNTS];
	struct odb_histogram times[ODB_HISTOGRAMS];
};

/* All zeroes is empty. */
struct odb_timings {
	struct odb_timing *items;
	size_t count, room;
	struct op_intern keys;
};

void odb_histogram_note(struct odb_histogram *histogram, uint64_t nanoseconds);
void odb_histogram_add(struct odb_histogram *sum, const struct odb_histogram *more);
/* The time that so many percent do not exceed; 0 if it is empty. */
uint64_t odb_histogram_percentile(const struct odb_histogram *histogram, unsigned percent);

/* Made if it is new. The pointer lasts until the next call. */
struct odb_timing *odb_timings_entry(struct odb_timings *timings, const struct odb_timing_key *key);
void odb_timings_deinit(struct odb_timings *timings);
void odb_timing_add(struct odb_timing *sum, const struct odb_timing *more);
/* A figure that grows with everything that is noted. */
uint64_t odb_timing_events(const struct odb_timing *timing);
/* Empties all but the key. */
void odb_timing_deinit(struct odb_timing *timing);

void odb_timings_encode(const struct odb_timings *timings, struct op_buffer *out);
bool odb_timing_decode(struct op_cursor *in, struct odb_timing *timing);

#endif
