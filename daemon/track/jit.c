#include "daemon/track/jit.h"

#include "daemon/track/procfs.h"
#include "libop/file.h"

#include <fnmatch.h>

enum { MAX_NAMES = 1 << 19, MAX_NAME_BYTES = 32 << 20, MAX_TICKETS = 1 << 16 };
/* The log is any user's, and the rings wait while it is read. */
#define READING_TIME (50 * OP_MILLISECOND)
/* A file's times come from a clock that lags by up to a tick. */
#define TICK (10 * OP_MILLISECOND)

struct opd_jit *opd_jit_create(uint32_t pid)
{
	struct opd_jit *jit = xcalloc(1, sizeof(*jit));

	jit->pid = jit->tid = pid;
	jit->log.fd = jit->tmp = -1;
	return jit;
}

void opd_jit_destroy(struct opd_jit *jit)
{
	opd_code_log_deinit(&jit->log);
	opd_space_deinit(&jit->names);
	OP_EACH(sample, &jit->waiting)
		free(sample->frames);
	free(jit->waiting.items);
	free(jit->tickets.items);
	op_cleanup_close(&jit->tmp);
	free(jit);
}

bool opd_is_jitdump(const char *path)
{
	return fnmatch("jit-[0-9]*.dump", lbasename(path), 0) == 0;
}

void opd_jit_use_dump(struct opd_jit *jit, int fd)
{
	opd_code_log_deinit(&jit->log);
	opd_space_deinit(&jit->names);
	jit->log = (struct opd_code_log){ .fd = fd, .is_dump = true };
}

void opd_jit_hold(struct opd_jit *jit, uint32_t tid, const struct opd_sample *sample)
{
	size_t size = sample->depth * sizeof(*sample->frames);
	struct opd_sample *copy = OP_PUSH(&jit->waiting);

	*copy = *sample;
	copy->frames = xmemdup(sample->frames, size, size);
	jit->waiting_frames += sample->depth;
	jit->tid = tid;
}

static void find_perf_map(struct opd_jit *jit, struct opd_host *host, bool last_chance)
{
	struct stat status;

	if (!last_chance && op_now(CLOCK_MONOTONIC) < jit->next_search)
		return;
	jit->next_search = op_now(CLOCK_MONOTONIC) + OP_SECOND / 2;
	if (jit->tmp < 0 && opd_read_credentials(host, jit->tid, &jit->owner))
		jit->tmp = host->open_tmp(host, jit->tid);
	OP_CLOSE int fd = jit->tmp < 0 ? -1 : host->open_perf_map(host, jit->tmp, jit->owner.own_pid);

	/* Another user's file is a forgery, and one older than the process is that of an earlier holder of the PID. */
	if (fd >= 0 && fstat(fd, &status) == 0 && (status.st_uid == jit->owner.user || !status.st_uid) &&
	    op_nanoseconds(status.st_mtim) + 2 * TICK >= jit->owner.started)
		jit->log = (struct opd_code_log){ .fd = op_take_fd(&fd) };
}

/* Whether the log has said all there is to say about that time. A writer may hold back a reuse of an address. */
static bool vouches_for(const struct opd_jit *jit, uint64_t time)
{
	return time <= jit->known_until || !(jit->is_behind || (jit->log.is_dump && jit->log.unfinished));
}

/* Names what frames it can, and tells whether that leaves none waiting. */
static bool name_frames(const struct opd_jit *jit, struct opd_sample *sample, const struct opd_jit_sink *sink)
{
	bool complete = true;

	for (struct opd_frame *frame = sample->frames; frame < sample->frames + sample->depth; frame++) {
		const struct opd_mapping *code = frame->awaits_name ? opd_space_find(&jit->names, frame->offset) : NULL;

		if (code && code->since > sample->time) {
			frame->awaits_name = false;
		} else if (code && vouches_for(jit, sample->time)) {
			frame->symbol = op_intern_text(&sink->window->texts, code->backing->name) + 1;
			frame->symbol_start = code->start - code->offset;
			frame->awaits_name = false;
		}
		complete &= !frame->awaits_name;
	}
	return complete;
}

static void hand_over(struct opd_jit *jit, struct opd_sample *sample, const struct opd_jit_sink *sink)
{
	sink->count(sink->self, sample);
	jit->waiting_frames -= sample->depth;
	free(sample->frames);
}

/* Gives every frame that still waits one ticket, unique to this call. */
static void issue_tickets(struct opd_jit *jit, const struct opd_jit_sink *sink)
{
	uint64_t number = op_now(CLOCK_REALTIME) ^ (uint64_t)jit->pid << 40;
	uint32_t text = odb_window_ticket(sink->window, number);
	OP_INTERN struct op_intern addresses = { 0 };

	if (jit->tickets.count > MAX_TICKETS) {
		jit->tickets.count -= MAX_TICKETS / 2;
		memmove(jit->tickets.items, jit->tickets.items + MAX_TICKETS / 2,
		        jit->tickets.count * sizeof(struct opd_ticket));
	}
	size_t first = jit->tickets.count;

	OP_EACH(sample, &jit->waiting) {
		for (struct opd_frame *frame = sample->frames; frame < sample->frames + sample->depth; frame++) {
			if (!frame->awaits_name)
				continue;
			size_t index = first + op_intern(&addresses, &frame->offset, sizeof(frame->offset));

			if (index >= jit->tickets.count)
				*OP_PUSH(&jit->tickets) =
					(struct opd_ticket){ number, frame->offset, sample->time, sample->time };
			jit->tickets.items[index].first = OP_MIN(jit->tickets.items[index].first, sample->time);
			jit->tickets.items[index].last = OP_MAX(jit->tickets.items[index].last, sample->time);
			frame->symbol = text;
		}
		hand_over(jit, sample, sink);
	}
	jit->waiting.count = 0;
}

