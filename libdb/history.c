#include "libdb/history.h"

#include "libdb/container.h"
#include "libdb/window_file.h"
#include "libop/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

uint64_t odb_disk_bytes(int dir, const char *name)
{
	struct stat status;

	return fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW)
	               ? 0
	               : OP_MAX((uint64_t)status.st_size, (uint64_t)status.st_blocks * 512);
}

static void note_uses(struct odb_counts *uses, const struct odb_head *head)
{
	OP_EACH(prefix, &head->images) {
		struct odb_entry *entry = odb_counts_entry(uses, *prefix, 0);

		entry->count = OP_MAX(entry->count, OP_MAX(head->sequence, 1));
	}
}

/* Across a reboot, only the time since then is sure to have passed. */
static uint64_t time_between(const struct odb_head *before, const struct odb_head *after)
{
	if (after->boot && after->boot == before->boot && after->boot_time.end >= before->boot_time.end)
		return after->boot_time.end - before->boot_time.end;
	uint64_t own = after->boot_time.end - OP_MIN(after->boot_time.start, after->boot_time.end);

	return OP_MAX(own, OP_MIN(after->boot_time.end, after->utc.end - OP_MIN(before->utc.end, after->utc.end)));
}

static void append(struct odb_history *history, int dir, const char *name, struct odb_head *head, bool is_readable)
{
	struct odb_past *past = OP_PUSH(&history->windows), *before = history->windows.count > 1 ? past - 1 : NULL;

	note_uses(&history->last_uses, head);
	odb_head_deinit(head);
	*past = (struct odb_past){ .head = is_readable || !before ? *head : before->head,
		                   .bytes = odb_disk_bytes(dir, name),
		                   .is_stuck = !is_readable || head->partial || head->minor > ODB_MINOR };
	snprintf(past->name.text, sizeof(past->name.text), "%s", name);
	past->clock = before ? odb_saturating_add(before->clock, time_between(&before->head, &past->head)) : 0;
	history->bytes += past->bytes;
	for (struct odb_past *earlier = before;
	     earlier && earlier >= history->windows.items && head->boot && earlier->head.boot == head->boot &&
	     odb_is_undated(&earlier->head) && !odb_is_undated(head);
	     earlier--)
		odb_head_redate(&earlier->head, head);
}

static struct op_error *read_head(int dir, const char *name, struct odb_head *head)
{
	OP_CLOSE int fd = -1;

	OP_TRY(op_open_regular(dir, name, O_NOFOLLOW, &fd));
	return odb_head_read(fd, head);
}

static bool is_window(const char *name)
{
	return op_ends_with(name, ODB_WINDOW_SUFFIX) && strlen(name) < sizeof(struct odb_window_name);
}

static struct op_error *remove_window(struct odb_history *history, int dir, const struct odb_past *past)
{
	if (unlinkat(dir, past->name.text, 0) && errno != ENOENT)
		return op_fail_errno(errno, "cannot remove %s", past->name.text);
	history->bytes -= past->bytes;
	return NULL;
}

static struct op_error *load_current(struct odb_history *history)
{
	OP_STRINGS struct op_strings names = { 0 };
	OP_INTERN struct op_intern replaced = { 0 };
	OP_CLOSE int dir = -1;
	size_t kept = 0;

	OP_TRY(odb_store_open_session(history->store, ODB_CURRENT, true, &dir));
	OP_TRY(op_list_directory(dir, &names));
	OP_EACH(name, &names) {
		ODB_HEAD struct odb_head head = { 0 };

		if (!is_window(*name))
			continue;
		struct op_error *error = read_head(dir, *name, &head);

		/* That may have been a roll-up, whose windows must not be rolled up again. */
		if (error && error->errnum && error->errnum != ENOTSUP)
			return op_error_prefix(error, "cannot read %s", *name);
		bool is_readable = !op_failed(error);

		for (size_t at = 0; is_readable && at < head.replaces.count; at += ODB_ID_SIZE)
			op_intern(&replaced, head.replaces.items + at, ODB_ID_SIZE);
		if (is_readable && !head.minor && history->spares_old)
			note_uses(&history->saved, &head);
		else
			append(history, dir, *name, &head, is_readable);
	}
	OP_EACH(past, &history->windows) {
		if (!past->is_stuck && op_intern_find(&replaced, past->head.id, ODB_ID_SIZE, NULL))
			OP_TRY(remove_window(history, dir, past));
		else
			history->windows.items[kept++] = *past;
	}
	history->windows.count = kept;
	return NULL;
}

static struct op_error *load_saved(struct odb_history *history, const char *session)
{
	OP_STRINGS struct op_strings names = { 0 };
	OP_CLOSE int dir = -1;

