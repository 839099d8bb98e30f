#include "libpp/columns.h"

#include "libdb/oprofile_events.h"

#include <inttypes.h>

enum { MAX_COLUMNS = 4096 };

static const char *const axis_names[ODB_LABELS] = {
	[ODB_EVENT] = "event",
	[ODB_TGID] = "tgid",
	[ODB_TID] = "tid",
	[ODB_CPU] = "cpu",
};

static size_t add_event(struct pp_columns *columns, const struct odb_event *event, bool any_mask)
{
	struct pp_event *group = NULL;

	OP_EACH(known, &columns->events)
		if (strcmp(known->first->name, event->name) == 0 && known->first->kernel == event->kernel &&
		    known->first->user == event->user && (any_mask || known->first->unit_mask == event->unit_mask))
			group = known;
	if (!group)
		(group = OP_PUSH(&columns->events))->first = event;
	group->rates_differ |= group->first->period != event->period || group->first->frequency != event->frequency;
	group->sum.stored = odb_saturating_add(group->sum.stored, event->stored);
	OP_EACH(tally, &event->tallies)
		*odb_event_tally(&group->sum, tally->kind, tally->cause) += tally->count;
	return group - columns->events.items;
}

static bool varies(const struct odb_window *window, enum odb_label label)
{
	for (size_t i = 1; i < op_intern_count(&window->contexts); i++)
		if (odb_window_context(window, i)->labels[label] != odb_window_context(window, 0)->labels[label])
			return true;
	return false;
}

static bool has_threads(const struct odb_window *window)
{
	for (size_t i = 0; i < op_intern_count(&window->contexts); i++)
		if (odb_window_context(window, i)->labels[ODB_TID] != odb_window_context(window, i)->labels[ODB_TGID])
			return true;
	return false;
}

static struct op_error *choose_axis(struct pp_columns *columns, const struct odb_window *window,
                                    const struct pp_merging *merging)
{
	bool splits[ODB_LABELS] = {
		[ODB_EVENT] = columns->events.count > 1,
		[ODB_TGID] = !merging->tgid && varies(window, ODB_TGID),
		[ODB_TID] = !merging->tgid && !merging->tid && varies(window, ODB_TID),
		[ODB_CPU] = !merging->cpu && varies(window, ODB_CPU),
	};
	bool chosen = false;

	splits[ODB_TID] &= !splits[ODB_TGID] || has_threads(window);
	for (enum odb_label label = 0; label < ODB_LABELS; label++) {
		if (splits[label] && chosen)
			return op_error_hint(
				op_fail("the samples differ by both %s and %s, and columns can show only one",
			                axis_names[columns->axis], axis_names[label]),
				"Add --merge=%s, or select one with %s:VALUE; --merge=all merges all but events.",
				axis_names[label], axis_names[columns->axis]);
		if (splits[label])
			columns->axis = label;
		chosen |= splits[label];
	}
	return NULL;
}

static int compare_columns(const void *a, const void *b)
{
	return OP_COMPARE(((const struct pp_column *)a)->label, ((const struct pp_column *)b)->label);
}

static struct op_error *add_label_columns(struct pp_columns *columns, const struct odb_window *window)
{
	OP_INTERN struct op_intern seen = { 0 };

	for (size_t i = 0; i < op_intern_count(&window->contexts); i++) {
		uint64_t label = odb_window_context(window, i)->labels[columns->axis];

		if (op_intern(&seen, &label, sizeof(label)) == columns->count)
			OP_PUSH(columns)->label = label;
	}
	OP_SORT(columns, compare_columns);
	if (columns->count <= MAX_COLUMNS)
		return NULL;
	return op_error_hint(
		op_fail("the report would have %zu columns, and the limit is %d", columns->count, MAX_COLUMNS),
		"Add --merge=%s, or select with %s:LIST.", axis_names[columns->axis], axis_names[columns->axis]);
}

static int compare_combinations(const void *first, const void *second)
{
	const struct pp_column *a = first, *b = second;

	for (size_t i = 0; i < OP_COUNT(a->ids); i++)
		if (a->ids[i] != b->ids[i])
			return OP_COMPARE(a->ids[i], b->ids[i]);
	return OP_COMPARE(a->event, b->event);
}

