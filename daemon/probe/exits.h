/* Reads a function's code for the places where it ends, and an ifunc's resolver for the functions that it may choose.
 */
#ifndef DAEMON_PROBE_EXITS_H
#define DAEMON_PROBE_EXITS_H

#include "daemon/probe/target.h"

struct opd_exits {
	struct op_numbers sure,
		possible;   /* addresses; the second of conditional returns, and of jumps that we cannot follow */
	bool jumps_away;    /* there are such jumps */
	bool is_unreadable; /* some of the code is: neither list may be used */
	bool loops_to_entry;
};

#define OPD_EXITS OP_AUTO(opd_exits_deinit)

/* Follows jumps to other functions of the file, since their returns are then this one's. */
void opd_find_exits(const struct opd_target *target, uint64_t entry, struct opd_exits *exits);
void opd_exits_deinit(struct opd_exits *exits);
/* Appends the functions whose addresses the resolver works out. */
void opd_find_variants(const struct opd_target *target, uint64_t resolver, struct op_numbers *addresses);

#endif
