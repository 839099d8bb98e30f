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

static int compare_entries(const void *first, const void *second)
{
	const struct odb_entry *a = first, *b = second;

	return a->context != b->context ? OP_COMPARE(a->context, b->context) : OP_COMPARE(a->offset, b->offset);
}

struct odb_entry *odb_counts_sorted(const struct odb_counts *counts)
{
	struct odb_entry *sorted = xcalloc(counts->used, sizeof(*sorted)), *end = sorted;

	OP_EACH(entry, counts)
		if (entry->count)
			*end++ = *entry;
	op_sort(sorted, counts->used, sizeof(*sorted), compare_entries);
	return sorted;
}

void odb_counts_deinit(struct odb_counts *counts)
{
	free(counts->items);
	*counts = (struct odb_counts){ 0 };
}
