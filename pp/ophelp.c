/* ophelp: lists the events of a table. It needs none of libpp, so that boards can have it. */
#include "libop/event_listing.h"
#include "libop/event_places.h"
#include "libop/event_spec.h"
#include "libop/tool.h"

#include <inttypes.h>
#include <json-c/json_object.h>

enum format { TEXT, JSON, XML };
/* OProfile's default count, and how many times the smallest count it wants for call graphs. */
enum { DEFAULT_COUNT = 100000, CALLGRAPH_FACTOR = 15 };
enum { TIMER_COUNT = 1003009 /* nanoseconds: the default rate */ };

struct ophelp {
	char **cpu_type, **format, **callgraph;
	int check, ignore_count, unit_mask, extra_mask, get_default, get_cpu_type, list_cpu_types, xml;
};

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
	for (size_t i = 0; op_event_has_masks(event) && i < event->mask.entries.count; i++) {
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
		if (op_event_is_listed(patterns, event))
			json_object_array_add(events, describe_event(event));
	print_document(cpu_type, events);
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

static struct op_error *read_specs(const struct ophelp *self, struct op_event_catalog *catalog,
                                   const struct op_strings *lists, struct op_event_specs *specs)
{
	OP_STRINGS struct op_strings texts = { 0 };

	OP_EACH(list, lists)
		op_event_list_split(*list, &texts);
	if (!self->check && texts.count != 1)
		return op_fail_usage("--%s-mask needs one event", self->unit_mask ? "unit" : "extra");
	if (!texts.count)
		return op_fail_usage("--check-events needs the events, as --event takes them");
	OP_EACH(text, &texts)
		OP_TRY((self->ignore_count ? op_event_specs_add_counted : op_event_specs_add)(specs, catalog, *text));
	return NULL;
}

static struct op_error *check_callgraph_count(struct op_event_catalog *catalog, const struct op_event_spec *spec)
{
	const struct op_table_event *event = NULL;

	OP_TRY(op_event_catalog_find(catalog, spec->name, &event));
	if (spec->count && spec->count / CALLGRAPH_FACTOR < event->minimum)
		return op_fail_usage("with call graphs, %s needs a count of at least %d times %" PRIu64, spec->name,
		                     CALLGRAPH_FACTOR, event->minimum);
	return NULL;
}

static struct op_error *check_events(const struct ophelp *self, struct op_event_catalog *catalog,
                                     const struct op_strings *lists, uint64_t depth, bool as_json)
{
	OP_FREE_ITEMS struct op_event_specs specs = { 0 };

	OP_TRY(read_specs(self, catalog, lists, &specs));
	OP_EACH(spec, &specs)
		OP_TRY(depth ? check_callgraph_count(catalog, spec) : NULL);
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

static struct op_error *show_mask(const struct ophelp *self, struct op_event_catalog *catalog,
                                  const struct op_strings *lists)
{
	OP_FREE_ITEMS struct op_event_specs specs = { 0 };
	const struct op_table_event *event = NULL;

	OP_TRY(read_specs(self, catalog, lists, &specs));
	OP_EACH(spec, &specs) {
		OP_TRY(op_event_catalog_find(catalog, spec->name, &event));
		if (self->unit_mask && event->mask.preset_name)
			op_print_line(stdout, "%s", event->mask.preset_name);
		else
			printf("%" PRIu64 "\n", self->unit_mask ? event->mask.preset : spec->extra_mask);
	}
	return NULL;
}

/* What it prints is given to --event, so it must be an event that can be sampled. */
static void show_default(const struct ophelp *self, struct op_event_catalog *catalog)
{
	OP_FREE char *chosen = NULL;
	struct op_event_spec spec;

	if (!self->cpu_type && !op_pmu_has_cores()) {
		printf("cpu-clock:%d:0:1:1\n", TIMER_COUNT);
		return;
	}
	/* The portable event comes first, and the CPU's own replaces it. */
	for (size_t i = 0; i < catalog->table.events.count; i++) {
		const struct op_table_event *event = &catalog->table.events.items[i];

		if (!op_is_name_of_cycles(event->name))
			continue;
		OP_FREE char *text = op_format("%s:%" PRIu64 ":%" PRIu64 ":1:1", event->name,
		                               OP_MAX(event->minimum, DEFAULT_COUNT), event->mask.preset);

		if (!op_failed(op_event_spec_parse(catalog, text, &spec)))
			op_replace(&chosen, xstrdup(text));
	}
	op_print_line(stdout, "%s", chosen ? chosen : "default");
}

static bool lists_any(const struct op_event_table *table, const struct op_strings *patterns)
{
	OP_EACH(event, &table->events)
		if (op_event_is_listed(patterns, event))
			return true;
	return !patterns->count;
}

/* An argument that is no pattern may be a specification, or another name of an event. As a glob, it matches whole. */
static void resolve_names(const char *cpu_type, const struct op_event_table *table, struct op_strings *patterns)
{
	OP_EVENT_CATALOG struct op_event_catalog catalog = { xstrdup(cpu_type) };
	struct op_event_spec spec;

	OP_EACH(pattern, patterns)
		if (!lists_any(table, &(struct op_strings){ pattern, 1 }) &&
		    !op_failed(op_event_spec_parse(&catalog, *pattern, &spec)))
			op_replace(pattern, op_format("[%c]%s", *spec.name, spec.name + 1));
}

static struct op_error *list_events(const char *cpu_type, const struct op_event_table *table,
                                    struct op_strings *patterns, enum format format)
{
	resolve_names(cpu_type, table, patterns);
	if (!lists_any(table, patterns))
		return op_error_hint(op_fail("no event of %s matches '%s'", cpu_type, patterns->items[0]),
		                     "Without a pattern, ophelp lists them all.");
	if (format == JSON)
		print_json(cpu_type, table, patterns);
	else
		(format == XML ? op_print_events_xml : op_print_events)(stdout, cpu_type, table, patterns);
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
	static const char *const formats[] = { "text", "json", "xml", NULL };
	const struct ophelp *self = context;
	OP_EVENT_CATALOG struct op_event_catalog catalog = { op_copy(op_option_last(self->cpu_type)) };
	int questions = self->check + self->unit_mask + self->extra_mask + self->get_default;
	unsigned format = self->xml ? XML : TEXT;
	uint64_t depth = 0;

	OP_TRY(op_option_choice("format", self->format, formats, &format));
	if (self->callgraph)
		OP_TRY(op_error_prefix(op_parse_range(op_option_last(self->callgraph), 0, INT32_MAX, &depth),
		                       "--callgraph"));
	if (self->xml && format != XML)
		return op_fail_usage("--xml and --format contradict each other");
	if (questions > 1)
		return op_fail_usage(
			"give only one of --check-events, --unit-mask, --extra-mask and --get-default-event");
	if (self->list_cpu_types) {
		list_cpu_types();
		return NULL;
	}
	catalog.is_elsewhere = self->cpu_type && format != JSON; /* which has the encodings */
	OP_TRY(self->cpu_type && !questions ? op_cpu_events_load(catalog.cpu_type, &catalog.table)
	                                    : op_event_catalog_complete(&catalog));
	if (self->get_cpu_type)
		op_print_line(stdout, "%s", catalog.cpu_type);
	else if (self->get_default)
		show_default(self, &catalog);
	else if (self->check)
		return check_events(self, &catalog, &tool->arguments, depth, format == JSON);
	else if (questions)
		return show_mask(self, &catalog, &tool->arguments);
	else
		return list_events(catalog.cpu_type, &catalog.table, &tool->arguments, format);
	return NULL;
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
		OP_FLAG("ignore-count", 'i', &self.ignore_count, "the specifications have no COUNT, as for ocount"),
		OP_OPTION("callgraph", 0, &self.callgraph, "DEPTH",
		          "unless 0, --check-events wants 15 times the smallest count"),
		OP_FLAG("unit-mask", 'u', &self.unit_mask, "show the default unit mask of the event given"),
		OP_FLAG("extra-mask", 'E', &self.extra_mask,
		        "show the number that the given event's mask stands for, with its flags"),
		OP_FLAG("get-default-event", 'd', &self.get_default, "show the default event as a specification"),
		OP_OPTION("format", 0, &self.format, "FORMAT", "text (default), json or xml"),
		OP_FLAG("xml", 'X', &self.xml, "the same as --format=xml"),
		POPT_TABLEEND,
	};
	struct op_tool tool = {
		.name = "ophelp",
		.synopsis = "[OPTION...] [PATTERN... | EVENT...]",
		.epilogue = "A pattern is a part of a name, or a glob. OPROFILE_EVENTS_DIR names another directory of "
			    "tables.\n\n"
			    "Example:\n  ophelp cache\n",
		.options = options,
	};

	return op_tool_main(&tool, argc, argv, run, &self);
}
