/* The kept images of a store that retention may remove: all that no saved session needs. */
#ifndef LIBDB_STOCK_H
#define LIBDB_STOCK_H

#include "libdb/history.h"
#include "libdb/kept.h"

/* From the first to go to the last. */
enum odb_worth {
	ODB_SPARE_COPY,    /* a whole file whose outline is kept too */
	ODB_ONLY_NAMES,    /* what names a binary once its file has gone */
	ODB_KERNELS_NAMES, /* which exist nowhere else */
	ODB_WORTHS
};

struct odb_stock {
	OP_VEC(struct odb_stocked) files;
	uint64_t bytes[ODB_WORTHS];
};

#define ODB_STOCK OP_AUTO(odb_stock_deinit)

/* Removes the files that neither a window nor `in_use` (by odb_key_prefix) needs, and lists the others. */
struct op_error *odb_stock_take(struct odb_stock *stock, struct odb_history *history, const struct odb_counts *in_use);
/* Removes files of one worth, the least recently sampled first, until `bytes` are free. Returns how many. */
size_t odb_stock_evict(struct odb_stock *stock, const struct odb_history *history, enum odb_worth worth,
                       uint64_t bytes);
void odb_stock_deinit(struct odb_stock *stock);

#endif
