/* Walks a sample's user stack through its process's mappings. It holds the images' rules, within a budget. */
#ifndef DAEMON_UNWIND_UNWINDER_H
#define DAEMON_UNWIND_UNWINDER_H

#include "daemon/track/tasks.h"
#include "daemon/unwind/step.h"

struct opd_unwinder {
	struct opd_files *files;
	const struct op_arch *arch; /* the kernel's; NULL if there is no table for it */
	size_t budget;
	struct op_strings *notes; /* why some stacks are cut */
	struct opd_images loaded;
};

/* A frame in user code. The mapping lasts only until the next frame is looked for. */
struct opd_user_frame {
	struct opd_mapping *mapping;
	struct opd_image *image;
	uint64_t offset;
};

struct opd_user_frames {
	struct opd_user_frame *items;
	size_t count, room;
};

/* Replaces `frames` by at most `limit`, innermost first, and tells whether the last is truly the outermost. */
bool opd_unwind(struct opd_unwinder *unwinder, struct opd_thread *thread, const struct opd_record *sample, size_t limit,
                struct opd_user_frames *frames);
/* Call now and then: drops the rules that have not been used of late, and more if they exceed the budget. */
void opd_unwinder_sweep(struct opd_unwinder *unwinder);
void opd_unwinder_deinit(struct opd_unwinder *unwinder);

#endif
