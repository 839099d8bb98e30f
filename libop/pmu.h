/* The PMUs that the kernel lists in sysfs: their named events, and how terms such as "event=0x3c,inv" are encoded. */
#ifndef LIBOP_PMU_H
#define LIBOP_PMU_H

#include "libop/event_table.h"

#define OP_PMU_DIRECTORY "/sys/bus/event_source/devices"

/* What perf_event_open is given: the type, and config, config1 and config2. */
struct op_encoding {
	uint32_t type;
	uint64_t config[3];
};

/* Appends each PMU's named events, as "PMU/NAME/". */
void op_pmu_add_events(struct op_event_table *table);
bool op_pmu_exists(const char *pmu);
/* `terms` is a comma list of an event's name, FIELD=VALUE, and FIELD for 1. */
struct op_error *op_pmu_encode(const char *pmu, const char *terms, struct op_encoding *encoding);
/* False unless the PMU says that it serves some CPUs only, as each kind of core's does where cores differ. */
bool op_pmu_cpus(const char *pmu, struct op_numbers *cpus);
/* The type of the PMU that names `cpu` as its own, if the machine has more than one such PMU; else 0. */
uint32_t op_pmu_of_cpu(unsigned cpu);
/* Whether the kernel lists a PMU of the cores, as most virtual machines' do not. */
bool op_pmu_has_cores(void);

#endif
