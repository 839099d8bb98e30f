/* Records as the tracer sends them. Both ends are the same program, so a struct goes as it is, with its bytes behind.
 */
#ifndef DAEMON_SOURCE_TRACER_MESSAGE_H
#define DAEMON_SOURCE_TRACER_MESSAGE_H

#include "daemon/source/record.h"
#include "libop/arch.h"

struct opd_tracer_message {
	struct opd_record record;
	bool is_sync; /* no record, but the answer to OPD_TRACER_SYNC */
};

/* Fills in a sample's address and stack from a thread's NT_PRSTATUS. False if `kernel` runs no such thread. */
bool opd_sample_from_regset(const struct op_arch *kernel, struct op_cursor regset, struct opd_record *sample);

void opd_tracer_write_message(struct op_buffer *out, const struct opd_tracer_message *message);
/* False, with `in` as it was, unless a whole message is there. The message points into it. */
bool opd_tracer_read_message(struct op_cursor *in, struct opd_tracer_message *message);

#endif
