#include "libpp/format/format.h"

#include <inttypes.h>

struct op_short_text pp_format_percent(double percent)
{
	struct op_short_text out;

	if (percent <= 0)
		snprintf(out.text, sizeof(out.text), "%7d", 0);
	else if (percent <= 0.001)
		snprintf(out.text, sizeof(out.text), "%7.1e", percent);
	else
		snprintf(out.text, sizeof(out.text), "%7.*f", percent < 99.99995 ? 4 : 3, percent);
	return out;
}

struct odb_frame pp_line_at(struct pp_binary *binary, uint64_t address)
{
	const struct pp_frames *frames = pp_binary_frames(binary, address, false);

	return frames->count && frames->items[0].line ? frames->items[0]
	                                              : (struct odb_frame){ .function = "", .file = "" };
}

static void print_event(FILE *out, const struct pp_event *event, const char *prefix)
{
	const struct odb_event *first = event->first;

	op_print_line(out, "%sCounted %s events (%s) with a unit mask of 0x%02" PRIx64 " (%s) count %" PRIu64, prefix,
	              first->name, first->description, first->unit_mask, first->mask_description,
	              pp_event_count(event));
}

static void print_account(FILE *out, const struct pp_event *event, const char *prefix)
{
	const struct odb_event *first = event->first;
	OP_FREE char *account = odb_event_account(&event->sum);

	op_print(out, "%sSamples of %s", prefix, first->name);
	if (!first->kernel || !first->user)
		op_print(out, " in %s code", first->kernel ? "kernel" : "user");
	if (event->rates_differ)
		op_print(out, " at several rates");
	else if (first->frequency)
		op_print(out, " at %" PRIu64 " Hz", first->frequency);
	op_print(out, ": %s", account);
	if (event->selected.samples != event->sum.stored)
		op_print(out, "; %" PRIu64 " selected", event->selected.samples);
	fputc('\n', out);
}

static void print_column(FILE *out, enum odb_label axis, uint64_t label, const char *prefix)
{
	const char *title = axis == ODB_CPU   ? "Samples on CPU"
	                    : axis == ODB_TID ? "Processes with a thread ID of"
	                                      : "Processes with a thread group ID of";

	if (label)
		op_print_line(out, "%s%s %" PRIu64, prefix, title, label - 1);
	else
		op_print_line(out, "%s%s all", prefix, title);
}

void pp_print_header(FILE *out, const struct pp_profile *profile, const char *prefix)
{
	const struct odb_window *window = profile->window;
	const struct pp_columns *columns = &profile->columns;
	const char *cpu = op_facts_get(&window->facts, "cpu"), *speed = op_facts_get(&window->facts, "mhz");
	const char *host = op_facts_get(&window->facts, "host");

	op_print(out, "%sCPU: %s", prefix, cpu ? cpu : "unknown");
	if (speed && strcmp(speed, "0") != 0)
		op_print(out, ", speed %s MHz (estimated)", speed);
	fputc('\n', out);
	OP_EACH(event, &columns->events)
		print_event(out, event, prefix);
	if (window->duration)
		op_print_line(out, "%sRecorded for %.1f s on %s, from %s to %s", prefix, (double)window->duration / 1e9,
		              host ? host : "an unknown host", op_format_time(window->utc.start).text,
		              op_format_time(window->utc.end).text);
	OP_EACH(event, &columns->events)
		print_account(out, event, prefix);
	OP_EACH(note, &window->notes)
		op_print_line(out, "%sWarning: %s", prefix, *note);
	OP_EACH(column, columns)
		if (columns->axis != ODB_EVENT)
			print_column(out, columns->axis, column->label, prefix);
}

void pp_header_notes(const struct pp_profile *profile, struct op_strings *notes)
{
	OP_EACH(event, &profile->columns.events) {
		OP_FREE char *account = odb_event_account(&event->sum);

		if (odb_event_total(&event->sum, ODB_LOST) || odb_event_total(&event->sum, ODB_INCIDENT))
			op_note(notes, "warning: samples of %s: %s", event->first->name, account);
	}
	OP_EACH(note, &profile->window->notes)
		op_note(notes, "warning: %s", *note);
}
