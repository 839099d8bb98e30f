/* ophelp: lists the events of a table. It needs none of libpp, so that boards can have it. */
#include "libop/event_places.h"
#include "libop/event_spec.h"
#include "libop/naming.h"
#include "libop/tool.h"

#include <inttypes.h>
#include <json-c/json_object.h>

struct ophelp {
	char **cpu_type, **format;
	int check, get_cpu_type, list_cpu_types;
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
	if (*event->description)
		op_print(stdout, "%s", event->description);
	else
		printf("Event 0x%" PRIx64, event->code);
	printf(" (min count: %" PRIu64 ")\n", event->minimum);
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
	static const char *const families[] = { "raw", "hardware", "software", "cache", "sysfs", "raw" };
	struct op_encoding listed = { .config = { event->code } };
	bool has_code = event->family != OP_EVENT_SYSFS ||
	                !op_failed(op_pmu_encode(event->pmu, event->terms ? event->terms : event->name, &listed));
	json_object *object = json_object_new_object(), *counters = json_object_new_array(),
		    *masks = json_object_new_array();

	add_text(object, "name", event->name);
	json_object_object_add(object, "code", has_code ? json_object_new_uint64(listed.config[0]) : NULL);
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

/* Takes over `events`. */
static void print_document(const char *cpu_type, json_object *events)
{
	json_object *document = json_object_new_object();

	json_object_object_add(document, "version", json_object_new_int(1));
	add_text(document, "cpu_type", cpu_type);
	json_object_object_add(document, "events", events);
	puts(json_object_to_json_string_ext(document, JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(document);
}

static void print_json(const char *cpu_type, const struct op_event_table *table, const struct op_strings *patterns)
{
	json_object *events = json_object_new_array();

	OP_EACH(event, &table->events)
		if (is_listed(patterns, event))
			json_object_array_add(events, describe_event(event));
	print_document(cpu_type, events);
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

static json_object *describe_spec(const struct op_event_spec *spec)
{
	static const char *const words[] = { "config", "config1", "config2" };
	json_object *object = json_object_new_object();

	add_text(object, "name", spec->name);
	json_object_object_add(object, "counter", spec->counter < 0 ? NULL : json_object_new_int(spec->counter));
	json_object_object_add(object, "type", json_object_new_uint64(spec->encoding.type));
	for (size_t i = 0; i < OP_COUNT(words); i++)
		json_object_object_add(object, words[i], json_object_new_uint64(spec->encoding.config[i]));
	return object;
}

static struct op_error *check_events(struct op_event_catalog *catalog, const struct op_strings *lists, bool as_json)
{
	OP_FREE_ITEMS struct op_event_specs specs = { 0 };
	OP_STRINGS struct op_strings texts = { 0 };

	OP_EACH(list, lists)
		op_event_list_split(*list, &texts);
	if (!texts.count)
		return op_fail_usage("--check-events needs the events, as --event takes them");
	OP_EACH(text, &texts)
		OP_TRY(op_event_specs_add(&specs, catalog, *text));
	OP_TRY(op_event_specs_place(&specs));
	if (as_json) {
		json_object *events = json_object_new_array();

		OP_EACH(spec, &specs)
			json_object_array_add(events, describe_spec(spec));
		print_document(catalog->cpu_type, events);
		return NULL;
	}
	OP_EACH(spec, &specs)
		printf("%d ", spec->counter < 0 ? (int)(spec - specs.items) : spec->counter);
	putchar('\n');
	return NULL;
}

static struct op_error *list_events(const char *cpu_type, const struct op_event_table *table,
                                    const struct op_strings *patterns, bool as_json)
{
	bool any = !patterns->count;

	OP_EACH(event, &table->events)
		any |= is_listed(patterns, event);
	if (!any)
		return op_error_hint(op_fail("no event of %s matches '%s'", cpu_type, patterns->items[0]),
		                     "Without a pattern, ophelp lists them all.");
	(as_json ? print_json : print_text)(cpu_type, table, patterns);
	return NULL;
}

static void list_cpu_types(void)
{
	OP_STRINGS struct op_strings names = { 0 };

	op_event_table_names(&names);
	OP_EACH(name, &names)
		op_print_line(stdout, "%s", *name);
}

static struct op_error *run(struct op_tool *tool, void *context)
{
	static const char *const formats[] = { "text", "json", NULL };
	const struct ophelp *self = context;
	OP_EVENT_CATALOG struct op_event_catalog catalog = { op_copy(op_option_last(self->cpu_type)) };
	unsigned as_json = 0;

	OP_TRY(op_option_choice("format", self->format, formats, &as_json));
	if (self->list_cpu_types) {
		list_cpu_types();
		return NULL;
	}
	OP_TRY(self->cpu_type && !self->check ? op_cpu_events_load(catalog.cpu_type, &catalog.table)
	                                      : op_event_catalog_complete(&catalog));
	if (self->get_cpu_type) {
		op_print_line(stdout, "%s", catalog.cpu_type);
		return NULL;
	}
	return self->check ? check_events(&catalog, &tool->arguments, as_json)
	                   : list_events(catalog.cpu_type, &catalog.table, &tool->arguments, as_json);
}

int main(int argc, const char **argv)
{
	struct ophelp self = { 0 };
	struct poptOption options[] = {
		OP_OPTION("cpu-type", 'c', &self.cpu_type, "ARCH/CPU",
		          "list this CPU's events (default: all that can be named on this machine)"),
		OP_FLAG("get-cpu-type", 'r', &self.get_cpu_type, "show this machine's CPU type"),
		OP_FLAG("list-cpu-types", 0, &self.list_cpu_types, "show the CPU types that have a table"),
		OP_FLAG("check-events", 'e', &self.check,
		        "check the event specifications given, and show each one's counter"),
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
