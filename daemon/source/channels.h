/* Opening the live source's events: one channel, with one ring, for each CPU and event. */
#ifndef DAEMON_SOURCE_CHANNELS_H
#define DAEMON_SOURCE_CHANNELS_H

#include "daemon/source/perf_event.h"
#include "daemon/source/perf_record.h"
#include "daemon/source/plan.h"
#include "daemon/source/ring.h"

enum opd_channel_kind {
	OPD_TRACKING,
	OPD_SAMPLING,
	OPD_ORDERED, /* samples that tell a story together, and so are merged in time order like tracking records */
};

/* How to open one event on any CPU. */
struct opd_event_recipe {
	enum opd_channel_kind kind;
	struct perf_event_attr attr;
	struct opd_perf_layout layout;
	char *name;
	struct op_numbers cpus; /* none: all */
};

struct opd_channel {
	enum opd_channel_kind kind;
	OP_VEC(int) fds; /* one for the whole CPU, or one for each thread that is followed */
	struct opd_ring ring;
	struct opd_perf_layout layout;

	/* The reader's. */
	struct opd_record next; /* decoded from the record at the tail, if next_size is not 0 */
	size_t next_size;
	uint64_t lost_announced, lost_reported;
	uint64_t missed;    /* what the kernel counts as lost although the ring had room */
	bool was_crowded;   /* since the losses were last read */
	uint64_t due;       /* tracking: records before this position are applied in this drain */
	uint64_t released;  /* the tail as the kernel knows it */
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
	OP_VEC(struct opd_event_recipe) recipes;
	struct opd_channel_list sampling, tracking; /* the second has the ordered ones too */
	uint32_t probe_event;
	bool has_started, is_sampling;
};

/* All start disabled; a command's are enabled by its exec. Adds the events and any notes to `manifest`. */
struct op_error *opd_channels_init(struct opd_channels *channels, const struct opd_config *config,
                                   struct odb_window *manifest);
/* Returns a descriptor, or -1 with errno set. */
typedef int opd_event_opener(void *self, size_t recipe, unsigned cpu);
/* Replaces a CPU's channels, if it has any, by new ones that are running. */
struct op_error *opd_channels_reopen(struct opd_channels *channels, unsigned cpu, opd_event_opener *open_event,
                                     void *self);
/* Switches the tracking channels, or all others. */
void opd_channels_switch(const struct opd_channels *channels, bool tracking, bool on);
/* Gives the channel one more event. The first brings the ring, of `size` bytes. */
struct op_error *opd_channel_add(struct opd_channel *channel, int fd, size_t size);
void opd_channels_deinit(struct opd_channels *channels);

#endif
