/* The order of rows. */
#ifndef LIBPP_SORT_H
#define LIBPP_SORT_H

#include "libpp/profile.h"

enum pp_sort_key {
	PP_SORT_SAMPLE,
	PP_SORT_IMAGE,
	PP_SORT_APP,
	PP_SORT_SYMBOL,
	PP_SORT_DEBUG,
	PP_SORT_VMA,
	PP_SORT_KEYS
};

/* The keys that are not listed follow in the order above, so the result never depends on chance. Times follow each
 * other. */
struct pp_order {
	enum pp_sort_key keys[PP_SORT_KEYS];
	size_t count;
	bool reverse;
};

void pp_order_add(struct pp_order *order, enum pp_sort_key key);
void pp_sort_rows(struct pp_profile *profile, const struct pp_order *order);
/* Negative if `a` has more in the first column. */
int pp_compare_cells(const struct pp_cell *a, const struct pp_cell *b);
/* The same for items that each begin with a row. */
void pp_sort_by_rows(void *items, size_t count, size_t size, const struct pp_order *order);

#endif
