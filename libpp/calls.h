/*
 * The call tree that all stack formats show. Its roots are applications; below them each node is one
 * function on one path. A sample without a stack is a path of its one function.
 */
#ifndef LIBPP_CALLS_H
#define LIBPP_CALLS_H

#include "libpp/profile.h"

enum pp_function_kind { PP_FUNCTION, PP_INLINED, PP_UNNAMED, PP_APPLICATION, PP_TRUNCATED };

struct pp_function {
	enum pp_function_kind kind;
	const char *symbol;       /* as rows have it */
	const char *label;        /* for graphs: no parameters; "[libc.so.6]" if unnamed; an application's file name */
	const char *app;          /* the path */
	struct pp_binary *binary; /* NULL for an application */
	bool is_included;         /* by include_symbols */
	uint64_t address, size;   /* the size is 0 unless it is a whole function in a file */
};

struct pp_node {
	uint32_t parent; /* its index plus one, which is at most this node's index; 0 for an application */
	uint32_t function;
};

/* A call that was recorded without the rest of its stack, as OProfile's are. It is in no path of the tree. */
struct pp_loose_arc {
	uint32_t caller, callee; /* functions */
	uint32_t column;
	struct pp_cell cell;
};

struct pp_calls_options {
	bool inlines;
	bool merges_apps;                                           /* a function is one whichever application ran it */
	const struct op_strings *include_symbols, *exclude_symbols; /* a stack passes by any of its functions */
	bool loose_arcs;                                            /* name them too */
};

struct pp_calls {
	struct pp_profile *profile;
	/* Those of the profile; in a difference they are followed by as many of the baseline. */
	size_t columns;
	OP_VEC(struct pp_function) functions;
	OP_VEC(struct pp_node) nodes;
	OP_VEC(struct pp_loose_arc) loose_arcs;
	OP_VEC(struct pp_cell) self; /* `columns` for each node */
	struct pp_cell *total;       /* the same, with all below the node */
	struct pp_cell *whole;       /* of all nodes */
	struct odb_counts timed;     /* `self` by time, if the samples have one: the offset is slot << 32 | node, the
	                                context a column */
};

#define PP_CALLS OP_AUTO(pp_calls_deinit)

/*
 * The profile's window must have been read with its stacks. If the profile has a baseline, functions are
 * matched with the baseline's by name.
 */
struct op_error *pp_calls_init(struct pp_calls *calls, struct pp_profile *profile,
                               const struct pp_calls_options *options);
void pp_calls_deinit(struct pp_calls *calls);

/* Visits the tree depth first, children in the order of their labels. Nodes are indices plus one. `leave` may be NULL.
 */
struct pp_walker {
	bool (*enter)(void *self, uint32_t node); /* false skips what is below, and `leave` */
	void (*leave)(void *self, uint32_t node);
	void *self;
};

void pp_calls_walk(const struct pp_calls *calls, const struct pp_walker *walker);

static inline struct pp_cell *pp_node_self(const struct pp_calls *calls, uint32_t node)
{
	return &calls->self.items[(node - 1) * calls->columns];
}

static inline struct pp_cell *pp_node_total(const struct pp_calls *calls, uint32_t node)
{
	return &calls->total[(node - 1) * calls->columns];
}

static inline const struct pp_function *pp_node_function(const struct pp_calls *calls, uint32_t node)
{
	return &calls->functions.items[calls->nodes.items[node - 1].function];
}

#endif
