#include "libop/pmu.h"

#include "libop/file.h"
#include "libop/naming.h"

#include <linux/perf_event.h>

static char *read_attribute(const char *pmu, const char *directory, const char *name)
{
	OP_FREE char *path = op_format(OP_PMU_DIRECTORY "/%s/%s/%s", pmu, directory, name);

	return op_read_value(path);
}

static void list(const char *pmu, const char *directory, struct op_strings *names)
{
	OP_FREE char *path = op_format(OP_PMU_DIRECTORY "/%s/%s", pmu, directory);

	op_list_path(path, names);
}

void op_pmu_add_events(struct op_event_table *table)
{
	OP_STRINGS struct op_strings pmus = { 0 };

	list(".", ".", &pmus);
	OP_EACH(pmu, &pmus) {
		OP_STRINGS struct op_strings names = { 0 };

		list(*pmu, "events", &names);
		OP_EACH(name, &names) {
			/* NAME.scale and NAME.unit describe another. */
			OP_FREE char *terms = strchr(*name, '.') ? NULL : read_attribute(*pmu, "events", *name);

			if (terms)
				*OP_PUSH(&table->events) = (struct op_table_event){
					.name = op_format("%s/%s/", *pmu, *name),
					.description = op_format("The kernel's name for %s/%s/", *pmu, terms),
					.family = OP_EVENT_SYSFS,
					.pmu = xstrdup(*pmu),
					.terms = xstrdup(*name),
					.minimum = 1,
				};
		}
	}
}

/* `format` is such as "config1:0-7,32-35": the value's bits fill those, from the lowest. */
static struct op_error *set_field(char *format, const char *name, uint64_t value, struct op_encoding *encoding)
{
	static const char *const words[] = { "config", "config1", "config2", NULL };
	OP_FREE_ITEMS struct op_numbers bits = { 0 };
	unsigned word = 0;

	OP_TRY(op_parse_choice(strsep(&format, ":"), words, &word));
	OP_TRY(op_parse_numbers(format ? format : "0-63", 63, &bits));
	OP_EACH(bit, &bits) {
		encoding->config[word] = (encoding->config[word] & ~(UINT64_C(1) << *bit)) | (value & 1) << *bit;
		value >>= 1;
	}
	return value ? op_fail_usage("the value of %s does not fit its %zu bits", name, bits.count) : NULL;
}

static struct op_error *unknown_term(const char *pmu, const char *name, const struct op_strings *events)
{
	OP_STRINGS struct op_strings fields = { 0 };
	struct op_suggestion suggestion = { .word = name };
	struct op_error *error = op_fail_usage("the PMU %s has no event or field '%s'", pmu, name);

	list(pmu, "format", &fields);
	OP_EACH(known, events)
		op_suggest(&suggestion, *known);
	OP_EACH(known, &fields)
		op_suggest(&suggestion, *known);
	return suggestion.best ? op_error_hint(error, "Did you mean %s?", suggestion.best)
	                       : op_error_hint(error, "ophelp %s/ lists its events.", pmu);
}

/* `events` are the names that a term may be; there are none within an event's own terms. */
static struct op_error *apply_terms(const char *pmu, const char *terms, const struct op_strings *events,
                                    struct op_encoding *encoding)
{
	OP_STRINGS struct op_strings items = { 0 };

	op_split_list(terms, &items);
	OP_EACH(item, &items) {
		char *text = *item;
		const char *name = op_trim(strsep(&text, "="));
		OP_FREE char *format = op_after(name, "config") ? xstrdup(name) : read_attribute(pmu, "format", name);
		OP_FREE char *named = NULL;
		uint64_t value = 1;

		OP_EACH(event, events)
			if (!text && !named && op_same_event_name(*event, name))
				named = read_attribute(pmu, "events", *event);
		if (!named && !format)
			return unknown_term(pmu, name, events);
		/* An event leaves a field to its user as FIELD=?. */
		if (text && strcmp(text, "?") == 0)
			continue;
		if (text && !op_parse_number(op_trim(text), 0, &value))
			return op_fail_usage("the value of %s, '%s', is not a number", name, text);
		OP_TRY(named ? apply_terms(pmu, named, &(struct op_strings){ 0 }, encoding)
		             : set_field(format, name, value, encoding));
	}
	return NULL;
}

bool op_pmu_exists(const char *pmu)
{
	OP_FREE char *type = read_attribute(pmu, ".", "type");

	return type;
}

struct op_error *op_pmu_encode(const char *pmu, const char *terms, struct op_encoding *encoding)
{
	OP_FREE char *type = read_attribute(pmu, ".", "type");
	OP_STRINGS struct op_strings events = { 0 };

	if (!type)
		return op_error_hint(op_fail("this kernel has no PMU called %s", pmu),
		                     OP_PMU_DIRECTORY " lists those that it has; --event=cpu-clock needs none.");
	*encoding = (struct op_encoding){ .type = strtoul(type, NULL, 10) };
	list(pmu, "events", &events);
	return apply_terms(pmu, terms, &events, encoding);
}

bool op_pmu_cpus(const char *pmu, struct op_numbers *cpus)
{
	OP_FREE char *served = read_attribute(pmu, ".", "cpus");

	return served && !op_failed(op_parse_numbers(served, INT32_MAX, cpus));
}

uint32_t op_pmu_of_cpu(unsigned cpu)
{
	OP_STRINGS struct op_strings pmus = { 0 };
	uint32_t found = 0, kinds = 0;

	list(".", ".", &pmus);
	OP_EACH(pmu, &pmus) {
		OP_FREE_ITEMS struct op_numbers cpus = { 0 };
		struct op_encoding encoding = { 0 };

		kinds += op_pmu_cpus(*pmu, &cpus);
		if (op_numbers_contain(&cpus, cpu) && !op_failed(op_pmu_encode(*pmu, "", &encoding)))
			found = encoding.type;
	}
	return kinds > 1 ? found : 0;
}

bool op_pmu_has_cores(void)
{
	OP_STRINGS struct op_strings pmus = { 0 };

	list(".", ".", &pmus);
	OP_EACH(pmu, &pmus) {
		OP_FREE_ITEMS struct op_numbers cpus = { 0 };
		struct op_encoding encoding = { 0 };

		if (op_pmu_cpus(*pmu, &cpus) ||
		    (!op_failed(op_pmu_encode(*pmu, "", &encoding)) && encoding.type == PERF_TYPE_RAW))
			return true;
	}
	return false;
}