/* A name redeems a ticket only if its code was there from the first sample on. */
static void redeem_tickets(struct opd_jit *jit, const struct opd_jit_sink *sink)
{
	size_t left = 0;

	OP_EACH(ticket, &jit->tickets) {
		const struct opd_mapping *code = opd_space_find(&jit->names, ticket->address);

		if (!code || !vouches_for(jit, ticket->last))
			jit->tickets.items[left++] = *ticket;
		else if (code->since <= ticket->first)
			odb_window_add_late_name(
				sink->window,
				(struct odb_late_name){ ticket->number, ticket->address, code->start - code->offset,
			                                op_intern_text(&sink->window->texts, code->backing->name) });
	}
	jit->tickets.count = left;
}

static bool has_room(struct opd_jit *jit, const char *name)
{
	if ((jit->name_bytes += name ? strlen(name) : 0) > 2 * MAX_NAME_BYTES) {
		jit->name_bytes = 0;
		OP_EACH(code, &jit->names)
			jit->name_bytes += strlen(code->backing->name);
		if (jit->name_bytes > MAX_NAME_BYTES) {
			opd_space_deinit(&jit->names);
			jit->name_bytes = 0;
		}
	}
	return jit->names.count < MAX_NAMES;
}

static void add_name(struct opd_jit *jit, const struct opd_code *code, uint64_t written)
{
	bool fits = has_room(jit, code->name);
	const struct opd_mapping *moved = code->name ? NULL : opd_space_find(&jit->names, code->moved_from);
	struct opd_mapping mapping = { .start = code->start, .end = code->start + code->size, .since = code->time };
	size_t before = OP_RANK(&jit->names, start, mapping.end - 1);
	const struct opd_mapping *old =
		before && jit->names.items[before - 1].end > mapping.start ? &jit->names.items[before - 1] : NULL;

	/* Past the limit, or if we never saw what moved, the range at least loses its old name. */
	if (fits)
		mapping.backing = code->name ? opd_backing_create(OPD_BACKED_BY_NAME, code->name, NULL)
		                             : opd_backing_retain(moved ? moved->backing : NULL);
	/* Without times, all we know is that a reused address had changed hands when the file was last written. */
	if (!code->time && old) {
		bool repeated =
			old->start == mapping.start && code->name && strcmp(old->backing->name, code->name) == 0;

		mapping.since = repeated ? old->since : written + TICK;
	}
	if (moved)
		opd_space_map(&jit->names,
		              (struct opd_mapping){ .start = code->moved_from, .end = code->moved_from + code->size });
	opd_space_map(&jit->names, mapping);
}

static int compare_times(const void *a, const void *b)
{
	return OP_COMPARE(((const struct opd_sample *)a)->time, ((const struct opd_sample *)b)->time);
}

/* Applies the log's new entries, and tells if there were any. With times, each sample is named as things stood at its
 * own. */
static bool read_log(struct opd_jit *jit, struct opd_host *host, const struct opd_jit_sink *sink)
{
	uint64_t written = opd_code_log_refresh(&jit->log), now = opd_host_now(host);
	uint64_t age = op_now(CLOCK_REALTIME) - OP_MIN(written, op_now(CLOCK_REALTIME));
	uint64_t deadline = op_now(CLOCK_MONOTONIC) + READING_TIME;
	size_t done = 0, entries = 0;
	struct opd_code code;

	while (!(jit->is_behind = op_now(CLOCK_MONOTONIC) > deadline) && opd_code_log_next(&jit->log, &code)) {
		if (!code.size)
			continue;
		if (!entries++)
			OP_SORT(&jit->waiting, compare_times);
		code.time = host->shares_clock ? code.time : 0;
		jit->known_until = OP_MAX(jit->known_until, code.time);
		for (; done < jit->waiting.count && jit->waiting.items[done].time < code.time; done++) {
			name_frames(jit, &jit->waiting.items[done], sink);
			hand_over(jit, &jit->waiting.items[done], sink);
		}
		add_name(jit, &code, now - OP_MIN(age, now));
	}
	if (done)
		memmove(jit->waiting.items, jit->waiting.items + done,
		        (jit->waiting.count -= done) * OP_ITEM_SIZE(&jit->waiting));
	return entries;
}

void opd_jit_settle(struct opd_jit *jit, struct opd_host *host, bool all, const struct opd_jit_sink *sink)
{
	if (!jit->waiting.count && !jit->tickets.count)
		return;
	if (jit->log.is_replaced && !jit->log.is_dump)
		opd_code_log_deinit(&jit->log);
	if (jit->log.fd < 0)
		find_perf_map(jit, host, all);
	bool was_sure = vouches_for(jit, UINT64_MAX), news = jit->log.fd >= 0 && read_log(jit, host, sink);

	news |= was_sure != vouches_for(jit, UINT64_MAX);
	if (news)
		redeem_tickets(jit, sink);
	size_t left = news ? 0 : jit->tried;

	for (size_t i = left; i < jit->waiting.count; i++) {
		if (name_frames(jit, &jit->waiting.items[i], sink))
			hand_over(jit, &jit->waiting.items[i], sink);
		else
			jit->waiting.items[left++] = jit->waiting.items[i];
	}
	jit->waiting.count = left;
	if (all && left)
		issue_tickets(jit, sink);
	jit->tried = jit->waiting.count;
}
