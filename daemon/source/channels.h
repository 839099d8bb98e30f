/* Opening the live source's events: one channel, with one ring, for each CPU and event. */
#ifndef DAEMON_SOURCE_CHANNELS_H
#define DAEMON_SOURCE_CHANNELS_H

#include "daemon/source/perf_event.h"
#include "daemon/source/perf_record.h"
#include "daemon/source/plan.h"
#include "daemon/source/ring.h"

struct opd_channel {
	OP_VEC(int) fds; /* one for the whole CPU, or one for each thread that is followed */
	struct opd_ring ring;
	struct opd_perf_layout layout;

	/* The reader's. */
	struct opd_record next; /* decoded from the record at the tail, if next_size is not 0 */
	size_t next_size;
	uint64_t lost_announced, lost_reported;
	uint64_t due;       /* tracking: records before this position are applied in this drain */
	uint64_t released;  /* tracking: the tail as the kernel knows it */
	uint64_t gap_after; /* tracking: the ring was full at this position; 0 if not */
};

struct opd_channel_list {
	struct opd_channel *items;
	size_t count, room;
};

struct opd_channels {
	const struct opd_config *config;
	struct opd_features features;
	struct opd_plan plan;
	struct op_numbers threads; /* none: every task */
	struct opd_channel_list sampling, tracking;
};

/* All start disabled; a command's are enabled by its exec. Adds the events and any notes to `manifest`. */
struct op_error *opd_channels_init(struct opd_channels *channels, const struct opd_config *config,
                                   struct odb_window *manifest);
void opd_channels_switch(const struct opd_channel_list *list, bool on);
void opd_channels_deinit(struct opd_channels *channels);

#endif
