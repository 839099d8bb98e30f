/* Event tables: DIR/ARCH/CPU/{events,unit_masks} in OProfile's grammar, which doc/events.md gives. */
#ifndef LIBOP_EVENT_TABLE_H
#define LIBOP_EVENT_TABLE_H

#include "libop/text.h"

#define OP_PORTABLE_TABLE "generic/portable"

enum op_mask_type { OP_MASK_MANDATORY, OP_MASK_EXCLUSIVE, OP_MASK_BITMASK };

struct op_mask_entry {
	uint64_t value;
	char *name;  /* NULL unless the entry has "extra:" */
	char *flags; /* what follows "extra:" */
	char *description;
};

struct op_unit_mask {
	char *name;
	enum op_mask_type type;
	uint64_t preset;
	char *preset_name; /* set if the default was given by name */
	OP_VEC(struct op_mask_entry) entries;
};

/* Which of the kernel's event families a code belongs to (the tag "ext"), or else who knows the code. */
enum op_event_family {
	OP_EVENT_RAW,
	OP_EVENT_HARDWARE,
	OP_EVENT_SOFTWARE,
	OP_EVENT_CACHE,
	OP_EVENT_SYSFS,
	OP_EVENT_PFM
};

struct op_table_event {
	char *name;
	char *description;
	uint64_t code;
	enum op_event_family family;
	char *pmu;   /* for the last two families */
	char *terms; /* for sysfs; NULL: the name */
	uint64_t minimum;
	unsigned mask_shift;        /* where the unit mask goes in the code */
	struct op_numbers counters; /* empty: any */
	struct op_unit_mask mask;   /* the event's own copy */
};

struct op_event_table {
	OP_VEC(struct op_table_event) events;
};

#define OP_EVENT_TABLE OP_AUTO(op_event_table_deinit)

/*
 * Appends the table of a CPU type such as "ppc/e500". The portable table is also built in, so that a collector
 * copied to a board needs no files.
 */
struct op_error *op_event_table_load(const char *cpu_type, struct op_event_table *table);
/* An event that is spelt exactly so comes before one that matches as op_same_event_name has it. */
const struct op_table_event *op_event_table_find(const struct op_event_table *table, const char *name);
void op_event_table_deinit(struct op_event_table *table);

#endif
