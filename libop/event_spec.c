#include "libop/event_spec.h"

#include <ctype.h>
#include <inttypes.h>

static struct op_error *find_event(const struct op_event_table *table, const char *name, struct op_event_spec *spec)
{
	struct op_suggestion suggestion = { .word = name };

	spec->event = op_event_table_find(table, name);
	if (spec->event)
		return NULL;
	OP_EACH(event, &table->events)
		op_suggest(&suggestion, event->name);
	struct op_error *error = op_fail_usage("unknown event '%s'", name);
	if (suggestion.best)
		return op_error_hint(error, "Did you mean %s? ophelp lists the events.", suggestion.best);
	return op_error_hint(error, "ophelp lists the events.");
}

static struct op_error *choose_mask(const char *text, struct op_event_spec *spec)
{
	const struct op_unit_mask *mask = &spec->event->mask;
	const char *name = !*text ? mask->preset_name : isdigit((unsigned char)*text) ? NULL : text;
	uint64_t allowed = 0;
	unsigned matches = 0;

	spec->unit_mask = mask->preset;
	spec->mask_description = mask->entries.count ? "multiple flags" : "No unit mask";
	if (*text && !name && !op_parse_number(text, 0, &spec->unit_mask))
		return op_fail_usage("the unit mask '%s' is not a number", text);
	OP_EACH(entry, &mask->entries) {
		allowed |= entry->value;
		if (name ? entry->name && strcasecmp(entry->name, name) == 0 : entry->value == spec->unit_mask) {
			if (matches++)
				continue;
			spec->unit_mask = entry->value;
			spec->mask_description = entry->description;
		}
	}
	if (matches > 1 && *text && !name)
		return op_error_hint(
			op_fail_usage("several unit masks of %s have the value %s", spec->event->name, text),
			"Give the mask's name; ophelp %s lists them.", spec->event->name);
	if (matches || !*text)
		return NULL;
	if (!name && (mask->type == OP_MASK_BITMASK || !mask->entries.count) && !(spec->unit_mask & ~allowed))
		return NULL;
	return op_error_hint(op_fail_usage("%s has no unit mask '%s'", spec->event->name, text),
	                     "Leave it out, or see ophelp %s.", spec->event->name);
}

static struct op_error *parse_switch(const char *field, const char *text, bool *on)
{
	*on = strcmp(text, "0") != 0;
	if (*on && *text && strcmp(text, "1") != 0)
		return op_fail_usage("an event's %s field is 0 or 1, not '%s'", field, text);
	return NULL;
}

struct op_error *op_event_spec_parse(const struct op_event_table *table, const char *text, struct op_event_spec *spec)
{
	enum { NAME, COUNT, MASK, KERNEL, USER, FIELDS };
	OP_FREE char *copy = xstrdup(text);
	const char *field[FIELDS];
	char *rest = copy;

	*spec = (struct op_event_spec){ 0 };
	for (size_t i = 0; i < FIELDS; i++)
		field[i] = rest ? op_trim(strsep(&rest, ":")) : "";
	if (rest)
		return op_fail_usage("'%s' has more fields than NAME:COUNT:UNITMASK:KERNEL:USER", text);
	OP_TRY(find_event(table, field[NAME], spec));

	uint64_t minimum = OP_MAX(spec->event->minimum, 1);
	if (*field[COUNT] &&
	    (!op_parse_number(field[COUNT], 0, &spec->count) || spec->count < minimum || spec->count > INT64_MAX))
		return op_error_hint(op_fail_usage("'%s' is no count for %s, which needs a number of at least %" PRIu64,
		                                   field[COUNT], spec->event->name, minimum),
		                     "COUNT is the number of events between samples; --frequency sets a rate.");
	OP_TRY(choose_mask(field[MASK], spec));
	OP_TRY(parse_switch("KERNEL", field[KERNEL], &spec->kernel));
	OP_TRY(parse_switch("USER", field[USER], &spec->user));
	if (!spec->kernel && !spec->user)
		return op_fail_usage("'%s' counts neither kernel nor user code", text);
	return NULL;
}
