/* What a maintainer asks about a machine, as named facts. doc/format.md lists the names. */
#ifndef LIBOP_MACHINE_H
#define LIBOP_MACHINE_H

#include "libop/text.h"

#define OP_ONLINE_CPUS "/sys/devices/system/cpu/online"

struct op_fact {
	char *name;
	char *value;
};

struct op_facts {
	struct op_fact *items;
	size_t count, room;
};

/* Sets or replaces a fact; a NULL value is ignored. */
void op_facts_set(struct op_facts *facts, const char *name, const char *value);
/* The value, or NULL. */
const char *op_facts_get(const struct op_facts *facts, const char *name);
void op_facts_deinit(struct op_facts *facts);

void op_machine_describe(struct op_facts *facts);
/* Sets "cpu", "mhz", and "midr" or "pvr", from the text of /proc/cpuinfo, of any architecture. */
void op_machine_parse_cpuinfo(const char *cpuinfo, struct op_facts *facts);
struct op_error *op_machine_online_cpus(struct op_numbers *cpus);
uint64_t op_machine_memory(void);
/* A number from /proc/sys/kernel, or `otherwise`. */
long op_kernel_setting(const char *name, long otherwise);

#endif
