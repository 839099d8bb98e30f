#include "libdb/counts.h"

void odb_counts_reserve(struct odb_counts *counts, size_t entries)
{
	struct odb_counts old = *counts;

	if (entries <= old.count / 2)
		return;
	for (counts->count = 8; counts->count / 2 < entries;)
		counts->count *= 2;
	counts->items = xcalloc(counts->count, sizeof(*counts->items));
	counts->used = 0;
	OP_EACH(entry, &old)
		odb_counts_add(counts, entry->offset, entry->context, entry->count, entry->weight);
	free(old.items);
}

struct odb_entry *odb_counts_sorted(const struct odb_counts *counts)
{
	struct odb_entry *sorted = xcalloc(counts->used, sizeof(*sorted)), *end = sorted;

	OP_EACH(entry, counts)
		if (entry->count)
			*end++ = *entry;
	op_sort_by(sorted, counts->used, sizeof(*sorted), offsetof(struct odb_entry, offset), NULL);
	op_sort_by(sorted, counts->used, sizeof(*sorted), offsetof(struct odb_entry, context), NULL);
	return sorted;
}

void odb_counts_deinit(struct odb_counts *counts)
{
	free(counts->items);
	*counts = (struct odb_counts){ 0 };
}
