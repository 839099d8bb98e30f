#include "libop/event_spec.h"

#include "libop/pfm.h"

#include <ctype.h>
#include <inttypes.h>
#include <linux/perf_event.h>

enum { MAX_EVENTS = 32, MAX_COUNTERS = 64 };

static struct op_error *no_such_mask(const struct op_table_event *event, const char *text)
{
	struct op_suggestion suggestion = { .word = text };
	struct op_error *error = op_fail_usage("%s has no unit mask '%s'", event->name, text);

	OP_EACH(entry, &event->mask.entries)
		if (entry->name && !isdigit((unsigned char)*text))
			op_suggest(&suggestion, entry->name);
	return suggestion.best ? op_error_hint(error, "Did you mean %s? See ophelp %s.", suggestion.best, event->name)
	                       : op_error_hint(error, "Leave it out, or see ophelp %s.", event->name);
}

/* *chosen is the entry, or NULL for a combination of them. */
static struct op_error *choose_mask(const struct op_table_event *event, const char *text, struct op_event_spec *spec,
                                    const struct op_mask_entry **chosen)
{
	const struct op_unit_mask *mask = &event->mask;
	const char *name = !*text ? mask->preset_name : isdigit((unsigned char)*text) ? NULL : text;
	uint64_t allowed = 0;
	unsigned matches = 0;

	spec->unit_mask = mask->preset;
	if (*text && !name && !op_parse_number(text, 0, &spec->unit_mask))
		return op_fail_usage("the unit mask '%s' is not a number", text);
	OP_EACH(entry, &mask->entries) {
		allowed |= entry->value;
		if (name ? entry->name && strcasecmp(entry->name, name) == 0 : entry->value == spec->unit_mask)
			*chosen = matches++ ? *chosen : entry;
	}
	spec->mask_description = *chosen               ? (*chosen)->description
	                         : mask->entries.count ? "multiple flags"
	                                               : "No unit mask";
	if (*chosen)
		spec->unit_mask = (*chosen)->value;
	if (matches > 1 && *text && !name)
		return op_error_hint(op_fail_usage("several unit masks of %s have the value %s", event->name, text),
		                     "Give the mask's name; ophelp %s lists them.", event->name);
	if (matches || !*text)
		return NULL;
	if (!name && (mask->type == OP_MASK_BITMASK || !mask->entries.count) && !(spec->unit_mask & ~allowed))
		return NULL;
	return no_such_mask(event, text);
}

/* The bits of x86's event select register that the flags after an entry's "extra:" stand for. */
static uint64_t flag_bits(const struct op_mask_entry *entry)
{
	OP_STRINGS struct op_strings flags = { 0 };
	uint64_t bits = 0;

	op_split_list(entry && entry->flags ? entry->flags : "", &flags);
	OP_EACH(flag, &flags)
		bits |= strcasecmp(*flag, "edge") == 0         ? 1u << 18
		        : strcasecmp(*flag, "any") == 0        ? 1u << 21
		        : strcasecmp(*flag, "inv") == 0        ? 1u << 23
		        : strncasecmp(*flag, "cmask=", 6) == 0 ? (strtoul(*flag + 6, NULL, 16) & 0xff) << 24
		                                               : 0;
	return bits;
}

static uint64_t extra_mask(const struct op_mask_entry *entry, uint64_t value)
{
	enum { PRECISE = 1 << 19, HAS_FLAGS = 1 << 22 };

	if (!entry || !entry->flags || !*entry->flags)
		return value;
	return flag_bits(entry) | (strcasestr(entry->flags, "pebs") ? PRECISE : 0) | HAS_FLAGS | value << 8;
}

static struct op_error *encode_by_library(const struct op_table_event *event, const struct op_mask_entry *entry,
                                          bool has_mask, struct op_event_spec *spec)
{
	/* A number that is no one entry's takes the place of the first entry's. */
	const struct op_mask_entry *named = !has_mask ? NULL : entry ? entry : event->mask.entries.items;
	OP_FREE char *masks = op_format("%s%s", named ? ":" : "", named ? named->name : "");

	OP_TRY(op_pfm_encode(event, masks, &spec->encoding));
	if (named && !entry)
		spec->encoding.config[0] = (spec->encoding.config[0] & UINT64_C(0xf000000ff)) | spec->unit_mask << 8;
	/* Masks may differ only in flags, and reports must tell them apart. */
	spec->unit_mask = spec->encoding.config[0] >> 8 & 0xffffff;
	return NULL;
}