	OP_TRY(odb_store_open_session(history->store, session, false, &dir));
	OP_TRY(op_list_directory(dir, &names));
	OP_EACH(name, &names) {
		ODB_HEAD struct odb_head head = { 0 };

		OP_TRY(is_window(*name) ? read_head(dir, *name, &head) : NULL);
		note_uses(&history->saved, &head);
	}
	return NULL;
}

struct op_error *odb_history_load(struct odb_history *history)
{
	OP_STRINGS struct op_strings sessions = { 0 };

	odb_history_deinit(history);
	OP_TRY(op_list_directory(history->store->samples, &sessions));
	OP_EACH(session, &sessions)
		if (**session != '.' && strcmp(*session, ODB_CURRENT) != 0)
			history->saved_is_unknown |= op_failed(load_saved(history, *session));
	OP_TRY(load_current(history));
	history->is_loaded = true;
	return NULL;
}

struct op_error *odb_history_add(struct odb_history *history, const struct odb_window *window)
{
	ODB_HEAD struct odb_head head = { 0 };
	OP_CLOSE int dir = -1;

	if (!history->is_loaded)
		return odb_history_load(history);
	history->is_loaded = false;
	OP_TRY(odb_store_open_session(history->store, ODB_CURRENT, false, &dir));
	odb_head_of(window, &head);
	append(history, dir, odb_window_name(window).text, &head, true);
	history->is_loaded = true;
	return NULL;
}

uint64_t odb_history_age(const struct odb_history *history, size_t index)
{
	return history->windows.items[history->windows.count - 1].clock - history->windows.items[index].clock;
}

static struct op_error *merge_in(int dir, const struct odb_past *past, struct odb_window *sum)
{
	ODB_WINDOW struct odb_window window = { 0 };
	ODB_HEAD struct odb_head head = { 0 };
	OP_CLOSE int fd = -1;

	OP_TRY(op_open_regular(dir, past->name.text, O_NOFOLLOW, &fd));
	OP_TRY(odb_head_read(fd, &head));
	OP_TRY(odb_window_read(fd, NULL, &window));
	window.utc = past->head.utc;
	odb_window_merge(sum, &window, ODB_SUM);
	op_write_bytes(&sum->replaces, head.id, ODB_ID_SIZE);
	op_write_bytes(&sum->replaces, head.replaces.items, head.replaces.count);
	return NULL;
}

static void cut_out(struct odb_history *history, size_t first, size_t count)
{
	struct odb_past *all = history->windows.items;

	history->windows.count -= count;
	memmove(all + first, all + first + count, (history->windows.count - first) * sizeof(*all));
}

struct op_error *odb_history_roll_up(struct odb_history *history, size_t first, size_t count, uint64_t grain)
{
	struct odb_past *group = history->windows.items + first, *last = group + count - 1;
	ODB_WINDOW struct odb_window sum = { 0 };
	OP_CLOSE int dir = -1;
	struct op_identity hash;

	OP_TRY(odb_store_open_session(history->store, ODB_CURRENT, false, &dir));
	for (struct odb_past *past = group; past <= last; past++) {
		struct op_error *error = merge_in(dir, past, &sum);

		past->is_stuck = error && (!error->errnum || error->errnum == ENOENT);
		OP_TRY(op_error_prefix(error, "cannot roll up %s", past->name.text));
	}
	op_identity_of_bytes(sum.replaces.items, sum.replaces.count, &hash);
	memcpy(sum.id, hash.bytes, ODB_ID_SIZE);
	sum.sequence = last->head.sequence;
	sum.grain = grain;
	history->is_loaded = false;
	OP_TRY(odb_store_seal(history->store, &sum));
	for (struct odb_past *past = group; past <= last; past++)
		OP_TRY(remove_window(history, dir, past));
	last->name = odb_window_name(&sum);
	odb_head_of(&sum, &last->head);
	odb_head_deinit(&last->head);
	last->bytes = odb_disk_bytes(dir, last->name.text);
	history->bytes += last->bytes;
	cut_out(history, first, count - 1);
	history->is_loaded = true;
	return NULL;
}

struct op_error *odb_history_drop_oldest(struct odb_history *history)
{
	OP_CLOSE int dir = -1;

	OP_TRY(odb_store_open_session(history->store, ODB_CURRENT, false, &dir));
	OP_TRY(remove_window(history, dir, history->windows.items));
	history->dropped_through = history->windows.items->head.sequence;
	cut_out(history, 0, 1);
	return NULL;
}

void odb_history_deinit(struct odb_history *history)
{
	free(history->windows.items);
	odb_counts_deinit(&history->last_uses);
	odb_counts_deinit(&history->saved);
	*history = (struct odb_history){ history->store, history->spares_old };
}
