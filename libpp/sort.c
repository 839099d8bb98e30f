#include "libpp/sort.h"

void pp_order_add(struct pp_order *order, enum pp_sort_key key)
{
	for (size_t i = 0; i < order->count; i++)
		if (order->keys[i] == key)
			return;
	order->keys[order->count++] = key;
}

int pp_compare_cells(const struct pp_cell *a, const struct pp_cell *b)
{
	return a->weight != b->weight ? OP_COMPARE(b->weight, a->weight) : OP_COMPARE(b->samples, a->samples);
}

/* By the name that is shown, and then by the whole path. */
static int compare_paths(const char *a, const char *b)
{
	if (a == b)
		return 0;
	int order = a && b ? strcmp(lbasename(a), lbasename(b)) : 0;

	return order || !a || !b ? order : strcmp(a, b);
}

static uint64_t vma_of(const struct pp_row *row)
{
	return row->has_address ? pp_binary_shown(row->binary, row->address) : 0;
}

/* Rows are sorted through these, which hold what settles most comparisons, and fit the cache better. */
struct handle {
	struct pp_cell first;
	const char *image; /* its base name */
	const struct pp_row *row;
};

static int compare_by(enum pp_sort_key key, const struct handle *first, const struct handle *second)
{
	const struct pp_row *a = first->row, *b = second->row;
	int order;

	switch (key) {
	case PP_SORT_SAMPLE:
		return pp_compare_cells(&first->first, &second->first);
	case PP_SORT_IMAGE:
		if (first->image == second->image)
			return 0;
		order = strcmp(first->image, second->image);
		return order ? order : strcmp(a->binary->image->path, b->binary->image->path);
	case PP_SORT_APP:
		return compare_paths(a->app, b->app);
	case PP_SORT_SYMBOL:
		return a->symbol ? strcmp(a->symbol, b->symbol) : 0;
	case PP_SORT_DEBUG:
		order = compare_paths(a->file, b->file);
		return order ? order : OP_COMPARE(a->line, b->line);
	default:
		return OP_COMPARE(vma_of(a), vma_of(b));
	}
}

static int compare_rows(const void *first, const void *second, void *context)
{
	const struct pp_order *order = context;
	const struct handle *one = order->reverse ? second : first, *other = order->reverse ? first : second;
	const struct pp_row *a = one->row, *b = other->row;

	for (size_t i = 0; i < order->count; i++) {
		int result = compare_by(order->keys[i], one, other);

		if (result)
			return result;
	}
	if (a->label || a->slot)
		return a->slot ? OP_COMPARE(a->slot->key, b->slot->key) : strcmp(a->label, b->label);
	return a->binary ? memcmp(&a->binary->image->identity, &b->binary->image->identity, sizeof(struct op_identity))
	                 : 0;
}

static void sort(void *items, size_t count, size_t size, const struct pp_order *order)
{
	if (count < 2)
		return;
	OP_FREE struct handle *handles = xcalloc(count, sizeof(*handles));
	OP_FREE char *unsorted = xmemdup(items, count * size, count * size);

	for (size_t i = 0; i < count; i++) {
		const struct pp_row *row = (const void *)(unsorted + i * size);

		handles[i] =
			(struct handle){ *row->cells, row->binary ? lbasename(row->binary->image->path) : NULL, row };
	}
	op_sort_with(handles, count, sizeof(*handles), compare_rows, (void *)order);
	for (size_t i = 0; i < count; i++)
		memcpy((char *)items + i * size, handles[i].row, size);
}

void pp_sort_by_rows(void *items, size_t count, size_t size, const struct pp_order *order)
{
	struct pp_order whole = *order;

	for (enum pp_sort_key key = 0; key < PP_SORT_KEYS; key++)
		pp_order_add(&whole, key);
	sort(items, count, size, &whole);
}

void pp_sort_rows(struct pp_profile *profile, const struct pp_order *order)
{
	if (profile->options->grain == PP_BY_TIME)
		sort(profile->rows.items, profile->rows.count, sizeof(struct pp_row), order);
	else
		pp_sort_by_rows(profile->rows.items, profile->rows.count, sizeof(struct pp_row), order);
}