static struct op_error *encode(const struct op_table_event *event, const char *mask, struct op_event_spec *spec)
{
	static const uint32_t types[] = { [OP_EVENT_RAW] = PERF_TYPE_RAW,
		                          [OP_EVENT_HARDWARE] = PERF_TYPE_HARDWARE,
		                          [OP_EVENT_SOFTWARE] = PERF_TYPE_SOFTWARE,
		                          [OP_EVENT_CACHE] = PERF_TYPE_HW_CACHE };
	const struct op_mask_entry *entry = NULL;

	OP_TRY(choose_mask(event, mask, spec, &entry));
	spec->extra_mask = extra_mask(entry, spec->unit_mask);
	if (event->family == OP_EVENT_PFM)
		return encode_by_library(event, entry, *mask, spec);
	if (event->family == OP_EVENT_SYSFS) {
		spec->pmu = event->pmu;
		return op_pmu_encode(event->pmu, event->terms ? event->terms : event->name, &spec->encoding);
	}
	spec->encoding.type = types[event->family];
	spec->encoding.config[0] = event->code | spec->unit_mask << event->mask_shift | flag_bits(entry);
	spec->unit_mask |= flag_bits(entry) >> 8;
	return NULL;
}

/* OProfile's default event has no mask, or 0, where libpfm4's of the same name may want one named. */
static bool needs_mask_to_be_cycles(const struct op_table_event *event, const char *mask)
{
	uint64_t value = 0;

	return event->family == OP_EVENT_PFM && op_is_name_of_cycles(event->name) &&
	       (!*mask || (op_parse_number(mask, 0, &value) && !value)) &&
	       op_failed(encode(event, mask, &(struct op_event_spec){ 0 }));
}

static struct op_error *parse_switch(const char *field, const char *text, bool *on)
{
	*on = strcmp(text, "0") != 0;
	if (*on && *text && strcmp(text, "1") != 0)
		return op_fail_usage("an event's %s field is 0 or 1, not '%s'", field, text);
	return NULL;
}

struct op_error *op_event_spec_parse(struct op_event_catalog *catalog, const char *text, struct op_event_spec *spec)
{
	enum { NAME, COUNT, MASK, KERNEL, USER, FIELDS };
	OP_FREE char *copy = xstrdup(text);
	char *field[FIELDS], *rest = copy, *end = copy + strlen(copy), *dot;
	const struct op_table_event *event = NULL;

	for (size_t i = 0; i < FIELDS; i++)
		field[i] = rest ? op_trim(strsep(&rest, ":")) : end;
	if (rest)
		return op_fail_usage("'%s' has more fields than NAME:COUNT:UNITMASK:KERNEL:USER", text);
	/* Intel's and AMD's manuals write NAME.MASK. */
	if (!*field[MASK] && !strchr(field[NAME], '/') && (dot = strchr(field[NAME], '.'))) {
		*dot = 0;
		field[MASK] = dot + 1;
	}
	OP_TRY(op_event_catalog_find(catalog, field[NAME], &event));
	if (needs_mask_to_be_cycles(event, field[MASK]))
		OP_TRY(op_event_catalog_find(catalog, "cycles", &event));
	*spec = (struct op_event_spec){ event->name, *event->description ? event->description : event->name,
		                        .counter = -1 };
	OP_EACH(counter, &event->counters)
		spec->counters |= *counter < MAX_COUNTERS ? UINT64_C(1) << *counter : 0;

