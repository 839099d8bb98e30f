#include "daemon/count/results.h"

#include "libop/file.h"

#include <inttypes.h>

enum { LABEL_GAP = 8, PLACE_WIDTH = 10, COUNT_WIDTH = 25 };

struct row {
	size_t event;
	uint64_t place;
	uint64_t count, enabled, running;
	uint64_t covered; /* the enabled time of those counters that ran at all */
};

struct rows {
	struct row *items;
	size_t count, room;
};

static uint64_t scale(uint64_t value, uint64_t part, uint64_t whole)
{
	if (!part || part == whole)
		return value;
	double scaled = (double)value * (double)whole / (double)part + 0.5;

	return scaled < 0x1p64 ? (uint64_t)scaled : UINT64_MAX;
}

/* Each counter is scaled by its own share, since a busy CPU and an idle one need not have had the same. */
static void make_rows(const struct opd_results_layout *layout, const struct opd_counters *counters, struct rows *rows)
{
	OP_RESERVE(rows, layout->labels.count);
	for (size_t i = 0; !layout->separate && i < layout->labels.count; i++)
		OP_PUSH(rows)->event = i;
	OP_EACH(counter, &counters->opened) {
		const struct opd_reading *reading = &counter->latest;
		struct row *row = layout->separate ? OP_PUSH(rows) : &rows->items[counter->event];

		row->event = counter->event;
		row->place = counter->place;
		row->count += scale(reading->value, reading->running, reading->enabled);
		row->enabled += reading->enabled;
		row->running += reading->running;
		row->covered += reading->running ? reading->enabled : 0;
	}
	OP_EACH(row, rows)
		row->count = scale(row->count, row->covered, row->enabled);
}

/* A thread that slept throughout has no enabled time, and nothing of it was missed. */
static double percent_counted(const struct row *row)
{
	return row->enabled ? 100 * (double)row->running / (double)row->enabled : 100;
}

static void print_time(FILE *out, const struct opd_results_layout *layout)
{
	uint64_t now = op_now(CLOCK_REALTIME);

	fprintf(out, "%s%" PRIu64,
	        layout->brief ? "timestamp," : "\nCurrent time (seconds since epoch): ", now / OP_SECOND);
	if (layout->interval % OP_SECOND)
		fprintf(out, ".%" PRIu64, now % OP_SECOND / (OP_SECOND / 10));
	fputc('\n', out);
}

static void print_elapsed(FILE *out, uint64_t elapsed)
{
	uint64_t seconds = elapsed / OP_SECOND, minutes = seconds / 60;

	fputs("\nEvents were actively counted for ", out);
	if (minutes)
		fprintf(out, "%" PRIu64 " minute%s and %" PRIu64 " seconds.\n", minutes, minutes > 1 ? "s" : "",
		        seconds % 60);
	else if (seconds)
		fprintf(out, "%.1f seconds.\n", (double)elapsed / 1e9);
	else
		fprintf(out, "%" PRIu64 " nanoseconds.\n", elapsed);
}

static void print_brief(FILE *out, const struct opd_results_layout *layout, const struct rows *rows)
{
	OP_EACH(row, rows) {
		const char *label = layout->labels.items[row->event], *quote = strchr(label, ',') ? "\"" : "";

		if (layout->separate)
			fprintf(out, "%" PRIu64 ",", row->place);
		op_print_line(out, "%s%s%s,%" PRIu64 ",%.2f", quote, label, quote, row->count, percent_counted(row));
	}
}

static int print_in_thousands(FILE *out, uint64_t number)
{
	if (number < 1000)
		return fprintf(out, "%u", (unsigned)number);
	int width = print_in_thousands(out, number / 1000);

	return width + fprintf(out, ",%03u", (unsigned)(number % 1000));
}

static void print_table(FILE *out, const struct opd_results_layout *layout, const struct rows *rows, bool on_cpus)
{
	bool scaled = false;
	int width = 0;

	OP_EACH(label, &layout->labels)
		width = OP_MAX(width, (int)strlen(*label) + 1 + LABEL_GAP);
	OP_EACH(row, rows)
		scaled |= row->running < row->enabled;
	op_print_line(out, "Event counts (%s) for %s:", scaled ? "scaled" : "actual", layout->subject);
	fprintf(out, "\t%-*s", width, "Event");
	if (layout->separate)
		fprintf(out, "%-*s", PLACE_WIDTH, on_cpus ? "CPU" : "Task ID");
	fprintf(out, "%-*s%% time counted\n", COUNT_WIDTH, "Count");
	OP_EACH(row, rows) {
		fputc('\t', out);
		op_print(out, "%-*s", width, layout->labels.items[row->event]);
		if (layout->separate)
			fprintf(out, "%-*" PRIu64, PLACE_WIDTH, row->place);
		int used = print_in_thousands(out, row->count);

		fprintf(out, "%*s", OP_MAX(COUNT_WIDTH - used, 1), "");
		if (row->enabled && !row->running)
			fputs("Event not counted\n", out);
		else
			fprintf(out, "%.2f\n", percent_counted(row));
	}
}

void opd_print_results(FILE *out, const struct opd_results_layout *layout, const struct opd_counters *counters,
                       uint64_t elapsed)
{
	OP_FREE_ITEMS struct rows rows = { 0 };

	make_rows(layout, counters, &rows);
	if (layout->interval)
		print_time(out, layout);
	else if (!layout->brief)
		print_elapsed(out, elapsed);
	if (layout->brief)
		print_brief(out, layout, &rows);
	else
		print_table(out, layout, &rows, counters->kind == OPD_ON_CPUS);
}
