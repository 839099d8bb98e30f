#include "libpp/timeline.h"

static uint64_t length_of(struct odb_span span)
{
	return span.end > span.start ? span.end - span.start : 0;
}

static uint64_t middle_of(struct odb_span span)
{
	return span.start + length_of(span) / 2;
}

bool pp_span_takes(struct odb_span wanted, struct odb_span window)
{
	struct odb_span shared = { OP_MAX(wanted.start, window.start), OP_MIN(wanted.end, window.end) };
	uint64_t shorter = OP_MIN(length_of(wanted), length_of(window));

	if (!length_of(window))
		return window.start >= wanted.start && window.start < wanted.end;
	return length_of(shared) > OP_MIN(shorter / 20, OP_SECOND);
}

bool pp_span_is_widened(struct odb_span wanted, struct odb_span covered)
{
	return length_of((struct odb_span){ covered.start, wanted.start }) >= OP_SECOND ||
	       length_of((struct odb_span){ wanted.end, covered.end }) >= OP_SECOND;
}

void pp_span_widen(struct odb_span *span, struct odb_span other)
{
	*span = (struct odb_span){ OP_MIN(span->start, other.start), OP_MAX(span->end, other.end) };
}

char *pp_span_text(struct odb_span wanted)
{
	if (wanted.end == UINT64_MAX)
		return op_format("since %s", op_format_time(wanted.start).text);
	if (!wanted.start)
		return op_format("until %s", op_format_time(wanted.end).text);
	return op_format("since %s until %s", op_format_time(wanted.start).text, op_format_time(wanted.end).text);
}

static int compare_lengths(const void *a, const void *b)
{
	return OP_COMPARE(length_of(*(const struct odb_span *)a), length_of(*(const struct odb_span *)b));
}

static int compare_middles(const void *a, const void *b)
{
	return OP_COMPARE(middle_of(*(const struct odb_span *)a), middle_of(*(const struct odb_span *)b));
}

static size_t count_slots(const struct pp_spans *windows, uint64_t step)
{
	size_t count = 0;

	OP_EACH(window, windows)
		count += window == windows->items || middle_of(window[-1]) / step != middle_of(*window) / step;
	return count;
}

uint64_t pp_timeline_step(struct pp_spans *windows, size_t most)
{
	static const uint64_t seconds[] = { 1,   2,    5,    10,   15,   30,    60,    120,   300,
		                            600, 1200, 1800, 3600, 7200, 10800, 21600, 43200, 86400 };
	size_t at = 0;

	/* In steps shorter than the usual window, two hosts' windows of one minute might not meet. */
	OP_SORT(windows, compare_lengths);
	uint64_t usual = windows->count ? length_of(windows->items[windows->count / 2]) : 0;

	OP_SORT(windows, compare_middles);
	while (at + 1 < OP_COUNT(seconds) && (seconds[at + 1] * OP_SECOND <= usual + usual / 20 ||
	                                      count_slots(windows, seconds[at] * OP_SECOND) > most))
		at++;
	uint64_t step = seconds[at] * OP_SECOND;

	while (step < UINT64_MAX / 2 && count_slots(windows, step) > most)
		step *= 2;
	return step;
}

uint64_t pp_timeline_add(struct pp_timeline *timeline, const struct odb_window *window)
{
	uint64_t key = middle_of(window->utc) / timeline->step;
	size_t rank = OP_RANK(&timeline->slots, key, key);

	if (!rank || timeline->slots.items[rank - 1].key != key) {
		OP_PUSH(&timeline->slots);
		struct pp_slot *place = &timeline->slots.items[rank++];

		memmove(place + 1, place, (timeline->slots.count - rank) * sizeof(*place));
		*place = (struct pp_slot){ key, window->utc, 0 };
	}
	struct pp_slot *slot = &timeline->slots.items[rank - 1];

	pp_span_widen(&slot->utc, window->utc);
	slot->duration = odb_saturating_add(slot->duration, window->duration);
	return key;
}

const struct pp_slot *pp_timeline_slot(const struct pp_timeline *timeline, uint64_t key)
{
	return &timeline->slots.items[OP_RANK(&timeline->slots, key, key) - 1];
}
