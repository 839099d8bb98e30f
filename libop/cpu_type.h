/* Which event table is a machine's. The tables themselves say so, in their match: lines. */
#ifndef LIBOP_CPU_TYPE_H
#define LIBOP_CPU_TYPE_H

#include "libop/machine.h"

/* What a match: line can ask about, the most telling first. */
enum op_match_key {
	OP_MATCH_MIDR,
	OP_MATCH_PVR,
	OP_MATCH_PLATFORM,
	OP_MATCH_MODEL,
	OP_MATCH_ARCHITECTURE,
	OP_MATCH_KEYS
};

/* Splits what follows "match:", in place. */
struct op_error *op_parse_match(char *text, enum op_match_key *key, const char **glob);
/* Sets *cpu_type to "ARCH/CPU", or to NULL if no table matches the facts. */
struct op_error *op_detect_cpu_type(const struct op_facts *facts, char **cpu_type);

#endif
