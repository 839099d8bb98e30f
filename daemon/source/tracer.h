/*
 * The ptrace sampler's process. At each tick it interrupts the threads that are running, reads their registers,
 * stack and mappings, and lets them go on. Every signal is passed on as it came.
 */
#ifndef DAEMON_SOURCE_TRACER_H
#define DAEMON_SOURCE_TRACER_H

#include "daemon/source/tracer_message.h"

enum opd_tracer_command { OPD_TRACER_OFF, OPD_TRACER_ON, OPD_TRACER_SYNC };

struct opd_tracer_plan {
	const struct op_arch *arch;
	const struct op_numbers *pids;
	bool awaits_exec; /* nothing is sampled before that */
	uint64_t period;  /* nanoseconds */
	size_t stack_bytes;
	size_t queue_bytes; /* of records that the other end has not taken; past that, samples are lost */
};

/* Says on `ready` whether it could attach, as op_control_answer does. Returns when `socket` is closed. */
void opd_tracer_run(const struct opd_tracer_plan *plan, int socket, int ready);

#endif
