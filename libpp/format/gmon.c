#include "libpp/format/gmon.h"

#include <inttypes.h>

/* gprof counts addresses in pairs of bytes, and a bin in an int. */
enum { HISTOGRAM, ARC, BIN_BYTES = 2, MAX_GAP = 256, MAX_SAMPLES = INT32_MAX };

struct encoder {
	struct pp_gmon *gmon;
	struct pp_binary *binary;
	bool big_endian;
	size_t word;
};

static void put(const struct encoder *encoder, uint64_t value, size_t size)
{
	op_write_uint(&encoder->gmon->content,
	              encoder->big_endian ? __builtin_bswap64(value) >> (64 - 8 * size) : value, size);
}

/* The function at an address, if gprof can know it. */
static const struct odb_symbol *function_at(struct pp_binary *binary, uint64_t address)
{
	const struct odb_symbol *symbol = pp_binary_symbol(binary, address);

	return symbol && *symbol->name && !op_ends_with(symbol->name, "@plt") ? symbol : NULL;
}

/* gprof gives a pair of bytes to the function that begins in its second, so the one before must keep clear of it. */
static uint64_t bin_of(struct pp_binary *binary, const struct odb_symbol *function, uint64_t address)
{
	uint64_t shown = pp_binary_shown(binary, address);
	bool is_shared =
		shown % BIN_BYTES == 0 && address + 1 == function->start + function->size && address > function->start;

	return shown / BIN_BYTES - is_shared;
}

static void put_histogram(const struct encoder *encoder, const struct odb_entry *first, const struct odb_entry *last,
                          uint64_t written)
{
	static const char unit[16] = { 's', 'a', 'm', 'p', 'l', 'e', 's', [15] = '1' };

	put(encoder, HISTOGRAM, 1);
	put(encoder, first->offset * BIN_BYTES, encoder->word);
	put(encoder, (last->offset + 1) * BIN_BYTES, encoder->word);
	put(encoder, last->offset + 1 - first->offset, 4);
	put(encoder, 1, 4);
	op_write_bytes(&encoder->gmon->content, unit, sizeof(unit));
	for (uint64_t bin = first->offset; first <= last; bin++) {
		put(encoder, bin == first->offset ? OP_MIN(first->count - written, UINT16_MAX) : 0, 2);
		first += bin == first->offset;
	}
}

/* Near bins share a histogram. One that overflows has as many of its own as it takes. */
static void put_histograms(const struct encoder *encoder, const struct odb_counts *bins)
{
	OP_FREE struct odb_entry *sorted = odb_counts_sorted(bins);
	const struct odb_entry *end = sorted + bins->used;

	for (const struct odb_entry *first = sorted, *last; first < end; first = last + 1) {
		for (last = first; last + 1 < end && last->count <= UINT16_MAX && last[1].count <= UINT16_MAX &&
		                   last[1].offset - last->offset <= MAX_GAP;)
			last++;
		for (uint64_t written = 0; written < first->count; written += UINT16_MAX)
			put_histogram(encoder, first, last, written);
	}
}

static struct op_error *add_samples(const struct encoder *encoder, const struct pp_profile *profile, double threshold)
{
	OP_AUTO(odb_counts_deinit) struct odb_counts bins = { 0 };
	struct pp_gmon *gmon = encoder->gmon;
	struct pp_cell whole = { 0 };

	OP_EACH(row, &profile->rows)
		if (row->binary == encoder->binary)
			pp_cell_add(&whole, row->cells[0]);
	OP_EACH(row, &profile->rows) {
		if (row->binary != encoder->binary || pp_percent(row->cells[0], whole) < threshold)
			continue;
		gmon->left_out += row->unplaced ? row->unplaced->samples : 0;
		OP_EACH(point, &row->points) {
			const struct odb_symbol *function = function_at(row->binary, point->address);

			if (function)
				odb_counts_add(&bins, bin_of(row->binary, function, point->address), 0,
				               point->cells->samples, 0);
			*(function ? &gmon->samples : &gmon->left_out) += point->cells->samples;
		}
	}
	OP_EACH(bin, &bins)
		if (bin->count > MAX_SAMPLES)
			return op_error_hint(op_fail("one address has %" PRIu64 " samples, and gprof's limit is %d",
			                             bin->count, MAX_SAMPLES),
			                     "Select fewer, as with since: or cpu:.");
	put_histograms(encoder, &bins);
	return NULL;
}

