#include "libpp/serve/metrics.h"

#include "libdb/store.h"
#include "libop/cgroup.h"
#include "libpp/serve/live.h"
#include "libpp/timeline.h"

#include <inttypes.h>
#include <sys/stat.h>

#define RECENT (300 * OP_SECOND)

enum { MOST_SERIES = 20 };

struct history {
	struct odb_span recent, all;
	uint64_t windows;
	struct odb_window sum; /* of the recent ones */
};

struct series {
	const char *labels;
	uint64_t value;
};

/* One metric's series. They are summed by their labels as written, since a repeated one spoils a scrape. */
struct family {
	struct op_intern labels; /* parallel to the items */
	struct series *items;
	size_t count, room;
};

static void put_label(struct op_buffer *out, const char *name, const char *raw)
{
	OP_FREE char *text = op_escape(raw, false);

	op_write_bytes(out, name, strlen(name));
	op_write_bytes(out, "=\"", 2);
	for (const char *c = text; *c; c++) {
		if (*c == '"' || *c == '\\')
			op_write_bytes(out, "\\", 1);
		op_write_bytes(out, c, 1);
	}
	op_write_bytes(out, "\"", 1);
}

/* `name` may be NULL. */
static void add_series(struct family *family, const char *event, const char *name, const char *text, uint64_t value)
{
	OP_BUFFER struct op_buffer labels = { 0 };

	put_label(&labels, "event", event);
	if (name) {
		op_write_bytes(&labels, ",", 1);
		put_label(&labels, name, text);
	}
	uint32_t index = op_intern(&family->labels, labels.items, labels.count);

	if (index >= family->count)
		OP_PUSH(family)->labels = op_intern_key(&family->labels, index);
	family->items[index].value = odb_saturating_add(family->items[index].value, value);
}

static void put_head(FILE *out, const char *name, const char *help)
{
	fprintf(out, "# HELP opscope_%s %s\n# TYPE opscope_%s gauge\n", name, help, name);
}

static void put_gauge(FILE *out, const char *name, const char *help, double value)
{
	put_head(out, name, help);
	fprintf(out, "opscope_%s %.15g\n", name, value);
}

static int compare_series(const void *first, const void *second)
{
	const struct series *a = first, *b = second;

	return a->value != b->value ? OP_COMPARE(b->value, a->value) : strcmp(a->labels, b->labels);
}

/* Prints the largest series, and empties the family. */
static void put_family(FILE *out, const char *name, const char *help, struct family *family, size_t most)
{
	OP_SORT(family, compare_series);
	put_head(out, name, help);
	for (size_t i = 0; i < OP_MIN(family->count, most); i++)
		fprintf(out, "opscope_%s{%s} %" PRIu64 "\n", name, family->items[i].labels, family->items[i].value);
	op_intern_deinit(&family->labels);
	free(family->items);
	*family = (struct family){ 0 };
}

static void put_events(FILE *out, const struct odb_window *sum)
{
	struct family stored = { 0 }, lost = { 0 }, aside = { 0 };

	OP_EACH(event, &sum->events) {
		add_series(&stored, event->name, NULL, NULL, event->stored);
		add_series(&lost, event->name, NULL, NULL, odb_event_total(event, ODB_LOST));
		OP_EACH(tally, &event->tallies)
			if (tally->kind == ODB_SET_ASIDE)
				add_series(&aside, event->name, "cause", tally->cause, tally->count);
	}
	put_family(out, "recent_samples", "Samples stored in the recent windows.", &stored, SIZE_MAX);
	put_family(out, "recent_lost_samples", "Samples lost in the recent windows.", &lost, SIZE_MAX);
	put_family(out, "recent_set_aside_samples", "Samples left out on purpose, such as the idle loop's.", &aside,
	           SIZE_MAX);
}

