/* One image's database: a hash table from (offset, context) to a count and a weight. All zeroes is empty. */
#ifndef LIBDB_COUNTS_H
#define LIBDB_COUNTS_H

#include "libop/memory.h"

struct odb_entry {
	uint64_t offset;
	uint64_t count; /* 0 in a free slot */
	uint64_t weight;
	uint64_t context; /* 32 bits of it, but wide enough to sort by */
};

struct odb_counts {
	struct odb_entry *items; /* every slot, so that OP_EACH walks them; skip those without a count */
	size_t count;            /* a power of two, at least twice `used` */
	size_t used;
};

/* Makes room for so many in all. */
void odb_counts_reserve(struct odb_counts *counts, size_t entries);
/* A copy of the `used` entries, by context and then offset. The caller frees it. */
struct odb_entry *odb_counts_sorted(const struct odb_counts *counts);
void odb_counts_deinit(struct odb_counts *counts);

static inline uint64_t odb_saturating_add(uint64_t a, uint64_t b)
{
	return a + b < a ? UINT64_MAX : a + b;
}

static inline size_t odb_counts_hash(uint64_t offset, uint32_t context)
{
	uint64_t hash = (offset ^ (uint64_t)context * UINT64_C(0xc2b2ae3d27d4eb4f)) * UINT64_C(0x9e3779b97f4a7c15);

	return hash >> 32 ^ hash >> 13;
}

/* Starts to fetch the key's slot into the cache. Unless it is inlined early, gcc drops it as having no effect. */
static inline __attribute__((always_inline)) void odb_counts_expect(const struct odb_counts *counts, uint64_t offset,
                                                                    uint32_t context)
{
	if (!counts->count)
		return;
	const struct odb_entry *entry = &counts->items[odb_counts_hash(offset, context) & (counts->count - 1)];

	__builtin_prefetch(entry, 1);
	__builtin_prefetch(entry + 1, 1); /* it may end in the next line */
}

/* The key's entry, or the free slot where it would go. The table must have slots. */
static inline struct odb_entry *odb_counts_slot(const struct odb_counts *counts, uint64_t offset, uint32_t context)
{
	for (size_t slot = odb_counts_hash(offset, context);; slot++) {
		struct odb_entry *entry = &counts->items[slot & (counts->count - 1)];

		if (!entry->count || (entry->offset == offset && entry->context == context))
			return entry;
	}
}

static inline const struct odb_entry *odb_counts_find(const struct odb_counts *counts, uint64_t offset,
                                                      uint32_t context)
{
	const struct odb_entry *entry = counts->used ? odb_counts_slot(counts, offset, context) : NULL;

	return entry && entry->count ? entry : NULL;
}

/* The entry for a key, made if it is new. The caller must leave its count above zero. */
static inline struct odb_entry *odb_counts_entry(struct odb_counts *counts, uint64_t offset, uint32_t context)
{
	if (counts->used >= counts->count / 2)
		odb_counts_reserve(counts, counts->used + 1);
	struct odb_entry *entry = odb_counts_slot(counts, offset, context);

	if (!entry->count) {
		*entry = (struct odb_entry){ .offset = offset, .context = context };
		counts->used++;
	}
	return entry;
}

static inline void odb_counts_add(struct odb_counts *counts, uint64_t offset, uint32_t context, uint64_t count,
                                  uint64_t weight)
{
	if (!count)
		return;
	struct odb_entry *entry = odb_counts_entry(counts, offset, context);

	entry->count = odb_saturating_add(entry->count, count);
	entry->weight = odb_saturating_add(entry->weight, weight);
}

#endif
