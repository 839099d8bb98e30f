/* Where event tables are. A table is a directory ARCH/CPU below one of these. */
#ifndef LIBOP_EVENT_PLACES_H
#define LIBOP_EVENT_PLACES_H

#include "libop/memory.h"

/* In the order of search: $OPROFILE_EVENTS_DIR, and then the tables that came with this program. */
void op_event_directories(struct op_strings *directories);
/* Every ARCH/CPU that has a table, sorted. */
void op_event_table_names(struct op_strings *cpu_types);
/* The path of a table's file, in the first directory that has the table; else in the first directory. */
char *op_event_table_path(const char *cpu_type, const char *file);

#endif
