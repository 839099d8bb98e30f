/* The kernel's text symbols, from /proc/kallsyms. */
#ifndef DAEMON_TRACK_KALLSYMS_H
#define DAEMON_TRACK_KALLSYMS_H

#include "libdb/names.h"
#include "libop/elf_file.h"

#include <stdio.h>

/* Neighbouring symbols of one owner. Their starts count from `base`. */
struct opd_symbol_group {
	char *owner; /* a module, "bpf", or NULL for the kernel itself */
	uint64_t base, size;
	struct odb_names names;
};

struct opd_kallsyms {
	OP_VEC(struct opd_symbol_group) groups; /* none if the addresses are hidden */
	struct op_ranges idle;
	struct op_range entry, scheduler;
};

/* The lines may come in any order. Each address keeps one name. */
void opd_kallsyms_read(FILE *stream, struct opd_kallsyms *kallsyms);
void opd_kallsyms_deinit(struct opd_kallsyms *kallsyms);

#endif