static void put_busiest(FILE *out, const struct odb_window *sum)
{
	OP_FREE uint64_t *samples = xcalloc(op_intern_count(&sum->contexts), sizeof(*samples));
	struct family apps = { 0 }, cgroups = { 0 };

	OP_EACH(database, &sum->databases)
		OP_EACH(entry, &database->counts)
			if (entry->count)
				samples[entry->context] = odb_saturating_add(samples[entry->context], entry->count);
	for (size_t i = 0; i < op_intern_count(&sum->contexts); i++) {
		const struct odb_context *context = odb_window_context(sum, i);
		const char *event = sum->events.items[odb_context_get(context, ODB_EVENT)].name;
		OP_FREE char *cgroup = op_cgroup_name(odb_context_text(sum, context, ODB_CGROUP));

		add_series(&apps, event, "app", odb_context_text(sum, context, ODB_APP), samples[i]);
		if (*cgroup)
			add_series(&cgroups, event, "cgroup", cgroup, samples[i]);
	}
	put_family(out, "recent_app_samples", "Recent samples of the busiest applications.", &apps, MOST_SERIES);
	put_family(out, "recent_cgroup_samples", "Recent samples of the busiest cgroups.", &cgroups, MOST_SERIES);
}

static uint64_t bytes_in(const struct odb_origin *origin, const char *folder)
{
	OP_FREE char *directory = op_format("%s/%s", origin->store, folder);
	OP_FREE char *place = op_tree_name(origin->tree, directory);
	OP_STRINGS struct op_strings names = { 0 };
	uint64_t bytes = 0;

	op_failed(origin->tree->list(origin->tree, directory, &names));
	OP_EACH(name, &names) {
		OP_FREE char *path = op_format("%s/%s", place, *name);
		struct stat status;

		bytes += lstat(path, &status) ? 0 : status.st_size;
	}
	return bytes;
}

static bool is_recent(void *self, const struct odb_head *head)
{
	struct history *history = self;

	if (!history->windows++)
		history->all = head->utc;
	pp_span_widen(&history->all, head->utc);
	return pp_span_takes(history->recent, head->utc);
}

static bool wants_all(void *self, const struct odb_window *window, const struct odb_image *image,
                      const struct odb_context *context)
{
	return true;
}

static struct op_error *add_window(void *self, const struct odb_origin *origin, const struct odb_window *window)
{
	odb_window_merge(&((struct history *)self)->sum, window, ODB_SUM);
	return NULL;
}

static void history_deinit(struct history *history)
{
	odb_window_deinit(&history->sum);
}

struct op_error *pp_metrics_write(FILE *out, const struct odb_origin *origin, uint64_t now)
{
	OP_AUTO(history_deinit) struct history history = { .recent = { now - OP_MIN(now, RECENT), now + RECENT } };
	ODB_SCAN struct odb_scan scan = {
		.filter = { wants_all }, .visit = add_window, .self = &history, .wants_window = is_recent
	};
	ODB_WINDOW struct odb_window open = { 0 };
	bool running = false;

	OP_TRY(pp_live_snapshot(origin, &scan.filter, &running, &open));
	OP_TRY(odb_scan_session(&scan, origin, ODB_CURRENT));
	OP_TRY(odb_scan_finish(&scan));
	put_gauge(out, "daemon_up", "Whether the daemon answers.", running);
	put_gauge(out, "windows", "Windows in the current session.", (double)history.windows);
	put_gauge(out, "unreadable_windows", "Windows that were found damaged.", (double)scan.skipped.count);
	put_gauge(out, "samples_bytes", "Size of the current session's windows.",
	          (double)bytes_in(origin, ODB_SAMPLES "/" ODB_CURRENT));
	put_gauge(out, "images_bytes", "Size of the kept images.", (double)bytes_in(origin, ODB_IMAGES));
	if (history.windows) {
		put_gauge(out, "history_start_timestamp_seconds", "When the oldest window begins.",
		          (double)history.all.start / 1e9);
		put_gauge(out, "history_end_timestamp_seconds", "When the newest window ends.",
		          (double)history.all.end / 1e9);
	}
	put_gauge(out, "recent_seconds", "Time sampled in the windows of the last five minutes.",
	          (double)history.sum.duration / 1e9);
	put_events(out, &history.sum);
	put_busiest(out, &history.sum);
	return NULL;
}
