/* The probes' hits: which are in the scope, and which entry each return belongs to. */
#ifndef DAEMON_WAIT_HITS_H
#define DAEMON_WAIT_HITS_H

#include "daemon/counter.h"
#include "daemon/probe/probes.h"

struct opd_hits;

/* Both are borrowed. */
struct opd_hits *opd_hits_create(struct opd_counter *counter, const struct opd_probes *probes);
void opd_hits_destroy(struct opd_hits *hits);
/* Takes any record, before the tracking does. */
void opd_hits_take(struct opd_hits *hits, const struct opd_record *record);
/* Call it before a batch ends. At the last, calls that are under way are given up at `now`. */
void opd_hits_flush(struct opd_hits *hits, bool is_last, uint64_t now);
/* Forgets the threads that have gone. */
void opd_hits_sweep(struct opd_hits *hits);

#endif
