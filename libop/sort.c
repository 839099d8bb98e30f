#include "libop/memory.h"

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS, FEW = 256 };

struct keyed {
	uint64_t key;
	size_t index;
};

void op_sort(void *items, size_t count, size_t item_size, int (*compare)(const void *, const void *))
{
	if (count > 1)
		qsort(items, count, item_size, compare);
}

void op_sort_with(void *items, size_t count, size_t item_size, int (*compare)(const void *, const void *, void *),
                  void *context)
{
	if (count > 1)
		qsort_r(items, count, item_size, compare, context);
}

static void distribute(const struct keyed *from, struct keyed *to, size_t count, unsigned shift)
{
	size_t places[DIGITS + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		places[(from[i].key >> shift) % DIGITS + 1]++;
	for (size_t digit = 1; digit < DIGITS; digit++)
		places[digit] += places[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[places[(from[i].key >> shift) % DIGITS]++] = from[i];
}

/* By the digits in which the keys differ, and only then by `compare`. Without that, equal keys keep their order. */
void op_sort_by(void *items, size_t count, size_t item_size, size_t key_offset,
                int (*compare)(const void *, const void *))
{
	if (count < (compare ? FEW : 2)) {
		op_sort(items, count, item_size, compare);
		return;
	}
	OP_FREE struct keyed *room = xcalloc(count, 2 * sizeof(*room));
	OP_FREE char *unsorted = xmemdup(items, count * item_size, count * item_size);
	struct keyed *order = room, *spare = room + count;
	uint64_t differing = 0;

	for (size_t i = 0; i < count; i++) {
		memcpy(&order[i].key, unsorted + i * item_size + key_offset, sizeof(uint64_t));
		order[i].index = i;
		differing |= order[i].key ^ order->key;
	}
	for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
		struct keyed *sorted = spare;

		if (!((differing >> shift) % DIGITS))
			continue;
		distribute(order, sorted, count, shift);
		spare = order;
		order = sorted;
	}
	for (size_t i = 0, first = 0; i < count; i++) {
		memcpy((char *)items + i * item_size, unsorted + order[i].index * item_size, item_size);
		if (!compare || (i + 1 < count && order[i + 1].key == order[i].key))
			continue;
		op_sort((char *)items + first * item_size, i + 1 - first, item_size, compare);
		first = i + 1;
	}
}
