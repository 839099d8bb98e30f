#include "libop/event_listing.h"

#include "libop/naming.h"

#include <inttypes.h>

enum { MASKED_COUNTERS = 32 };

bool op_event_is_listed(const struct op_strings *patterns, const struct op_table_event *event)
{
	OP_EACH(pattern, patterns)
		if (strcasestr(event->name, *pattern) || op_same_event_name(event->name, *pattern))
			return true;
	return !patterns->count || op_text_matches(patterns, event->name);
}

bool op_event_has_masks(const struct op_table_event *event)
{
	return event->mask.name && strcmp(event->mask.name, "zero") != 0;
}

static size_t count_counters(const struct op_event_table *table)
{
	size_t counters = 0;

	OP_EACH(event, &table->events)
		OP_EACH(counter, &event->counters)
			counters = OP_MAX(counters, *counter + 1);
	return counters;
}

static char *describe(const struct op_table_event *event)
{
	return *event->description ? xstrdup(event->description) : op_format("Event 0x%" PRIx64, event->code);
}

static void print_event(FILE *out, const struct op_table_event *event, size_t counters)
{
	OP_FREE char *description = describe(event);

	op_print(out, "%s: (counter: %s", event->name,
	         !event->counters.count || event->counters.count == counters ? "all" : "");
	for (size_t i = 0; event->counters.count != counters && i < event->counters.count; i++)
		fprintf(out, "%s%" PRIu64, i ? ", " : "", event->counters.items[i]);
	fputs(")\n\t", out);
	op_print_line(out, "%s (min count: %" PRIu64 ")", description, event->minimum);
	if (!op_event_has_masks(event))
		return;
	fprintf(out, "\tUnit masks (default 0x%" PRIx64 ")\n\t----------\n", event->mask.preset);
	OP_EACH(entry, &event->mask.entries) {
		fprintf(out, "\t0x%02" PRIx64 ": ", entry->value);
		if (entry->name)
			op_print(out, "(name=%s) ", entry->name);
		op_print_line(out, "%s", entry->description);
	}
}

void op_print_events(FILE *out, const char *cpu_type, const struct op_event_table *table,
                     const struct op_strings *patterns)
{
	size_t counters = count_counters(table);

	op_print_line(out, "opscope: available events for CPU type \"%s\"", lbasename(cpu_type));
	fputc('\n', out);
	OP_EACH(event, &table->events)
		if (op_event_is_listed(patterns, event))
			print_event(out, event, counters);
}

static void print_attribute(FILE *out, const char *name, const char *text)
{
	static const char special[] = "&<>\"\t";
	static const char *const entities[] = { "&amp;", "&lt;", "&gt;", "&quot;", "&#9;" };
	OP_FREE char *printable = op_escape(text, true);

	fprintf(out, " %s=\"", name);
	for (const char *c = printable; *c; c++) {
		if (strchr(special, *c))
			fputs(entities[strchr(special, *c) - special], out);
		else
			fputc(*c, out);
	}
	fputc('"', out);
}

/* An event that names no counter can use any. */
static uint32_t counter_mask(const struct op_table_event *event, size_t counters)
{
	uint32_t mask = 0;

	for (size_t i = 0; i < MASKED_COUNTERS; i++)
		if (event->counters.count ? op_numbers_contain(&event->counters, i) : !counters || i < counters)
			mask |= UINT32_C(1) << i;
	return mask;
}

static void print_event_xml(FILE *out, const struct op_table_event *event, size_t counters)
{
	static const char *const types[] = {
		[OP_MASK_MANDATORY] = "mandatory", [OP_MASK_EXCLUSIVE] = "exclusive", [OP_MASK_BITMASK] = "bitmask"
	};
	OP_FREE char *description = describe(event);

	fputs("<event", out);
	print_attribute(out, "event_name", event->name);
	print_attribute(out, "desc", description);
	fprintf(out, " counter_mask=\"%" PRIu32 "\" min_count=\"%" PRIu64 "\"%s>\n", counter_mask(event, counters),
	        event->minimum, op_event_has_masks(event) ? "" : "/");
	if (!op_event_has_masks(event))
		return;
	fprintf(out, "<unit_masks default=\"%" PRIu64 "\" category=\"%s\">\n", event->mask.preset,
	        types[event->mask.type]);
	OP_EACH(entry, &event->mask.entries) {
		fputs("<unit_mask", out);
		if (entry->name)
			print_attribute(out, "name", entry->name);
		fprintf(out, " mask=\"%" PRIu64 "\"", entry->value);
		print_attribute(out, "desc", entry->description);
		fputs("/>\n", out);
	}
	fputs("</unit_masks>\n</event>\n", out);
}

void op_print_events_xml(FILE *out, const char *cpu_type, const struct op_event_table *table,
                         const struct op_strings *patterns)
{
	OP_FREE char *title = op_format("opscope: available events for CPU type \"%s\"", lbasename(cpu_type));
	size_t counters = count_counters(table);

	fputs("<help_events schemaversion=\"2.0\">\n<header", out);
	print_attribute(out, "title", title);
	fputs(" doc=\"\"/>\n", out);
	OP_EACH(event, &table->events)
		if (op_event_is_listed(patterns, event))
			print_event_xml(out, event, counters);
	fputs("</help_events>\n", out);
}