/* The samples under each node of the stacks, and so on the call that leads to it. */
static uint64_t *count_calls(const struct odb_stacks *stacks)
{
	uint64_t *counts = xcalloc(stacks->nodes.count, sizeof(*counts));

	OP_EACH(entry, &stacks->counts)
		if (entry->count)
			counts[entry->offset] = odb_saturating_add(counts[entry->offset], entry->count);
	for (size_t i = stacks->nodes.count; i--;) {
		uint32_t parent = stacks->nodes.items[i].parent;

		if (parent)
			counts[parent - 1] = odb_saturating_add(counts[parent - 1], counts[i]);
	}
	OP_EACH(entry, &stacks->arcs)
		if (entry->count)
			counts[entry->offset] = odb_saturating_add(counts[entry->offset], entry->count);
	return counts;
}

static void add_arcs(const struct encoder *encoder, const struct pp_profile *profile)
{
	const struct odb_stacks *stacks = &profile->window->stacks;
	struct pp_binary *binary = encoder->binary;
	size_t image = binary - profile->binaries;
	OP_FREE uint64_t *counts = count_calls(stacks);
	OP_INTERN struct op_intern pairs = { 0 };
	OP_FREE_ITEMS struct op_numbers sums = { 0 };

	OP_EACH(node, &stacks->nodes) {
		const struct odb_node *caller = node->parent ? &stacks->nodes.items[node->parent - 1] : NULL;
		uint64_t count = counts[node - stacks->nodes.items], from, to;

		if (!count || !caller || node->image != image || caller->image != image ||
		    !odb_image_address(binary->image, caller->offset, &from) || !function_at(binary, from) ||
		    !odb_image_address(binary->image, node->offset, &to) || !function_at(binary, to))
			continue;
		uint64_t pair[] = { pp_binary_shown(binary, from),
			            pp_binary_shown(binary, function_at(binary, to)->start) };
		uint32_t index = op_intern(&pairs, pair, sizeof(pair));
		uint64_t *sum = index < sums.count ? &sums.items[index] : OP_PUSH(&sums);

		*sum = odb_saturating_add(*sum, count);
	}
	OP_EACH(sum, &sums) {
		const uint64_t *pair = op_intern_key(&pairs, sum - sums.items);

		put(encoder, ARC, 1);
		put(encoder, pair[0], encoder->word);
		put(encoder, pair[1], encoder->word);
		put(encoder, OP_MIN(*sum, UINT32_MAX), 4);
	}
	encoder->gmon->arcs = sums.count;
}

struct op_error *pp_format_gmon(const struct pp_profile *profile, struct pp_binary *binary, double threshold,
                                struct pp_gmon *gmon)
{
	static const uint8_t spare[12];
	const struct pp_files *files = pp_binary_files(binary);
	const struct op_elf *file = files->code.elf      ? files->code.elf
	                            : files->outline.elf ? files->outline.elf
	                                                 : files->debug.elf;

	if (!file && binary->image->caveat)
		return op_fail("%s", binary->image->caveat);
	if (!file)
		return op_error_hint(
			op_fail("gprof needs the sampled build of %s, which was not found", binary->image->path),
			"Give its directory with --image-path; opreport --why shows where it was looked for.");
	const struct encoder encoder = { gmon, binary, file->header.e_ident[EI_DATA] == ELFDATA2MSB,
		                         file->header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8 };

	op_write_bytes(&gmon->content, "gmon", 4);
	put(&encoder, 1, 4);
	op_write_bytes(&gmon->content, spare, sizeof(spare));
	OP_TRY(add_samples(&encoder, profile, threshold));
	if (!gmon->samples)
		return op_error_hint(op_fail("no sample of %s is in a function that has a symbol%s",
		                             binary->image->path, threshold > 0 ? " and passes the threshold" : ""),
		                     "opreport -l shows where they are.");
	add_arcs(&encoder, profile);
	return NULL;
}
