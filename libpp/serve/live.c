#include "libpp/serve/live.h"

#include "libdb/store.h"
#include "libop/control.h"
#include "libop/file.h"

#include <errno.h>
#include <fcntl.h>

/* The windows from the first snapshot's on. They go by sequence, since the clock may be stepped. */
struct sequel {
	const struct odb_window *first;
	struct odb_window sum;
	bool has_first;
};

struct op_error *pp_live_snapshot(const struct odb_origin *origin, const struct odb_filter *filter, bool *running,
                                  struct odb_window *window)
{
	OP_FREE char *path = op_tree_name(origin->tree, origin->store);
	OP_CLOSE int store = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	OP_BUFFER struct op_buffer snapshot = { 0 };
	OP_CLOSE int fd = -1;

	*running = false;
	if (store < 0)
		return errno == ENOENT ? NULL : op_fail_errno(errno, "cannot read %s", path);
	OP_TRY(op_control_ask(store, "snapshot", running, &snapshot));
	if (!snapshot.count)
		return NULL;
	OP_TRY(op_memory_file(snapshot.items, snapshot.count, &fd));
	return odb_window_read(fd, filter, window);
}

static bool is_selected(void *self, const struct odb_window *window, const struct odb_image *image,
                        const struct odb_context *context)
{
	const struct pp_spec *spec = ((const struct pp_input *)self)->spec;

	return pp_spec_wants_host(spec, window) && pp_spec_wants(spec, window, image, context);
}

/* Without a label, a filter on it would only ever yield an empty profile. */
static struct op_error *check_labels(const struct pp_spec *spec, const struct odb_window *window)
{
	static const struct {
		enum pp_tag tag;
		enum odb_label label;
		const char *name;
	} labels[] = { { PP_TGID, ODB_TGID, "tgid" },
		       { PP_TID, ODB_TID, "tid" },
		       { PP_CPU, ODB_CPU, "cpu" },
		       { PP_CGROUP, ODB_CGROUP, "cgroup" } };

	for (size_t i = 0; i < OP_COUNT(labels); i++) {
		bool filters =
			labels[i].tag == PP_CGROUP ? spec->texts[PP_CGROUP].count : spec->numbers[labels[i].tag].count;
		bool lacks = op_intern_count(&window->contexts);

		for (size_t j = 0; j < op_intern_count(&window->contexts); j++)
			lacks &= !odb_context_has(odb_window_context(window, j), labels[i].label);
		if (filters && lacks)
			return op_fail_usage("cannot select by %s:, which the daemon does not record", labels[i].name);
	}
	return NULL;
}

struct op_error *pp_live_init(struct pp_live *live, struct pp_input *input)
{
	const struct odb_origin *origin = input->origins.items;
	bool running = false;

	*live = (struct pp_live){ .input = input };
	if (!origin->is_archive)
		OP_TRY(pp_live_snapshot(origin, &(struct odb_filter){ is_selected, input, true }, &running,
		                        &live->first));
	live->began = op_now(CLOCK_MONOTONIC);
	if (!running)
		return op_error_hint(op_fail("no daemon is running on %s", origin->tree->prefix),
		                     "Start one with opctl --start, or ask for the past with since= and until=.");
	return check_labels(input->spec, &live->first);
}

static bool follows(void *self, const struct odb_head *head)
{
	return head->sequence >= ((const struct sequel *)self)->first->sequence;
}

static struct op_error *add_window(void *self, const struct odb_origin *origin, const struct odb_window *window)
{
	struct sequel *sequel = self;

	sequel->has_first |= memcmp(window->id, sequel->first->id, ODB_ID_SIZE) == 0;
	odb_window_merge(&sequel->sum, window, ODB_SUM);
	return NULL;
}

/* `counts` holds `first` once from each snapshot. */
static void subtract_counts(struct odb_counts *counts, const struct odb_counts *first)
{
	struct odb_counts rest = { 0 };

	odb_counts_reserve(&rest, counts->count / 2);
	OP_EACH(entry, counts) {
		const struct odb_entry *known =
			entry->count ? odb_counts_find(first, entry->offset, entry->context) : NULL;

		odb_counts_add(&rest, entry->offset, entry->context,
		               entry->count - (known ? OP_MIN(2 * known->count, entry->count) : 0),
		               entry->weight - (known ? OP_MIN(2 * known->weight, entry->weight) : 0));
	}
	odb_counts_deinit(counts);
	*counts = rest;
}

/* Both began by merging the same window, so their indices agree. */
static void subtract(struct odb_window *sum, const struct odb_window *first)
{
	for (size_t i = 0; i < first->databases.count; i++)
		subtract_counts(&sum->databases.items[i].counts, &first->databases.items[i].counts);
	subtract_counts(&sum->stacks.counts, &first->stacks.counts);
	OP_EACH(known, &first->events) {
		struct odb_event *event = &sum->events.items[known - first->events.items];

		event->stored -= OP_MIN(2 * known->stored, event->stored);
		OP_EACH(tally, &known->tallies) {
			uint64_t *count = odb_event_tally(event, tally->kind, tally->cause);

			*count -= OP_MIN(2 * tally->count, *count);
		}
	}
	sum->duration -= OP_MIN(2 * first->duration, sum->duration);
	sum->utc.start = first->utc.end;
	sum->boot_time.start = first->boot_time.end;
}

struct op_error *pp_live_finish(struct pp_live *live, struct odb_window *result)
{
	struct sequel sequel = { .first = &live->first };
	ODB_SCAN struct odb_scan scan = { .filter = { is_selected, live->input, true },
		                          .visit = add_window,
		                          .self = &sequel,
		                          .wants_window = follows };
	ODB_WINDOW struct odb_window first = { 0 };

	odb_window_merge(&first, &live->first, ODB_SUM);
	odb_window_merge(&sequel.sum, &live->first, ODB_SUM);
	struct op_error *error = odb_scan_session(&scan, live->input->origins.items, ODB_CURRENT);

	if (!error)
		error = odb_scan_finish(&scan);
	if (!error && !sequel.has_first)
		error = op_error_hint(op_fail("the session was reset, saved or rolled up meanwhile"), "Try again.");
	if (!error) {
		subtract(&sequel.sum, &first);
		odb_window_merge(result, &sequel.sum, ODB_SUM);
		OP_EACH(message, &scan.skipped)
			op_note(&result->notes, "%s", *message);
	}
	odb_window_deinit(&sequel.sum);
	return error;
}

void pp_live_deinit(struct pp_live *live)
{
	odb_window_deinit(&live->first);
}
