/* All the events that can be named on a machine: the portable ones, its CPU's, and those that its kernel lists. */
#ifndef LIBOP_EVENT_CATALOG_H
#define LIBOP_EVENT_CATALOG_H

#include "libop/event_table.h"

/* All zeroes to begin with. A portable event's name loads nothing else. */
struct op_event_catalog {
	char *cpu_type; /* may be set first, to overrule detection */
	struct op_event_table table;
	bool is_complete;
	bool is_elsewhere; /* may be set too: an event of a PMU that this kernel lacks is then checked, and not encoded
	                    */
};

#define OP_EVENT_CATALOG OP_AUTO(op_event_catalog_deinit)

/* Loads everything. cpu_type is then the portable table's if the CPU has no other. */
struct op_error *op_event_catalog_complete(struct op_event_catalog *catalog);
/* Also takes rCODE, 0xCODE and PMU/TERMS/. The event lasts until the next call; its texts, as long as the catalog. */
struct op_error *op_event_catalog_find(struct op_event_catalog *catalog, const char *name,
                                       const struct op_table_event **event);
void op_event_catalog_deinit(struct op_event_catalog *catalog);

/* Whether it is what OProfile calls the default event of some CPU. */
bool op_is_name_of_cycles(const char *name);
/* The table of any CPU type, be it a file's or libpfm4's. */
struct op_error *op_cpu_events_load(const char *cpu_type, struct op_event_table *table);

#endif
