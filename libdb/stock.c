#include "libdb/stock.h"

#include "libop/file.h"

#include <unistd.h>

struct odb_stocked {
	struct odb_kept_name name;
	enum odb_worth worth;
	uint64_t last_use, bytes;
};

static int compare_files(const void *first, const void *second)
{
	const struct odb_stocked *a = first, *b = second;

	return a->last_use != b->last_use ? OP_COMPARE(a->last_use, b->last_use) : OP_COMPARE(b->bytes, a->bytes);
}

/* Forgets the images of windows that have gone, so that the table does not grow for ever. */
static void prune_uses(struct odb_history *history)
{
	struct odb_counts kept = { 0 };

	OP_EACH(entry, &history->last_uses)
		if (entry->count > history->dropped_through)
			odb_counts_add(&kept, entry->offset, 0, entry->count, 0);
	odb_counts_deinit(&history->last_uses);
	history->last_uses = kept;
}

struct op_error *odb_stock_take(struct odb_stock *stock, struct odb_history *history, const struct odb_counts *in_use)
{
	OP_STRINGS struct op_strings names = { 0 };
	int dir = history->store->images;

	odb_stock_deinit(stock);
	prune_uses(history);
	OP_TRY(history->saved_is_unknown ? NULL : op_list_directory(dir, &names));
	OP_EACH(name, &names) {
		uint32_t prefix = odb_key_prefix(*name);
		const struct odb_entry *use = odb_counts_find(&history->last_uses, prefix, 0);
		struct odb_stocked file = { .last_use = use ? use->count : UINT64_MAX };
		const char *next = name + 1 < names.items + names.count ? name[1] : "";

		if (strlen(*name) != sizeof(file.name.text) - 1 || **name == '.' ||
		    odb_counts_find(&history->saved, prefix, 0) ||
		    (!use && !odb_counts_find(in_use, prefix, 0) && unlinkat(dir, *name, 0) == 0))
			continue;
		memcpy(file.name.text, *name, sizeof(file.name.text));
		file.bytes = odb_disk_bytes(dir, *name);
		file.worth = op_ends_with(*name, ".syms") ? ODB_KERNELS_NAMES
		             : op_ends_with(*name, ".full") && strncmp(*name, next, sizeof(struct odb_image_key)) == 0
		                     ? ODB_SPARE_COPY
		                     : ODB_ONLY_NAMES;
		stock->bytes[file.worth] += file.bytes;
		*OP_PUSH(&stock->files) = file;
	}
	OP_SORT(&stock->files, compare_files);
	return NULL;
}

size_t odb_stock_evict(struct odb_stock *stock, const struct odb_history *history, enum odb_worth worth, uint64_t bytes)
{
	size_t count = 0;

	OP_EACH(file, &stock->files) {
		if (!bytes || file->worth != worth || !file->bytes ||
		    unlinkat(history->store->images, file->name.text, 0))
			continue;
		bytes -= OP_MIN(bytes, file->bytes);
		stock->bytes[worth] -= file->bytes;
		file->bytes = 0;
		count++;
	}
	return count;
}

void odb_stock_deinit(struct odb_stock *stock)
{
	free(stock->files.items);
	*stock = (struct odb_stock){ 0 };
}
