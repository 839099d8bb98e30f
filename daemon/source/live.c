#include "daemon/source/live.h"

#include "daemon/source/perf_record.h"
#include "daemon/source/plan.h"
#include "daemon/source/ring.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { LARGEST_TRACKING_RECORD = PATH_MAX + 256 };

struct channel {
	int fd;
	struct opd_ring ring;
	struct opd_perf_layout layout;
	struct opd_record next; /* decoded from the record at the tail, if next_size is not 0 */
	size_t next_size;
	uint64_t lost_announced, lost_reported;
	uint64_t due;       /* tracking: records before this position are applied in this drain */
	uint64_t released;  /* tracking: the tail as the kernel knows it */
	uint64_t gap_after; /* tracking: the ring was full at this position; 0 if not */
};

struct channels {
	struct channel *items;
	size_t count, room;
};

struct opd_live {
	struct opd_features features;
	struct opd_plan plan;
	struct channels sampling, tracking;
};

static struct op_error *open_channel(struct channels *channels, struct perf_event_attr attr, const char *name,
                                     struct opd_perf_layout layout, size_t ring_size)
{
	int fd = opd_perf_open(&attr, -1, (int)layout.cpu);

	if (fd < 0)
		return opd_perf_explain(errno, name);
	struct channel *channel = OP_PUSH(channels);

	channel->fd = fd;
	channel->layout = layout;
	return opd_ring_init(&channel->ring, fd, ring_size);
}

static struct op_error *open_event(struct opd_live *live, const struct opd_config *config,
                                   const struct op_event_spec *spec, const struct op_numbers *cpus,
                                   struct odb_window *manifest)
{
	struct perf_event_attr attr = opd_sampling_attr(spec, config->frequency, &live->features);
	long limit = op_kernel_setting("perf_event_max_sample_rate", LONG_MAX);
	struct odb_event event;

	if (!spec->count && config->frequency > (uint64_t)limit)
		return op_error_hint(op_fail("cannot sample at %" PRIu64
		                             " Hz: kernel.perf_event_max_sample_rate is %ld",
		                             config->frequency, limit),
		                     "Lower --frequency, or raise that setting.");
	opd_plan_apply(&live->plan, &attr);
	opd_describe_event(spec, config->frequency, &event);
	struct opd_perf_layout layout = { .big_endian = OP_HOST_IS_BIG_ENDIAN,
		                          .period = event.period,
		                          .has_chain = live->plan.callgraph != OPD_NO_STACKS,
		                          .registers = attr.sample_regs_user,
		                          .event = odb_window_add_event(manifest, &event) };
	OP_EACH(cpu, cpus) {
		layout.cpu = *cpu;
		if (!config->cpus.count || op_numbers_contain(&config->cpus, *cpu))
			OP_TRY(open_channel(&live->sampling, attr, event.name, layout, live->plan.sample_ring));
	}
	return NULL;
}

static struct op_error *open_all(struct opd_live *live, const struct opd_config *config, const struct op_numbers *cpus,
                                 struct odb_window *manifest)
{
	OP_TRY(opd_perf_probe((int)cpus->items[0], &live->features));
	OP_TRY(opd_plan_init(&live->plan, config, cpus->count, manifest));
	if (!live->features.has[OPD_HAS_CLOCK])
		op_note(&manifest->notes, "this kernel (before Linux 4.1) does not say when a sample was taken, so a "
		                          "binary that was overwritten within a second of running may be mistaken");
	if (live->plan.callgraph != OPD_NO_STACKS) {
		OP_FREE char *tables =
			op_format("unwind tables, from up to %s of stack", op_format_size(live->plan.stack_bytes).text);

		op_facts_set(&manifest->facts, "callgraph",
		             live->plan.callgraph == OPD_DWARF_STACKS ? tables : "frame pointers");
	}
	/* Tasks move between CPUs, so all are tracked even if only some are sampled. */
	OP_EACH(cpu, cpus) {
		struct opd_perf_layout layout = { .big_endian = OP_HOST_IS_BIG_ENDIAN,
			                          .tells_exec = live->features.has[OPD_HAS_MMAP2],
			                          .cpu = *cpu };

		OP_TRY(open_channel(&live->tracking, opd_tracking_attr(&live->features), "all CPUs", layout,
		                    live->plan.tracking_ring));
	}
	OP_EACH(spec, &config->events) {
		OP_TRY(opd_perf_try_event(spec));
		OP_TRY(open_event(live, config, spec, cpus, manifest));
	}
	if (!config->events.count) {
		OP_FREE char *why = NULL;
		struct op_event_spec spec;

		OP_TRY(opd_perf_default_event(&config->table, &spec, &why));
		op_facts_set(&manifest->facts, "timer-because", why);
		OP_TRY(open_event(live, config, &spec, cpus, manifest));
	}
	return NULL;
}

