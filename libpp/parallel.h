/* Independent tasks, on as many CPUs as this process may use. */
#ifndef LIBPP_PARALLEL_H
#define LIBPP_PARALLEL_H

#include "libop/memory.h"

/* Begins them in order, and returns when all are done. */
void pp_in_parallel(void *items, size_t count, size_t item_size, void (*work)(void *item));

#define PP_IN_PARALLEL(vec, work) pp_in_parallel((vec)->items, (vec)->count, OP_ITEM_SIZE(vec), work)

#endif
