/* A file that is to be probed: its functions and SDT probes by name, from itself and its debug file. */
#ifndef DAEMON_PROBE_TARGET_H
#define DAEMON_PROBE_TARGET_H

#include "daemon/probe/scope.h"
#include "daemon/unwind/rules.h"

struct opd_target {
	const char *name;
	struct op_elf *file, *debug; /* the second may be NULL */
	struct opd_rules *rules;
	struct op_ranges functions; /* sorted; from symbols and unwind tables */
	bool has_exceptions, is_go;
};

struct opd_match {
	char *name;
	uint64_t address; /* where its code begins */
	uint64_t entry;   /* where every call passes: on ppc64's ELFv2, some bytes on */
	uint64_t semaphore;
	bool is_ifunc, is_point; /* the second has no return */
};

struct opd_matches {
	struct opd_match *items;
	size_t count, room;
};

#define OPD_TARGET OP_AUTO(opd_target_deinit)
#define OPD_MATCHES OP_AUTO(opd_matches_deinit)

struct op_error *opd_target_init(struct opd_target *target, struct opd_host *host, const struct op_arch *arch,
                                 const struct opd_scope_file *file);
void opd_target_deinit(struct opd_target *target);

/*
 * `pattern` is a name or a glob, mangled or not, perhaps with @VERSION; or sdt:PROVIDER:NAME. Each address is found
 * once. *nearest, unless it is NULL, becomes a name that is much like it, or stays as it is.
 */
void opd_target_match(const struct opd_target *target, const char *pattern, struct opd_matches *matches,
                      char **nearest);
void opd_matches_deinit(struct opd_matches *matches);
/* False unless the file has that address's bytes. */
bool opd_target_offset(const struct opd_target *target, uint64_t address, uint64_t *offset);
/* NULL if its bounds are not known. */
const struct op_range *opd_target_function(const struct opd_target *target, uint64_t address);

#endif
