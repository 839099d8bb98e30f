/* A call tree summed by function and by call. A recursive function, or call, counts once in each sample. */
#ifndef LIBPP_ARCS_H
#define LIBPP_ARCS_H

#include "libpp/calls.h"
#include "libpp/sort.h"

struct pp_arc {
	uint32_t caller, callee; /* functions */
	struct pp_cell *cells;
	uint32_t open; /* while they are summed */
};

struct pp_arc_list {
	const struct pp_arc **items; /* the largest first */
	size_t count, room;
};

struct pp_block {
	const struct pp_function *function;
	struct pp_cell *self, *inclusive;
	struct pp_arc_list callers, callees;
	uint32_t open;
};

struct pp_arcs {
	const struct pp_calls *calls;
	struct pp_block *blocks;                /* parallel to the functions */
	OP_VEC(const struct pp_block *) sorted; /* those with samples, by self and then inclusive; no applications */
	OP_VEC(struct pp_arc) arcs;
};

#define PP_ARCS OP_AUTO(pp_arcs_deinit)

void pp_arcs_init(struct pp_arcs *arcs, const struct pp_calls *calls);
void pp_arcs_deinit(struct pp_arcs *arcs);
/* Puts the blocks in the order that rows would have, unless it has no keys. It is never reversed. */
void pp_arcs_sort(struct pp_arcs *arcs, const struct pp_order *order);
bool pp_block_is_shown(const struct pp_arcs *arcs, const struct pp_block *block, const struct op_strings *included,
                       double threshold);
/* The row borrows `cells`, and needs no deinit. */
struct pp_row pp_function_row(const struct pp_profile *profile, const struct pp_function *function,
                              struct pp_cell *cells);

#endif