	uint64_t minimum = OP_MAX(event->minimum, 1);
	if (*field[COUNT] &&
	    (!op_parse_number(field[COUNT], 0, &spec->count) || spec->count < minimum || spec->count > INT64_MAX))
		return op_error_hint(op_fail_usage("'%s' is no count for %s, which needs a number of at least %" PRIu64,
		                                   field[COUNT], event->name, minimum),
		                     "COUNT is the number of events between samples; --frequency sets a rate.");
	if (catalog->is_elsewhere && event->family == OP_EVENT_SYSFS && !event->terms && !op_pmu_exists(event->pmu))
		OP_TRY(choose_mask(event, field[MASK], spec, &(const struct op_mask_entry *){ NULL }));
	else
		OP_TRY(encode(event, field[MASK], spec));
	OP_TRY(parse_switch("KERNEL", field[KERNEL], &spec->kernel));
	OP_TRY(parse_switch("USER", field[USER], &spec->user));
	if (!spec->kernel && !spec->user)
		return op_fail_usage("'%s' counts neither kernel nor user code", text);
	return NULL;
}

void op_event_list_split(const char *list, struct op_strings *items)
{
	OP_BUFFER struct op_buffer quoted = { 0 };

	for (bool in_terms = false; *list; in_terms ^= *list++ == '/') {
		op_write_bytes(&quoted, "\\", in_terms && *list == ',');
		op_write_bytes(&quoted, list, 1);
	}
	op_split_list(op_buffer_text(&quoted), items);
}

struct op_error *op_event_specs_add(struct op_event_specs *specs, struct op_event_catalog *catalog, const char *text)
{
	struct op_event_spec spec = { 0 };

	OP_TRY(op_event_spec_parse(catalog, text, &spec));
	OP_EACH(known, specs)
		if (strcmp(known->name, spec.name) == 0 && known->unit_mask == spec.unit_mask &&
		    known->kernel == spec.kernel && known->user == spec.user)
			return op_fail_usage("%s is given twice", spec.name);
	if (specs->count == MAX_EVENTS)
		return op_fail_usage("at most %d events can be sampled at once", MAX_EVENTS);
	*OP_PUSH(specs) = spec;
	return NULL;
}

struct op_error *op_event_specs_add_counted(struct op_event_specs *specs, struct op_event_catalog *catalog,
                                            const char *text)
{
	int name = (int)strcspn(text, ":");
	OP_FREE char *with_count = op_format("%.*s:%s", name, text, text + name);
	unsigned fields = 1;

	for (const char *c = text; *c; c++)
		fields += *c == ':';
	if (fields > 4)
		return op_error_hint(op_fail_usage("'%s' has more fields than NAME:UNITMASK:KERNEL:USER", text),
		                     "An event that is counted has no COUNT.");
	return op_event_specs_add(specs, catalog, with_count);
}

/* Finds `spec` a counter, moving others if need be. `tried` collects the counters that it looked at. */
static bool place(struct op_event_spec *spec, struct op_event_spec **holders, uint64_t *tried)
{
	for (int moving = 0; moving < 2; moving++) {
		for (int counter = 0; counter < MAX_COUNTERS; counter++) {
			if (!((spec->counters & ~*tried) >> counter & 1) || (holders[counter] && !moving))
				continue;
			*tried |= UINT64_C(1) << counter;
			if (!holders[counter] || place(holders[counter], holders, tried)) {
				holders[counter] = spec;
				spec->counter = counter;
				return true;
			}
		}
	}
	return false;
}

struct op_error *op_event_specs_place(struct op_event_specs *specs)
{
	struct op_event_spec *holders[MAX_COUNTERS] = { 0 };

	OP_EACH(spec, specs) {
		OP_STRINGS struct op_strings rivals = { 0 };
		OP_STRINGS struct op_strings counters = { 0 };
		uint64_t tried = 0;

		if (!spec->counters || place(spec, holders, &tried))
			continue;
		for (int counter = 0; counter < MAX_COUNTERS; counter++) {
			if (tried >> counter & 1) {
				op_strings_add(&rivals, holders[counter]->name);
				op_note(&counters, "%d", counter);
			}
		}
		OP_FREE char *names = op_strings_join(&rivals, ", ");
		OP_FREE char *numbers = op_strings_join(&counters, ", ");
		return op_error_hint(op_fail_usage("%s and %s cannot be counted at once: they have only counter%s %s",
		                                   names, spec->name, counters.count > 1 ? "s" : "", numbers),
		                     "Sample them in separate runs; ophelp shows each event's counters.");
	}
	return NULL;
}
