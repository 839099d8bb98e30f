#include "daemon/source/live.h"

#include "daemon/probe/attach.h"
#include "daemon/source/hotplug.h"

#include <limits.h>
#include <unistd.h>

enum { LARGEST_TRACKING_RECORD = PATH_MAX + 256 };

struct live {
	struct opd_source source;
	struct opd_channels channels;
	struct opd_hotplug hotplug;
	struct opd_probes probes;
};

static void set_sampling(struct opd_source *source, bool on)
{
	struct live *live = (struct live *)source;

	opd_channels_switch(&live->channels, false, on);
	live->channels.has_started = true;
	live->channels.is_sampling = on;
}

static size_t add_descriptors(const struct opd_channel_list *list, enum opd_channel_kind kind, struct opd_poll_set *set)
{
	size_t before = set->count;

	/* A probe's events last, so one of them stands for their ring. */
	OP_EACH(channel, list)
		for (size_t i = 0;
		     channel->kind == kind && i < (channel->layout.samples_are == OPD_HIT ? 1 : channel->fds.count);
		     i++)
			*OP_PUSH(set) = (struct pollfd){ .fd = channel->fds.items[i], .events = POLLIN };
	return set->count - before;
}

static size_t descriptors(const struct opd_source *source, struct opd_poll_set *set)
{
	const struct opd_channels *live = &((const struct live *)source)->channels;

	add_descriptors(&live->sampling, OPD_SAMPLING, set);
	add_descriptors(&live->tracking, OPD_ORDERED, set);
	return add_descriptors(&live->tracking, OPD_TRACKING, set);
}

/* Decodes the channel's next useful record, if there is one. */
static bool peek(struct opd_channel *channel)
{
	for (const struct perf_event_header *raw; !channel->next_size && (raw = opd_ring_peek(&channel->ring));) {
		if (opd_perf_decode(&channel->layout, raw, raw->size, &channel->next))
			channel->next_size = raw->size;
		else
			channel->ring.tail += OP_MAX(raw->size, sizeof(*raw));
	}
	return channel->next_size;
}

static void consume(struct opd_channel *channel)
{
	channel->ring.tail += channel->next_size;
	channel->next_size = 0;
}

/* Overflows are known both from records and from reading the event; each is reported once. */
static void report_overflow(struct opd_channel *channel, uint64_t total, const struct opd_sink *sink)
{
	struct opd_record record = { .type = OPD_TALLY, .event = channel->layout.event };

	if (total <= channel->lost_reported)
		return;
	record.tally.kind = ODB_LOST;
	record.tally.cause = OPD_RING_OVERFLOW;
	record.tally.count = total - channel->lost_reported;
	channel->lost_reported = total;
	sink->take(sink->self, &record);
}

static bool is_overflow(const struct opd_record *record)
{
	return record->type == OPD_TALLY && strcmp(record->tally.cause, OPD_RING_OVERFLOW) == 0;
}

/* Looks at how full the ring has become since it was last released, and leaves its head as it is. */
static void note_room(struct opd_channel *channel)
{
	struct opd_ring ring = channel->ring;

	opd_ring_refresh(&ring);
	channel->was_crowded |= ring.head - channel->released > ring.size / 4 * 3;
}

static void release(struct opd_channel *channel)
{
	if (channel->released == channel->ring.tail)
		return;
	opd_ring_release(&channel->ring);
	note_room(channel);
	channel->released = channel->ring.tail;
}

/* Between two tracking records, samples commute: each ring is read in one run. Tells if any are left. */
static bool feed_samples(struct opd_channels *live, uint64_t before, const struct opd_sink *sink)
{
	bool left = false;

	OP_EACH(channel, &live->sampling) {
		for (; peek(channel) && channel->next.time < before; consume(channel)) {
			if (is_overflow(&channel->next))
				report_overflow(channel, channel->lost_announced += channel->next.tally.count, sink);
			else
				sink->take(sink->self, &channel->next);
		}
		release(channel);
		left |= channel->next_size != 0;
	}
	return left;
}

static void feed_tracking(struct opd_channel *channel, const struct opd_sink *sink)
{
	struct opd_record gap = { .type = OPD_GAP, .time = channel->next.time };

	if (channel->kind == OPD_ORDERED && is_overflow(&channel->next))
		report_overflow(channel, channel->lost_announced += channel->next.tally.count, sink);
	else
		sink->take(sink->self, is_overflow(&channel->next) ? &gap : &channel->next);
	consume(channel);
	if (channel->kind == OPD_ORDERED)
		release(channel);
	/* The kernel announces a loss only once there is room again, after samples that it affects. */
	if (channel->gap_after && channel->ring.tail >= channel->gap_after) {
		channel->gap_after = 0;
		sink->take(sink->self, &gap);
	}
}

