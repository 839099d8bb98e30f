/* ophelp: lists the events of a table. It needs none of libpp, so that boards can have it. */
#include "libop/event_table.h"
#include "libop/naming.h"
#include "libop/tool.h"

#include <inttypes.h>
#include <json-c/json_object.h>

struct ophelp {
	char **cpu_type, **format;
};

static bool is_listed(const struct op_strings *patterns, const struct op_table_event *event)
{
	OP_EACH(pattern, patterns)
		if (strcasestr(event->name, *pattern) || op_same_event_name(event->name, *pattern))
			return true;
	return !patterns->count || op_text_matches(patterns, event->name);
}

static bool has_masks(const struct op_table_event *event)
{
	return event->mask.name && strcmp(event->mask.name, "zero") != 0;
}

static void print_event(const struct op_table_event *event, size_t counters)
{
	op_print(stdout, "%s: (counter: %s", event->name,
	         !event->counters.count || event->counters.count == counters ? "all" : "");
	for (size_t i = 0; event->counters.count != counters && i < event->counters.count; i++)
		printf("%s%" PRIu64, i ? ", " : "", event->counters.items[i]);
	fputs(")\n\t", stdout);
	op_print_line(stdout, "%s (min count: %" PRIu64 ")", event->description, event->minimum);
	if (!has_masks(event))
		return;
	printf("\tUnit masks (default 0x%" PRIx64 ")\n\t----------\n", event->mask.preset);
	OP_EACH(entry, &event->mask.entries) {
		printf("\t0x%02" PRIx64 ": ", entry->value);
		if (entry->name)
			op_print(stdout, "(name=%s) ", entry->name);
		op_print_line(stdout, "%s", entry->description);
	}
}

static void add_text(json_object *object, const char *key, const char *text)
{
	OP_FREE char *escaped = text ? op_escape(text, true) : NULL;

	json_object_object_add(object, key, text ? json_object_new_string(escaped) : NULL);
}

static json_object *describe_event(const struct op_table_event *event)
{
	static const char *const families[] = { "raw", "hardware", "software", "cache" };
	json_object *object = json_object_new_object(), *counters = json_object_new_array(),
		    *masks = json_object_new_array();

	add_text(object, "name", event->name);
	json_object_object_add(object, "code", json_object_new_uint64(event->code));
	add_text(object, "family", families[event->family]);
	OP_EACH(counter, &event->counters)
		json_object_array_add(counters, json_object_new_uint64(*counter));
	json_object_object_add(object, "counters", counters);
	json_object_object_add(object, "minimum", json_object_new_uint64(event->minimum));
	add_text(object, "description", event->description);
	for (size_t i = 0; has_masks(event) && i < event->mask.entries.count; i++) {
		json_object *mask = json_object_new_object();

		json_object_object_add(mask, "value", json_object_new_uint64(event->mask.entries.items[i].value));
		add_text(mask, "name", event->mask.entries.items[i].name);
		add_text(mask, "description", event->mask.entries.items[i].description);
		json_object_array_add(masks, mask);
	}
	json_object_object_add(object, "unit_masks", masks);
	return object;
}

static void print_json(const char *cpu_type, const struct op_event_table *table, const struct op_strings *patterns)
{
	json_object *document = json_object_new_object(), *events = json_object_new_array();

	json_object_object_add(document, "version", json_object_new_int(1));
	add_text(document, "cpu_type", cpu_type);
	json_object_object_add(document, "events", events);
	OP_EACH(event, &table->events)
		if (is_listed(patterns, event))
			json_object_array_add(events, describe_event(event));
	puts(json_object_to_json_string_ext(document, JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(document);
}

static void print_text(const char *cpu_type, const struct op_event_table *table, const struct op_strings *patterns)
{
	size_t counters = 0;

	OP_EACH(event, &table->events)
		OP_EACH(counter, &event->counters)
			counters = OP_MAX(counters, *counter + 1);
	op_print_line(stdout, "opscope: available events for CPU type \"%s\"", lbasename(cpu_type));
	putchar('\n');
	OP_EACH(event, &table->events)
		if (is_listed(patterns, event))
			print_event(event, counters);
}

static struct op_error *run(struct op_tool *tool, void *context)
{
	static const char *const formats[] = { "text", "json", NULL };
	const struct ophelp *self = context;
	const char *cpu_type = self->cpu_type ? op_option_last(self->cpu_type) : OP_PORTABLE_TABLE;
	OP_EVENT_TABLE struct op_event_table table = { 0 };
	unsigned as_json = 0;
	bool any = !tool->arguments.count;

	OP_TRY(op_option_choice("format", self->format, formats, &as_json));
	OP_TRY(op_event_table_load(cpu_type, &table));
	OP_EACH(event, &table.events)
		any |= is_listed(&tool->arguments, event);
	if (!any)
		return op_error_hint(op_fail("no event of %s matches '%s'", cpu_type, tool->arguments.items[0]),
		                     "Without a pattern, ophelp lists them all.");
	(as_json ? print_json : print_text)(cpu_type, &table, &tool->arguments);
	return NULL;
}

int main(int argc, const char **argv)
{
	struct ophelp self = { 0 };
	struct poptOption options[] = {
		OP_OPTION("cpu-type", 'c', &self.cpu_type, "ARCH/CPU",
		          "the table to list (default: " OP_PORTABLE_TABLE ")"),
		OP_OPTION("format", 0, &self.format, "FORMAT", "text (default) or json"),
		POPT_TABLEEND,
	};
	struct op_tool tool = {
		.name = "ophelp",
		.synopsis = "[OPTION...] [PATTERN...]",
		.epilogue = "A pattern is a part of a name, or a glob. OPROFILE_EVENTS_DIR names another directory of "
			    "tables.\n\n"
			    "Example:\n  ophelp cache\n",
		.options = options,
	};

	return op_tool_main(&tool, argc, argv, run, &self);
}
