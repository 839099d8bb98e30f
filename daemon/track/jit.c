#include "daemon/track/jit.h"

#include "daemon/track/procfs.h"
#include "libop/file.h"

#include <fnmatch.h>

enum { MAX_NAMES = 1 << 19, MAX_ENTRIES_AT_ONCE = 1 << 20 };
/* A file's times come from a clock that lags by up to a tick. */
#define TICK (10 * OP_MILLISECOND)

struct opd_jit *opd_jit_create(uint32_t pid)
{
	struct opd_jit *jit = xcalloc(1, sizeof(*jit));

	jit->pid = jit->tid = pid;
	jit->log.fd = -1;
	return jit;
}

void opd_jit_destroy(struct opd_jit *jit)
{
	opd_code_log_deinit(&jit->log);
	opd_space_deinit(&jit->names);
	free(jit->waiting.items);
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

static void find_perf_map(struct opd_jit *jit, struct opd_host *host, bool last_chance)
{
	struct stat status;

	if (!last_chance && op_now(CLOCK_MONOTONIC) < jit->next_search)
		return;
	/* Soon again after the first miss, since a short process takes its /tmp with it. */
	jit->next_search = op_now(CLOCK_MONOTONIC) + (jit->next_search ? OP_SECOND : 0);
	jit->owner_known = jit->owner_known || opd_read_credentials(host, jit->tid, &jit->owner);
	OP_CLOSE int fd = jit->owner_known ? host->open_perf_map(host, jit->tid, jit->owner.own_pid,
	                                                         jit->owner.own_pid == jit->pid)
	                                   : -1;

	/* Another user's file is a forgery, and one older than the process is that of an earlier holder of the PID. */
	if (fd >= 0 && fstat(fd, &status) == 0 && (status.st_uid == jit->owner.user || !status.st_uid) &&
	    op_nanoseconds(status.st_mtim) + 2 * TICK >= jit->owner.started)
		jit->log.fd = op_take_fd(&fd);
}

static bool name_sample(const struct opd_jit *jit, const struct opd_jit_sample *sample, bool all,
                        const struct opd_jit_sink *sink)
{
	const struct opd_mapping *code = opd_space_find(&jit->names, sample->address);
	/* What the writer still holds back may give the address to other code. */
	bool vouched = !jit->log.is_dump || !jit->log.unfinished || sample->time <= jit->known_until;

	if (code && vouched && code->since <= sample->time)
		sink->count(sink->self, sample, code->backing->name, code->start - code->offset);
	else if (all || (code && code->since > sample->time))
		sink->count(sink->self, sample, NULL, 0);
	else
		return false;
	return true;
}

static void add_name(struct opd_jit *jit, const struct opd_code *code, uint64_t written)
{
	const struct opd_mapping *moved = code->name ? NULL : opd_space_find(&jit->names, code->moved_from);
	struct opd_mapping mapping = { .start = code->start, .end = code->start + code->size, .since = code->time };
	size_t before = OP_RANK(&jit->names, start, mapping.end - 1);
	const struct opd_mapping *old =
		before && jit->names.items[before - 1].end > mapping.start ? &jit->names.items[before - 1] : NULL;

	/* Past the limit, or if we never saw what moved, the range at least loses its old name. */
	if (jit->names.count < MAX_NAMES)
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
	return OP_COMPARE(((const struct opd_jit_sample *)a)->time, ((const struct opd_jit_sample *)b)->time);
}

/* Applies the log's new entries. With times, each sample is named as the names stood at its own. */
static void read_log(struct opd_jit *jit, struct opd_host *host, const struct opd_jit_sink *sink)
{
	uint64_t written = 0;
	size_t done = 0, entries = 0;
	struct opd_code code;

	if (!opd_code_log_refresh(&jit->log, &written))
		opd_space_deinit(&jit->names);
	uint64_t age = op_now(CLOCK_REALTIME) - OP_MIN(written, op_now(CLOCK_REALTIME)), now = opd_host_now(host);

	while (entries < MAX_ENTRIES_AT_ONCE && opd_code_log_next(&jit->log, &code)) {
		if (!entries++)
			OP_SORT(&jit->waiting, compare_times);
		code.time = host->shares_clock ? code.time : 0;
		jit->known_until = OP_MAX(jit->known_until, code.time);
		for (; done < jit->waiting.count && jit->waiting.items[done].time < code.time; done++)
			name_sample(jit, &jit->waiting.items[done], true, sink);
		add_name(jit, &code, now - OP_MIN(age, now));
	}
	jit->log.unfinished |= entries == MAX_ENTRIES_AT_ONCE;
	if (entries)
		jit->tried = 0;
	if (done)
		memmove(jit->waiting.items, jit->waiting.items + done,
		        (jit->waiting.count -= done) * OP_ITEM_SIZE(&jit->waiting));
}

void opd_jit_settle(struct opd_jit *jit, struct opd_host *host, bool all, const struct opd_jit_sink *sink)
{
	if (!jit->waiting.count)
		return;
	if (jit->log.fd < 0)
		find_perf_map(jit, host, all);
	bool was_unfinished = jit->log.unfinished;

	if (jit->log.fd >= 0)
		read_log(jit, host, sink);
	size_t left = all || was_unfinished != jit->log.unfinished ? 0 : jit->tried;

	for (size_t i = left; i < jit->waiting.count; i++)
		if (!name_sample(jit, &jit->waiting.items[i], all, sink))
			jit->waiting.items[left++] = jit->waiting.items[i];
	jit->tried = jit->waiting.count = left;
}
