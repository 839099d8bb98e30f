/* A table's events for people and for OProfile's XML readers. */
#ifndef LIBOP_EVENT_LISTING_H
#define LIBOP_EVENT_LISTING_H

#include "libop/event_table.h"

/* A pattern is a part of a name, or a glob. Without patterns, every event is listed. */
bool op_event_is_listed(const struct op_strings *patterns, const struct op_table_event *event);
/* Whether it has unit masks to choose from. */
bool op_event_has_masks(const struct op_table_event *event);

void op_print_events(FILE *out, const char *cpu_type, const struct op_event_table *table,
                     const struct op_strings *patterns);
void op_print_events_xml(FILE *out, const char *cpu_type, const struct op_event_table *table,
                         const struct op_strings *patterns);

#endif