static struct op_error *add_combinations(struct pp_columns *columns, const struct odb_window *window,
                                         const size_t *groups, const struct pp_merging *merging)
{
	size_t count = op_intern_count(&window->contexts);
	OP_FREE struct pp_column *wanted = xcalloc(count, sizeof(*wanted));
	OP_INTERN struct op_intern seen = { 0 };

	for (size_t i = 0; i < count; i++) {
		const uint64_t *labels = odb_window_context(window, i)->labels;
		uint64_t key[] = { merging->tgid ? 0 : labels[ODB_TGID],
			           merging->tgid || merging->tid ? 0 : labels[ODB_TID],
			           merging->cpu ? 0 : labels[ODB_CPU], groups[labels[ODB_EVENT] - 1] };

		wanted[i] = (struct pp_column){ .event = key[3], .ids = { key[0], key[1], key[2] } };
		if (op_intern(&seen, key, sizeof(key)) == columns->count)
			*OP_PUSH(columns) = wanted[i];
	}
	if (columns->count > MAX_COLUMNS)
		return op_error_hint(
			op_fail("the report would have %zu classes, and the limit is %d", columns->count, MAX_COLUMNS),
			"Add --merge=tgid or --merge=cpu, or select fewer.");
	OP_SORT(columns, compare_combinations);
	for (size_t i = 0; i < count; i++)
		columns->of_context[i] = (struct pp_column *)bsearch(&wanted[i], columns->items, columns->count,
		                                                     sizeof(*wanted), compare_combinations) -
		                         columns->items;
	return NULL;
}

struct op_error *pp_columns_init(struct pp_columns *columns, const struct odb_window *window,
                                 const struct pp_spec *spec, const struct pp_merging *merging)
{
	OP_FREE size_t *groups = xcalloc(window->events.count, sizeof(*groups));

	*columns = (struct pp_columns){ .of_context = xcalloc(op_intern_count(&window->contexts), sizeof(uint32_t)) };
	OP_EACH(event, &window->events)
		if (pp_spec_wants_event(spec, event))
			groups[event - window->events.items] = add_event(columns, event, merging->unit_mask);
	if (merging->all_axes)
		return add_combinations(columns, window, groups, merging);
	OP_TRY(choose_axis(columns, window, merging));
	if (columns->axis != ODB_EVENT)
		OP_TRY(add_label_columns(columns, window));
	for (size_t i = 0; columns->axis == ODB_EVENT && i < columns->events.count; i++)
		OP_PUSH(columns)->event = i;

	for (size_t i = 0; i < op_intern_count(&window->contexts); i++) {
		uint64_t label = odb_window_context(window, i)->labels[columns->axis];

		columns->of_context[i] =
			columns->axis == ODB_EVENT ? groups[label - 1] : OP_RANK(columns, label, label) - 1;
	}
	return NULL;
}

void pp_columns_deinit(struct pp_columns *columns)
{
	OP_EACH(event, &columns->events)
		odb_event_deinit(&event->sum);
	free(columns->events.items);
	free(columns->items);
	free(columns->of_context);
}

uint64_t pp_event_count(const struct pp_event *event)
{
	if ((event->first->period && !event->rates_differ) || !event->selected.samples ||
	    strcmp(event->first->name, ODB_OPROFILE_TIMER) == 0)
		return event->first->period;
	return event->selected.weight / event->selected.samples;
}

const char *pp_event_mode(const struct pp_event *event)
{
	return odb_event_mode(event->first);
}

char *pp_column_name(const struct pp_columns *columns, size_t column)
{
	const struct pp_event *event = &columns->events.items[columns->items[column].event];
	uint64_t label = columns->items[column].label;

	if (columns->axis == ODB_EVENT)
		return op_format("%s%s:%" PRIu64, event->first->name, pp_event_mode(event), pp_event_count(event));
	return label ? op_format("%s:%" PRIu64, axis_names[columns->axis], label - 1)
	             : op_format("%s:all", axis_names[columns->axis]);
}

struct pp_cell *pp_cells_create(const struct pp_columns *columns)
{
	return xcalloc(columns->count, sizeof(struct pp_cell));
}

void pp_cell_add(struct pp_cell *sum, struct pp_cell cell)
{
	sum->samples = odb_saturating_add(sum->samples, cell.samples);
	sum->weight = odb_saturating_add(sum->weight, cell.weight);
}

void pp_cells_add(const struct pp_columns *columns, struct pp_cell *sums, const struct pp_cell *cells)
{
	for (size_t i = 0; i < columns->count; i++)
		pp_cell_add(&sums[i], cells[i]);
}

double pp_percent(struct pp_cell part, struct pp_cell whole)
{
	return whole.weight ? 100 * ((double)part.weight / (double)whole.weight) : 0;
}

bool pp_cells_reach(const struct pp_columns *columns, const struct pp_cell *cells, const struct pp_cell *wholes,
                    double threshold)
{
	for (size_t i = 0; i < columns->count; i++)
		if (pp_percent(cells[i], wholes ? wholes[i] : columns->items[i].total) >= threshold)
			return true;
	return false;
}
