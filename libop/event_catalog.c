#include "libop/event_catalog.h"

#include "libop/cpu_type.h"
#include "libop/event_places.h"
#include "libop/naming.h"
#include "libop/pfm.h"

#include <inttypes.h>
#include <unistd.h>

bool op_is_name_of_cycles(const char *name)
{
	static const char *const names[] = { "CPU_CLK_UNHALTED", "CPU_CYCLES", "CYCLES", "CPU_CLK" };

	for (size_t i = 0; i < OP_COUNT(names); i++)
		if (op_same_event_name(names[i], name))
			return true;
	return false;
}

struct op_error *op_cpu_events_load(const char *cpu_type, struct op_event_table *table)
{
	OP_FREE char *path = op_event_table_path(cpu_type, "events");

	return op_after(cpu_type, OP_PFM_PREFIX) && access(path, F_OK) ? op_pfm_add_events(cpu_type, table)
	                                                               : op_event_table_load(cpu_type, table);
}

static struct op_error *load_portable(struct op_event_catalog *catalog)
{
	return catalog->table.events.count ? NULL : op_event_table_load(OP_PORTABLE_TABLE, &catalog->table);
}

struct op_error *op_event_catalog_complete(struct op_event_catalog *catalog)
{
	OP_AUTO(op_facts_deinit) struct op_facts facts = { 0 };

	if (catalog->is_complete)
		return NULL;
	OP_TRY(load_portable(catalog));
	if (!catalog->cpu_type) {
		op_machine_describe(&facts);
		OP_TRY(op_detect_cpu_type(&facts, &catalog->cpu_type));
	}
	if (!catalog->cpu_type && !(catalog->cpu_type = op_pfm_cpu_type()))
		catalog->cpu_type = xstrdup(OP_PORTABLE_TABLE);
	if (strcmp(catalog->cpu_type, OP_PORTABLE_TABLE) != 0)
		OP_TRY(op_cpu_events_load(catalog->cpu_type, &catalog->table));
	op_pmu_add_events(&catalog->table);
	catalog->is_complete = true;
	return NULL;
}

/* An event that no table has, because its name spells out its code. */
static const struct op_table_event *add_spelt_out(struct op_event_table *table, const char *name)
{
	const char *slash = strchr(name, '/');
	struct op_table_event event = { .minimum = 1 };

	if (slash && slash > name && *name != '.' && strchr(slash + 1, '/') == name + strlen(name) - 1) {
		event.family = OP_EVENT_SYSFS;
		event.pmu = xstrndup(name, slash - name);
		event.terms = xstrndup(slash + 1, strcspn(slash + 1, "/"));
		event.name = op_format("%s/%s/", event.pmu, event.terms);
		event.description = op_format("An event of the PMU %s", event.pmu);
	} else if ((*name == 'r' || strncasecmp(name, "0x", 2) == 0) &&
	           op_parse_number(name + (*name == 'r'), 16, &event.code)) {
		event.name = op_format("r%" PRIx64, event.code);
		event.description = op_format("The CPU's event with the code 0x%" PRIx64, event.code);
	} else {
		return NULL;
	}
	*OP_PUSH(&table->events) = event;
	return &table->events.items[table->events.count - 1];
}

/* A kernel's name without its PMU, POWER's name with the group that OProfile added, or OProfile's name for cycles. */
static const struct op_table_event *find_loosely(const struct op_event_table *table, const char *name)
{
	const char *group = strcasestr(name, "_GRP");
	uint64_t number;

	OP_EACH(event, &table->events)
		if (event->terms && op_same_event_name(event->terms, name))
			return event;
	if (group && op_parse_number(group + 4, 10, &number)) {
		OP_FREE char *bare = xstrndup(name, group - name);

		return op_event_table_find(table, bare);
	}
	return op_is_name_of_cycles(name) ? op_event_table_find(table, "cycles") : NULL;
}

static struct op_error *unknown_event(const struct op_event_catalog *catalog, const char *name)
{
	struct op_suggestion suggestion = { .word = name };
	struct op_error *error = op_fail_usage("unknown event '%s'", name);
	OP_STRINGS struct op_strings tables = { 0 };

	OP_EACH(event, &catalog->table.events)
		op_suggest(&suggestion, event->name);
	if (suggestion.best)
		return op_error_hint(error, "Did you mean %s? ophelp lists the events.", suggestion.best);
	op_event_table_names(&tables);
	if (!tables.count)
		return op_error_hint(error, "No event tables are installed, so ophelp lists only the portable events "
		                            "and the kernel's; copy share/opscope beside bin.");
	return op_error_hint(error, "ophelp lists the events of this CPU (%s).", catalog->cpu_type);
}

struct op_error *op_event_catalog_find(struct op_event_catalog *catalog, const char *name,
                                       const struct op_table_event **event)
{
	OP_TRY(load_portable(catalog));
	*event = op_event_table_find(&catalog->table, name);
	/* POWER's CYCLES is not the portable cycles. */
	if (*event && (strcmp((*event)->name, name) == 0 || (*event)->family == OP_EVENT_SOFTWARE))
		return NULL;
	OP_TRY(op_event_catalog_complete(catalog));
	if ((*event = op_event_table_find(&catalog->table, name)) || (*event = find_loosely(&catalog->table, name)) ||
	    (*event = add_spelt_out(&catalog->table, name)))
		return NULL;
	return unknown_event(catalog, name);
}

void op_event_catalog_deinit(struct op_event_catalog *catalog)
{
	free(catalog->cpu_type);
	op_event_table_deinit(&catalog->table);
}
