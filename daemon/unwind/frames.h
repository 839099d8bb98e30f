/* What the two ways of walking a user stack share: finding a frame's image, and its rule. */
#ifndef DAEMON_UNWIND_FRAMES_H
#define DAEMON_UNWIND_FRAMES_H

#include "daemon/unwind/unwinder.h"

bool opd_frame_locate(struct opd_unwinder *unwinder, struct opd_thread *thread, uint64_t address, uint64_t time,
                      struct opd_user_frame *frame);
/* NULL if the image has none. */
struct opd_rules *opd_frame_rules(struct opd_unwinder *unwinder, const struct opd_user_frame *frame);
struct opd_rule opd_frame_rule(struct opd_unwinder *unwinder, struct opd_thread *thread, struct opd_rules *rules,
                               const struct opd_user_frame *frame, uint64_t offset, bool in_delay_slot);

/* Within one sample, a frame in the mapping of the one before needs no more than its offset. */
static inline bool opd_frame_move(struct opd_user_frame *frame, uint64_t address)
{
	bool is_near = frame->mapping && address >= frame->mapping->start && address < frame->mapping->end;

	if (is_near)
		frame->offset = opd_mapping_offset(frame->mapping, address);
	return is_near;
}

#endif
