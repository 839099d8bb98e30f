/* Blocked time: from a thread's leaving its CPU of its own accord until it runs again, under the stack that it left
 * with. */
#ifndef DAEMON_WAIT_OFF_CPU_H
#define DAEMON_WAIT_OFF_CPU_H

#include "daemon/counter.h"

struct opd_off_cpu;

struct opd_off_cpu *opd_off_cpu_create(struct opd_counter *counter);
void opd_off_cpu_destroy(struct opd_off_cpu *self);
/* Takes any record, before the tracking does. */
void opd_off_cpu_take(struct opd_off_cpu *self, const struct opd_record *record);
/* Counts the time until `now` of the threads that are still blocked, so that each window has its own. */
void opd_off_cpu_flush(struct opd_off_cpu *self, uint64_t now);
/* Forgets the threads that have gone. */
void opd_off_cpu_sweep(struct opd_off_cpu *self);

#endif
