/* An event as users write it, NAME[:COUNT[:UNITMASK[:KERNEL[:USER]]]], checked against a table. */
#ifndef LIBOP_EVENT_SPEC_H
#define LIBOP_EVENT_SPEC_H

#include "libop/event_table.h"

/* It points into the table. */
struct op_event_spec {
	const struct op_table_event *event;
	uint64_t count; /* events between samples; 0: follow the frequency */
	uint64_t unit_mask;
	const char *mask_description;
	bool kernel, user;
};

/* An empty field takes its default. Errors are usage errors. */
struct op_error *op_event_spec_parse(const struct op_event_table *table, const char *text, struct op_event_spec *spec);

#endif
