/* What probes measured, as named rows with rows below them. */
#ifndef LIBPP_TIMED_H
#define LIBPP_TIMED_H

#include "libpp/profile.h"

enum pp_timed_table {
	PP_FUNCTIONS, /* a row for each probed function */
	PP_CALL_TREE, /* and for each path of them */
	PP_LOCKS,     /* a row for each lock, with its threads and call sites below it */
	PP_TIMED_TABLES
};

enum pp_timed_kind { PP_TIMED_CALL, PP_TIMED_LOCK, PP_TIMED_THREAD, PP_TIMED_SITE };

struct pp_timed_row {
	enum pp_timed_kind kind;
	size_t depth;
	const char *app;
	const char *name;         /* of a function, a lock, a thread or the function of a call site */
	struct pp_binary *binary; /* NULL for a thread, and for a lock without a symbol */
	bool has_vma;
	uint64_t vma;
	struct odb_frame line; /* of a call site */
	struct odb_timing sum; /* its key is that of the first timing in it */
	uint32_t parent;       /* while the table is made */
};

/* One column of figures. */
struct pp_figure {
	const char *key, *heading;
	enum { PP_NUMBER, PP_SUM, PP_TIMED_CALLS, PP_TOTAL, PP_MEAN, PP_MINIMUM, PP_MAXIMUM, PP_MEDIAN, PP_P99 } what;
	unsigned index; /* of the count for the first two, and else of the histogram */
};

struct pp_timed {
	enum pp_timed_table table;
	const struct pp_figure *figures;  /* the last has no key */
	OP_VEC(struct pp_timed_row) rows; /* depth first, the longest times first */
};

struct pp_timed_filter {
	const struct op_strings *include_symbols, *exclude_symbols; /* a lock passes by its name or its call site's */
	double threshold;                                           /* percent of the calls' or the waits' time */
};

#define PP_TIMED OP_AUTO(pp_timed_deinit)

/* The profile's window must have been read with its stacks. */
void pp_timed_init(struct pp_timed *timed, struct pp_profile *profile, enum pp_timed_table table,
                   const struct pp_timed_filter *filter);
void pp_timed_deinit(struct pp_timed *timed);

/* False if nothing was measured for it. */
bool pp_figure_value(const struct pp_figure *figure, const struct pp_timed_row *row, uint64_t *value);

static inline bool pp_figure_is_time(const struct pp_figure *figure)
{
	return figure->what != PP_NUMBER && figure->what != PP_TIMED_CALLS;
}

const char *pp_lock_kind(const struct pp_timed_row *row);
/* The variable that a lock's node lies in, or NULL. Sets the lock's link-time address. */
const struct odb_symbol *pp_lock_variable(struct pp_binary *binary, const struct odb_node *node, uint64_t *address);

struct pp_probe_cost {
	uint64_t hits, foreign_hits;
	uint64_t each; /* nanoseconds; 0 if it was not measured */
	bool is_complete;
};

/* False unless the window was recorded with probes. */
bool pp_probe_cost(const struct odb_window *window, struct pp_probe_cost *cost);

#endif
