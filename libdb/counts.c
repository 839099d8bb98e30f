#include "libdb/counts.h"

void odb_counts_grow(struct odb_counts *counts)
{
	struct odb_counts old = *counts;

	counts->count = OP_MAX(2 * old.count, 8);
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
