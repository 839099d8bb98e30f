/* An event as users write it, NAME[:COUNT[:UNITMASK[:KERNEL[:USER]]]], checked and encoded for the kernel. */
#ifndef LIBOP_EVENT_SPEC_H
#define LIBOP_EVENT_SPEC_H

#include "libop/event_catalog.h"
#include "libop/pmu.h"

/* Its texts are the catalog's. */
struct op_event_spec {
	const char *name, *description, *mask_description;
	const char *pmu; /* if sysfs gave the encoding */
	struct op_encoding encoding;
	uint64_t count; /* events between samples; 0: follow the frequency */
	uint64_t unit_mask;
	uint64_t extra_mask; /* OProfile's number for the mask, which takes in its flags */
	uint64_t counters;   /* a bit for each that can count it; 0: the kernel knows */
	int counter;         /* the one that op_event_specs_place found for it, or -1 */
	bool kernel, user;
};

struct op_event_specs {
	struct op_event_spec *items;
	size_t count, room;
};

/* An empty field takes its default. Errors in the text are usage errors. */
struct op_error *op_event_spec_parse(struct op_event_catalog *catalog, const char *text, struct op_event_spec *spec);
/* Splits a comma list of specifications, but not between the slashes of PMU/TERMS/. */
void op_event_list_split(const char *list, struct op_strings *items);
/* Parses a specification and appends it, unless it is there already or the list is full. */
struct op_error *op_event_specs_add(struct op_event_specs *specs, struct op_event_catalog *catalog, const char *text);
/* The same for an event that is counted and not sampled, and so is written without COUNT. */
struct op_error *op_event_specs_add_counted(struct op_event_specs *specs, struct op_event_catalog *catalog,
                                            const char *text);
/* Gives each event a counter of its own, or says which compete. */
struct op_error *op_event_specs_place(struct op_event_specs *specs);

#endif
