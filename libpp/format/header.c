#include "libdb/oprofile_events.h"
#include "libpp/format/timed.h"

#include <inttypes.h>

enum { MAX_LISTED = 8 };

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

static char *describe_event(const struct pp_event *event)
{
	const struct odb_event *first = event->first;

	if (strcmp(first->name, ODB_OPROFILE_TIMER) == 0)
		return xstrdup("Profiling through timer interrupt");
	return op_format("Counted %s events (%s) with a unit mask of 0x%02" PRIx64 " (%s) count %" PRIu64, first->name,
	                 first->description, first->unit_mask, first->mask_description, pp_event_count(event));
}

static char *describe_account(const struct pp_event *event, const char *title)
{
	const struct odb_event *first = event->first;
	OP_FREE char *account = odb_event_account(&event->sum);
	OP_FREE char *rate = op_format(" at %" PRIu64 " Hz", first->frequency);
	OP_FREE char *selected = op_format("; %" PRIu64 " selected", event->selected.samples);

	return op_format("%s of %s%s%s: %s%s", title, first->name,
	                 !first->kernel ? " in user code"
	                 : !first->user ? " in kernel code"
	                                : "",
	                 event->rates_differ ? " at several rates"
	                 : first->frequency  ? rate
	                                     : "",
	                 account, event->selected.samples != event->sum.stored ? selected : "");
}

static char *describe_column(enum odb_label axis, uint64_t label)
{
	const char *title = axis == ODB_CPU   ? "Samples on CPU"
	                    : axis == ODB_TID ? "Processes with a thread ID of"
	                                      : "Processes with a thread group ID of";

	return label ? op_format("%s %" PRIu64, title, label - 1) : op_format("%s all", title);
}

static char *join_some(struct op_strings *items, const char *separator)
{
	OP_FREE char *some =
		op_strings_join(&(struct op_strings){ items->items, OP_MIN(items->count, MAX_LISTED) }, separator);

	return items->count > MAX_LISTED ? op_format("%s and %zu more", some, items->count - MAX_LISTED)
	                                 : xstrdup(some);
}

static char *describe_hosts(const struct pp_profile *profile)
{
	const char *only = op_facts_get(&profile->window->facts, "host");
	OP_STRINGS struct op_strings names = { 0 };

	OP_EACH(host, &profile->input->hosts)
		op_strings_add(&names, pp_host_name(host));
	OP_FREE char *list = join_some(&names, ", ");
	return names.count > 1 ? op_format("in all on %zu hosts (%s)", names.count, list)
	                       : op_format("on %s", only ? only : "an unknown host");
}

static void add_cpu(const struct odb_window *window, struct op_strings *cpus)
{
	const char *cpu = op_facts_get(&window->facts, "cpu"), *speed = op_facts_get(&window->facts, "mhz");

	cpu = cpu ? cpu : "unknown";
	if (speed && strcmp(speed, "0") != 0)
		op_note(cpus, "%s, speed %s MHz (estimated)", cpu, speed);
	else
		op_note(cpus, "%s", cpu);
}

static char *describe_cpus(const struct pp_profile *profile)
{
	OP_STRINGS struct op_strings cpus = { 0 };

	if (profile->input->hosts.count < 2)
		add_cpu(profile->window, &cpus);
	OP_EACH(host, &profile->input->hosts)
		add_cpu(host, &cpus);
	return join_some(&cpus, "; ");
}

/* NULL unless whole windows cover more than was asked for. */
static char *describe_widening(const struct pp_profile *profile)
{
	const struct pp_spec *spec = profile->input->spec;

	return pp_span_is_widened(spec->span, profile->window->utc) ? pp_span_text(spec->span) : NULL;
}

static void describe_probes(const struct odb_window *window, struct op_strings *lines)
{
	struct pp_probe_cost cost;

	if (!pp_probe_cost(window, &cost) || !cost.each)
		return;
	OP_FREE char *others = op_format("; %" PRIu64 " more cost processes outside the scope %s", cost.foreign_hits,
	                                 pp_format_duration(cost.foreign_hits * cost.each).text);

	op_strings_take(lines,
	                op_format("Probes: %" PRIu64 " hits at about %s each cost %s, which the times include%s",
	                          cost.hits, pp_format_duration(cost.each).text,
	                          pp_format_duration(cost.hits * cost.each).text, cost.foreign_hits ? others : ""));
}

static void describe_recording(const struct pp_profile *profile, bool is_baseline, struct op_strings *lines)
{
	const struct odb_window *window = profile->window;
	OP_FREE char *hosts = describe_hosts(profile);
	OP_FREE char *asked = describe_widening(profile);

	if (window->duration)
		op_strings_take(lines,
		                op_format("%s for %.1f s %s, from %s to %s",
		                          is_baseline ? "Baseline recorded" : "Recorded",
		                          (double)window->duration / 1e9, hosts, op_format_time(window->utc.start).text,
		                          op_format_time(window->utc.end).text));
	if (asked)
		op_strings_take(lines, op_format("%s to whole windows; asked for: %s",
		                                 is_baseline ? "Baseline widened" : "Widened", asked));
	OP_EACH(event, &profile->columns.events)
		op_strings_take(lines, describe_account(event, is_baseline ? "Baseline samples" : "Samples"));
	describe_probes(window, lines);
	OP_EACH(note, &window->notes)
		op_note(lines, "Warning: %s", *note);
}

void pp_header_lines(const struct pp_profile *profile, struct op_strings *lines)
{
	const struct pp_columns *columns = &profile->columns;
	OP_FREE char *cpus = describe_cpus(profile);

	op_strings_take(lines, op_format("CPU: %s", cpus));
	OP_EACH(event, &columns->events)
		op_strings_take(lines, describe_event(event));
	if (profile->baseline)
		describe_recording(profile->baseline, true, lines);
	describe_recording(profile, false, lines);
	OP_EACH(column, columns)
		if (columns->axis != ODB_EVENT)
			op_strings_take(lines, describe_column(columns->axis, column->label));
}

void pp_print_header(FILE *out, const struct pp_profile *profile, const char *prefix)
{
	OP_STRINGS struct op_strings lines = { 0 };

	pp_header_lines(profile, &lines);
	OP_EACH(line, &lines)
		op_print_line(out, "%s%s", prefix, *line);
}

static bool has_trouble(const struct odb_event *event)
{
	OP_EACH(tally, &event->tallies)
		if (tally->count && tally->kind != ODB_SET_ASIDE && !op_after(tally->cause, ODB_PROBE_HIT))
			return true;
	return false;
}

void pp_header_notes(const struct pp_profile *profile, struct op_strings *notes)
{
	OP_FREE char *asked = describe_widening(profile);

	if (asked)
		op_note(notes, "widened to whole windows, from %s to %s; asked for: %s",
		        op_format_time(profile->window->utc.start).text, op_format_time(profile->window->utc.end).text,
		        asked);
	OP_EACH(event, &profile->columns.events) {
		OP_FREE char *account = odb_event_account(&event->sum);

		if (has_trouble(&event->sum))
			op_note(notes, "warning: samples of %s: %s", event->first->name, account);
	}
	OP_EACH(note, &profile->window->notes)
		op_note(notes, "warning: %s", *note);
	if (profile->baseline)
		pp_header_notes(profile->baseline, notes);
}