static bool is_full(const struct opd_channel *channel)
{
	return channel->kind == OPD_TRACKING &&
	       channel->ring.head - channel->released + LARGEST_TRACKING_RECORD > channel->ring.size;
}

/* The kernel had no more room than before, for as long as the drain took. */
static void release_tracking(struct opd_channel *channel, const struct opd_sink *sink)
{
	opd_ring_release(&channel->ring);
	opd_ring_refresh(&channel->ring);
	if (is_full(channel) && channel->ring.head > channel->ring.tail)
		channel->gap_after = channel->ring.head;
	else if (is_full(channel))
		sink->take(sink->self, &(struct opd_record){ .type = OPD_GAP });
	channel->released = channel->ring.tail;
}

static bool drain(struct opd_source *source, const struct opd_sink *sink)
{
	struct opd_channels *live = &((struct live *)source)->channels;
	bool tracked = false;

	/*
	 * Tracking rings are looked at before and after the sample rings. The second look holds all that
	 * preceded any sample; what only it holds waits, unless a sample or a due record comes later.
	 */
	OP_EACH(channel, &live->tracking) {
		opd_ring_refresh(&channel->ring);
		channel->due = channel->ring.head;
	}
	OP_EACH(channel, &live->sampling)
		opd_ring_refresh(&channel->ring);
	OP_EACH(channel, &live->tracking) {
		opd_ring_refresh(&channel->ring);
		if (is_full(channel))
			channel->gap_after = channel->due = channel->ring.head;
	}
	for (;;) {
		struct opd_channel *earliest = NULL;
		bool due = false;

		OP_EACH(channel, &live->tracking) {
			if (peek(channel) && (!earliest || channel->next.time < earliest->next.time))
				earliest = channel;
			due |= channel->ring.tail < channel->due;
		}
		bool samples_left = feed_samples(live, earliest ? earliest->next.time : UINT64_MAX, sink);

		if (!earliest || !(due || samples_left))
			break;
		feed_tracking(earliest, sink);
		tracked |= earliest->kind == OPD_TRACKING;
	}
	OP_EACH(channel, &live->tracking)
		release_tracking(channel, sink);
	source->has_new_descriptors |= opd_hotplug_follow(&((struct live *)source)->hotplug, live, sink);
	return tracked;
}

static void settle_channel(struct opd_channel *channel, const struct opd_sink *sink)
{
	struct {
		uint64_t value, lost;
	} counts;
	uint64_t lost = 0;

	OP_EACH(fd, &channel->fds)
		if (channel->kind != OPD_TRACKING && read(*fd, &counts, sizeof(counts)) == sizeof(counts))
			lost += counts.lost;
	note_room(channel);
	struct opd_record missed = { OPD_TALLY, .event = channel->layout.event,
		                     .tally = { ODB_LOST, "missed by the kernel",
		                                lost - OP_MIN(lost, channel->missed + channel->lost_reported) } };

	/* Some kernels also count the ticks that their timer was too late for. */
	if (!channel->was_crowded && missed.tally.count) {
		channel->missed += missed.tally.count;
		sink->take(sink->self, &missed);
	}
	report_overflow(channel, lost - OP_MIN(lost, channel->missed), sink);
	channel->was_crowded = false;
}

static void settle(struct opd_source *source, const struct opd_sink *sink)
{
	struct opd_channels *live = &((struct live *)source)->channels;

	if (!live->features.has[OPD_HAS_LOST_COUNT])
		return;
	OP_EACH(channel, &live->sampling)
		settle_channel(channel, sink);
	OP_EACH(channel, &live->tracking)
		settle_channel(channel, sink);
}

static void destroy(struct opd_source *source)
{
	opd_hotplug_deinit(&((struct live *)source)->hotplug);
	opd_probes_detach(&((struct live *)source)->channels);
	opd_probes_deinit(&((struct live *)source)->probes);
	free(source);
}

struct op_error *opd_live_create(const struct opd_config *config, struct opd_broker_client *broker,
                                 struct odb_window *manifest, struct opd_source **source)
{
	struct live *live = xcalloc(1, sizeof(*live));
	struct op_error *error = opd_channels_init(&live->channels, config, manifest);

	live->source = (struct opd_source){ set_sampling, descriptors,
		                            drain,        settle,
		                            destroy,      .shares_clock = live->channels.features.has[OPD_HAS_CLOCK] };
	if (!error)
		opd_hotplug_init(&live->hotplug, &live->channels, broker);
	if (!error && opd_config_has_probes(config)) {
		live->source.probes = &live->probes;
		error = opd_probes_find(config, &broker->host, manifest, &live->probes);
		error = error ? error : opd_probes_attach(&live->probes, &live->channels, manifest);
	}
	if (error) {
		destroy(&live->source);
		return error;
	}
	opd_channels_switch(&live->channels, true, true);
	*source = &live->source;
	return NULL;
}