static void switch_all(const struct channels *channels, bool on)
{
	OP_EACH(channel, channels)
		ioctl(channel->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

struct op_error *opd_live_create(const struct opd_config *config, struct odb_window *manifest, struct opd_live **live)
{
	struct op_numbers cpus = { 0 };
	struct op_error *error = op_machine_online_cpus(&cpus);

	*live = xcalloc(1, sizeof(**live));
	if (!error)
		error = open_all(*live, config, &cpus, manifest);
	free(cpus.items);
	if (error) {
		opd_live_destroy(*live);
		*live = NULL;
		return error;
	}
	switch_all(&(*live)->tracking, true);
	return NULL;
}

static void close_all(struct channels *channels)
{
	OP_EACH(channel, channels) {
		opd_ring_deinit(&channel->ring);
		close(channel->fd);
	}
	free(channels->items);
}

void opd_live_destroy(struct opd_live *live)
{
	if (!live)
		return;
	close_all(&live->sampling);
	close_all(&live->tracking);
	free(live);
}

const struct opd_features *opd_live_features(const struct opd_live *live)
{
	return &live->features;
}

void opd_live_set_sampling(struct opd_live *live, bool on)
{
	switch_all(&live->sampling, on);
}

size_t opd_live_descriptors(const struct opd_live *live, struct opd_poll_set *set)
{
	OP_EACH(channel, &live->sampling)
		*OP_PUSH(set) = (struct pollfd){ .fd = channel->fd, .events = POLLIN };
	OP_EACH(channel, &live->tracking)
		*OP_PUSH(set) = (struct pollfd){ .fd = channel->fd, .events = POLLIN };
	return live->tracking.count;
}

/* Decodes the channel's next useful record, if there is one. */
static bool peek(struct channel *channel)
{
	for (const struct perf_event_header *raw; !channel->next_size && (raw = opd_ring_peek(&channel->ring));) {
		if (opd_perf_decode(&channel->layout, raw, raw->size, &channel->next))
			channel->next_size = raw->size;
		else
			channel->ring.tail += OP_MAX(raw->size, sizeof(*raw));
	}
	return channel->next_size;
}

static void consume(struct channel *channel)
{
	channel->ring.tail += channel->next_size;
	channel->next_size = 0;
}

/* Overflows are known both from records and from reading the event; each is reported once. */
static void report_overflow(struct channel *channel, uint64_t total, const struct opd_sink *sink)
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

/* Between two tracking records, samples commute: each ring is read in one run. Tells if any are left. */
static bool feed_samples(struct opd_live *live, uint64_t before, const struct opd_sink *sink)
{
	bool left = false;

	OP_EACH(channel, &live->sampling) {
		for (; peek(channel) && channel->next.time < before; consume(channel)) {
			if (is_overflow(&channel->next))
				report_overflow(channel, channel->lost_announced += channel->next.tally.count, sink);
			else
				sink->take(sink->self, &channel->next);
		}
		opd_ring_release(&channel->ring);
		left |= channel->next_size != 0;
	}
	return left;
}

static void feed_tracking(struct channel *channel, const struct opd_sink *sink)
{
	struct opd_record gap = { .type = OPD_GAP, .time = channel->next.time };

	sink->take(sink->self, is_overflow(&channel->next) ? &gap : &channel->next);
	consume(channel);
	/* The kernel announces a loss only once there is room again, after samples that it affects. */
	if (channel->gap_after && channel->ring.tail >= channel->gap_after) {
		channel->gap_after = 0;
		sink->take(sink->self, &gap);
	}
}

static bool is_full(const struct opd_ring *ring, uint64_t published_tail)
{
	return ring->head - published_tail + LARGEST_TRACKING_RECORD > ring->size;
}

/* The kernel had no more room than before, for as long as the drain took. */
static void release_tracking(struct channel *channel, const struct opd_sink *sink)
{
	opd_ring_release(&channel->ring);
	opd_ring_refresh(&channel->ring);
	if (is_full(&channel->ring, channel->released) && channel->ring.head > channel->ring.tail)
		channel->gap_after = channel->ring.head;
	else if (is_full(&channel->ring, channel->released))
		sink->take(sink->self, &(struct opd_record){ .type = OPD_GAP });
	channel->released = channel->ring.tail;
}

bool opd_live_drain(struct opd_live *live, const struct opd_sink *sink)
{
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
		if (is_full(&channel->ring, channel->released))
			channel->gap_after = channel->due = channel->ring.head;
	}
	for (;;) {
		struct channel *earliest = NULL;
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
		tracked = true;
	}
	OP_EACH(channel, &live->tracking)
		release_tracking(channel, sink);
	return tracked;
}

void opd_live_settle(struct opd_live *live, const struct opd_sink *sink)
{
	struct {
		uint64_t value, lost;
	} counts;

	OP_EACH(channel, &live->sampling)
		if (live->features.has[OPD_HAS_LOST_COUNT] &&
		    read(channel->fd, &counts, sizeof(counts)) == sizeof(counts))
			report_overflow(channel, counts.lost, sink);
}
