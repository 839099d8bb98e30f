/* The page's samples by time. */
#include "libpp/format/html.h"

#include <inttypes.h>

/* Each slot repeats the stacks that ran in it, so a large profile gets fewer slots. */
enum { MAX_ENTRIES = 500000, LEAST_SLOTS = 8 };

static void join_slots(const struct odb_counts *timed, size_t group, const uint32_t *places, struct odb_counts *joined)
{
	odb_counts_deinit(joined);
	*joined = (struct odb_counts){ 0 };
	OP_EACH(entry, timed)
		if (entry->count)
			odb_counts_add(joined,
			               (entry->offset >> 32) / group << 32 | places[(uint32_t)entry->offset - 1],
			               entry->context, entry->count, entry->weight);
}

static void put_slots(FILE *out, const struct pp_timeline *timeline, size_t group)
{
	for (size_t first = 0; first < timeline->slots.count; first += group) {
		struct odb_span utc = timeline->slots.items[first].utc;

		for (size_t i = first; i < OP_MIN(first + group, timeline->slots.count); i++)
			pp_span_widen(&utc, timeline->slots.items[i].utc);
		fprintf(out, "%s{\"start\":%.3f,\"end\":%.3f}", first ? "," : "", (double)utc.start / 1e9,
		        (double)utc.end / 1e9);
	}
}

void pp_page_timeline(FILE *out, const struct pp_calls *calls, const uint32_t *places)
{
	const struct pp_timeline *timeline = &calls->profile->input->timeline;
	OP_AUTO(odb_counts_deinit) struct odb_counts joined = { 0 };
	size_t group = 1;

	if (!calls->timed.used) {
		fputs("null", out);
		return;
	}
	join_slots(&calls->timed, group, places, &joined);
	while (joined.used > MAX_ENTRIES && timeline->slots.count / group / 2 >= LEAST_SLOTS)
		join_slots(&calls->timed, group *= 2, places, &joined);
	OP_FREE struct odb_entry *entries = odb_counts_sorted(&joined);
	const struct odb_entry *entry = entries;

	fputs("{\"slots\":[", out);
	put_slots(out, timeline, group);
	fputs("],\"columns\":[", out);
	for (size_t column = 0; column < calls->columns; column++) {
		fputs(column ? ",[" : "[", out);
		for (const char *comma = ""; entry < entries + joined.used && entry->context == column; entry++) {
			fprintf(out, "%s%" PRIu64 ",%" PRIu32 ",%" PRIu64 ",%" PRIu64, comma, entry->offset >> 32,
			        (uint32_t)entry->offset, entry->count, entry->weight);
			comma = ",";
		}
		fputc(']', out);
	}
	fputs("]}", out);
}
