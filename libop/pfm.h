/* x86's events, from libpfm4. It is large, so it is loaded only while it is asked. */
#ifndef LIBOP_PFM_H
#define LIBOP_PFM_H

#include "libop/pmu.h"

/* A CPU type with this prefix is one of libpfm4's names, such as x86/skx. */
#define OP_PFM_PREFIX "x86/"

/* This machine's CPU type, or NULL if the library is absent or does not know the CPU. */
char *op_pfm_cpu_type(void);
struct op_error *op_pfm_add_events(const char *cpu_type, struct op_event_table *table);
/* `masks` is such as ":ANY:MISS", or empty for the default. */
struct op_error *op_pfm_encode(const struct op_table_event *event, const char *masks, struct op_encoding *encoding);

#endif
