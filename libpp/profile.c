#include "libpp/profile.h"

#include "libop/cgroup.h"
#include "libop/naming.h"

#include <inttypes.h>

/* What tells rows apart. Texts are interned, so their pointers compare. */
struct row_key {
	uint64_t address, line;
	const char *app, *file, *raw_name, *label;
	const struct pp_slot *slot;
	struct pp_binary *binary;
	uint64_t is_inlined;
};

struct builder {
	struct pp_profile *profile;
	size_t first_row;           /* of those that may get more samples */
	struct op_intern keys;      /* parallel to those */
	struct op_intern raw_names; /* parallel to `wanted` */
	OP_VEC(bool) wanted;
	struct op_intern points; /* (row, address); parallel to point_indices */
	OP_VEC(size_t) point_indices;
};

/* What is known of one sampled address. */
struct site {
	bool has_address;
	uint64_t address;
	struct odb_symbol symbol; /* without a name if there is none */
	const char *raw_name;
	bool is_inlined;
	struct odb_frame frame;
};

const char *pp_profile_name(struct pp_profile *profile, const char *raw)
{
	OP_FREE char *name = pp_demangle(raw, profile->options->demangle, true);

	return op_intern_copy(&profile->texts, name);
}

const char *pp_profile_raw_name(struct pp_profile *profile, struct pp_binary *binary, const struct odb_symbol *symbol)
{
	OP_FREE char *made_up =
		*symbol->name ? NULL : op_format("sub_%" PRIx64, pp_binary_shown(binary, symbol->start));

	return op_intern_copy(&profile->texts, made_up ? made_up : symbol->name);
}

bool pp_symbol_matches(const struct op_strings *patterns, const char *raw, enum pp_demangle style)
{
	OP_FREE char *shown = patterns->count ? pp_demangle(raw, style, true) : NULL;
	OP_FREE char *bare = patterns->count ? pp_demangle(raw, PP_DEMANGLE_NORMAL, false) : NULL;

	/* A compiler's copies of a function, such as f.isra.0, answer to its name. */
	if (bare && strcmp(bare, raw) == 0 && !strchr(bare, ' '))
		bare[strcspn(bare, ".")] = 0;
	return shown &&
	       (op_text_matches(patterns, raw) || op_text_matches(patterns, shown) || op_text_matches(patterns, bare));
}

static bool is_wanted(struct builder *builder, const char *raw)
{
	const struct pp_profile_options *options = builder->profile->options;
	uint32_t index = op_intern(&builder->raw_names, (const void *)&raw, sizeof(raw));

	if (index == builder->wanted.count)
		*OP_PUSH(&builder->wanted) = (!options->include_symbols.count ||
		                              pp_symbol_matches(&options->include_symbols, raw, options->demangle)) &&
		                             !pp_symbol_matches(&options->exclude_symbols, raw, options->demangle);
	return builder->wanted.items[index];
}

static void name_site(struct pp_profile *profile, struct pp_binary *binary, const struct odb_context *context,
                      struct site *site)
{
	const struct pp_profile_options *options = profile->options;
	const struct odb_symbol *symbol = NULL;

	site->symbol.start = odb_context_has(context, ODB_SYMBOL) ? odb_context_get(context, ODB_SYMBOL_START) : 0;
	site->symbol.name =
		odb_window_symbol(profile->window, context->labels[ODB_SYMBOL], site->address, &site->symbol.start);
	if (!site->symbol.name && site->has_address && (symbol = pp_binary_symbol(binary, site->address)))
		site->symbol = *symbol;
	site->raw_name = symbol              ? pp_profile_raw_name(profile, binary, symbol)
	                 : site->symbol.name ? site->symbol.name
	                                     : PP_NO_SYMBOLS;

	if (site->has_address && (options->inlines || options->grain == PP_BY_FILE || options->grain == PP_BY_LINE)) {
		const struct pp_frames *frames = pp_binary_frames(binary, site->address, options->inlines);

		if (frames->count)
			site->frame = frames->items[0];
		site->is_inlined = options->inlines && *site->frame.function;
	}
	site->raw_name = op_intern_copy(&profile->texts, site->is_inlined ? site->frame.function : site->raw_name);
}

static struct row_key key_for(struct pp_profile *profile, struct pp_binary *binary, const struct odb_context *context,
                              const struct site *site)
{
	const struct pp_profile_options *options = profile->options;
	enum pp_grain grain = options->grain;
	struct row_key key;

	memset(&key, 0, sizeof(key));
	if (grain == PP_BY_TIME)
		key.slot = pp_timeline_slot(&profile->input->timeline, odb_context_get(context, ODB_TIME));
	else if (pp_is_by_label(grain))
		key.label =
			op_intern_copy(&profile->texts, odb_context_text(profile->window, context,
		                                                         grain == PP_BY_HOST ? ODB_HOST : ODB_CGROUP));
	if (pp_is_by_label(grain))
		return key;
	if (grain != PP_BY_IMAGE)
		key.app =
			op_intern_copy(&profile->texts, options->merging.lib && grain != PP_BY_APP
		                                                ? binary->image->path
		                                                : odb_context_text(profile->window, context, ODB_APP));
	if (grain != PP_BY_APP)
		key.binary = binary;
	if (grain == PP_BY_SYMBOL || grain == PP_BY_LINE) {
		key.raw_name = site->raw_name;
		key.is_inlined = site->is_inlined;
		/* Generated code and inlined functions are one row however many copies there are. */
		key.address = site->is_inlined || !site->symbol.size ? 0 : site->symbol.start;
	}
	if (grain == PP_BY_FILE || grain == PP_BY_LINE || site->is_inlined)
		key.file = op_intern_copy(&profile->texts, site->frame.file);
	if (grain == PP_BY_LINE)
		key.line = site->frame.line;
	return key;
}

static struct pp_row *find_row(struct builder *builder, const struct row_key *key, const struct site *site)
{
	struct pp_profile *profile = builder->profile;
	size_t index = builder->first_row + op_intern(&builder->keys, key, sizeof(*key));
	/* Rows that are no whole function stand at their lowest sampled address. */
	bool is_part = site->is_inlined || profile->options->grain == PP_BY_LINE;
	uint64_t address = is_part ? site->address : site->symbol.start;

	if (index == profile->rows.count)
		*OP_PUSH(&profile->rows) = (struct pp_row){
			.app = key->app,
			.binary = key->binary,
			.symbol = key->raw_name ? pp_profile_name(profile, key->raw_name) : NULL,
			.has_address = key->raw_name && (site->symbol.name || site->frame.line),
			.is_inlined = key->is_inlined,
			.address = UINT64_MAX,
			.size = is_part ? 0 : site->symbol.size,
			.file = key->file ? key->file : "",
			.label = key->label,
			.slot = key->slot,
			.cells = pp_cells_create(&profile->columns),
		};
	struct pp_row *row = &profile->rows.items[index];

	if (address < row->address) {
		row->address = row->has_address ? address : 0;
		row->line = is_part ? site->frame.line : 0;
	}
	return row;
}

static struct pp_cell *cells_at(struct builder *builder, struct pp_row *row, const struct site *site)
{
	const struct pp_columns *columns = &builder->profile->columns;
	uint64_t key[] = { row - builder->profile->rows.items, site->address };

	if (!site->has_address)
		return row->unplaced = row->unplaced ? row->unplaced : pp_cells_create(columns);
	uint32_t index = op_intern(&builder->points, key, sizeof(key));
	if (index == builder->point_indices.count) {
		*OP_PUSH(&builder->point_indices) = row->points.count;
		*OP_PUSH(&row->points) = (struct pp_point){ site->address, pp_cells_create(columns) };
	}
	return row->points.items[builder->point_indices.items[index]].cells;
}

static bool needs_names(const struct pp_profile *profile)
{
	enum pp_grain grain = profile->options->grain;

	return grain == PP_BY_SYMBOL || grain == PP_BY_FILE || grain == PP_BY_LINE ||
	       (pp_is_by_label(grain) && !profile->input->sums);
}

static void add_entry(struct builder *builder, size_t database, const struct odb_entry *entry)
{
	struct pp_profile *profile = builder->profile;
	struct pp_binary *binary = &profile->binaries[database];
	const struct odb_image *image = binary->image;
	const struct odb_context *context = odb_window_context(profile->window, entry->context);
	struct site site = { .frame = { .function = "", .file = "" } };
	struct pp_cell cell = { entry->count, entry->weight };
	uint32_t column = profile->columns.of_context[entry->context];

	site.has_address = odb_image_address(image, entry->offset, &site.address) &&
	                   (image->identity.kind || image->kind == ODB_ANONYMOUS);
	if (needs_names(profile)) {
		name_site(profile, binary, context, &site);
		if (!is_wanted(builder, site.raw_name))
			return;
		if (!site.symbol.name || !*site.symbol.name)
			profile->coverage[database].unnamed += cell.samples;
	}
	profile->coverage[database].samples += cell.samples;

	struct row_key key = key_for(profile, binary, context, &site);
	struct pp_row *row = find_row(builder, &key, &site);

	pp_cell_add(&row->cells[column], cell);
	if (profile->options->points)
		pp_cell_add(&cells_at(builder, row, &site)[column], cell);
	pp_cell_add(&profile->columns.items[column].total, cell);
	pp_cell_add(&profile->columns.events.items[profile->columns.items[column].event].selected, cell);
}

static void add_databases(struct builder *builder, bool of_kernels)
{
	const struct odb_window *window = builder->profile->window;
	const struct pp_profile *profile = builder->profile;

	OP_EACH(database, &window->databases) {
		if ((database->image.kind == ODB_KERNEL) != of_kernels)
			continue;
		OP_EACH(entry, &database->counts)
			if (entry->count)
				add_entry(builder, database - window->databases.items, entry);
		/* Rows that have an image are now whole, and a small table stays in the cache. */
		if (profile->rows.count && profile->rows.items->binary) {
			op_intern_deinit(&builder->keys);
			builder->first_row = profile->rows.count;
		}
	}
}

static int compare_points(const void *a, const void *b)
{
	return OP_COMPARE(((const struct pp_point *)a)->address, ((const struct pp_point *)b)->address);
}

void pp_row_find_line(const struct pp_profile *profile, struct pp_row *row)
{
	if (!profile->options->lines || profile->options->grain != PP_BY_SYMBOL || !row->size)
		return;
	/* The outermost frame: a function may begin with inlined code. */
	const struct pp_frames *frames = pp_binary_frames(row->binary, row->address, true);
	if (frames->count) {
		row->file = frames->items[frames->count - 1].file;
		row->line = frames->items[frames->count - 1].line;
	}
}

struct op_error *pp_profile_init(struct pp_profile *profile, const struct odb_window *window,
                                 const struct pp_search *search, const struct pp_profile_options *options)
{
	static const struct odb_image cut_off = { .path = (char *)ODB_TRUNCATED_PATH };
	struct builder builder = { .profile = profile };

	*profile = (struct pp_profile){
		.window = window,
		.input = search->input,
		.options = options,
		.binaries = xcalloc(window->databases.count, sizeof(*profile->binaries)),
		.coverage = xcalloc(window->databases.count, sizeof(*profile->coverage)),
	};
	pp_binary_init(&profile->truncated, search, &cut_off);
	OP_TRY(pp_columns_init(&profile->columns, window, search->input->spec, &options->merging));
	for (size_t i = 0; i < window->databases.count; i++)
		pp_binary_init(&profile->binaries[i], search, &window->databases.items[i].image);
	if (needs_names(profile))
		pp_binaries_read_symbols(profile->binaries, window);
	add_databases(&builder, false);
	add_databases(&builder, true);
	OP_EACH(row, &profile->rows) {
		OP_SORT(&row->points, compare_points);
		pp_row_find_line(profile, row);
	}
	op_intern_deinit(&builder.keys);
	op_intern_deinit(&builder.raw_names);
	op_intern_deinit(&builder.points);
	free(builder.wanted.items);
	free(builder.point_indices.items);
	if (!profile->rows.count && !window->timings.count)
		return op_error_hint(op_fail("no sampled symbol passes the symbol filters"),
		                     "opreport -l lists the symbols.");
	return NULL;
}

char *pp_row_cgroup(const struct pp_row *row)
{
	return *row->label ? op_cgroup_name(row->label) : xstrdup(PP_NO_CGROUP);
}

void pp_row_deinit(struct pp_row *row)
{
	OP_EACH(point, &row->points)
		free(point->cells);
	free(row->points.items);
	free(row->cells);
	free(row->before);
	free(row->unplaced);
}

void pp_profile_deinit(struct pp_profile *profile)
{
	OP_EACH(row, &profile->rows)
		pp_row_deinit(row);
	for (size_t i = 0; profile->window && i < profile->window->databases.count; i++)
		pp_binary_deinit(&profile->binaries[i]);
	free(profile->rows.items);
	free(profile->binaries);
	free(profile->coverage);
	pp_columns_deinit(&profile->columns);
	op_intern_deinit(&profile->texts);
}

void pp_profile_cut(struct pp_profile *profile, double threshold)
{
	size_t kept = 0;

	OP_EACH(row, &profile->rows) {
		if (pp_cells_reach(&profile->columns, row->cells, NULL, threshold) ||
		    (row->before && pp_cells_reach(&profile->baseline->columns, row->before, NULL, threshold)))
			profile->rows.items[kept++] = *row;
		else
			pp_row_deinit(row);
	}
	profile->rows.count = kept;
}

static void add_caveats(const struct pp_profile *profile, struct op_strings *notes)
{
	enum { MAX_CAVEATS = 10 };
	enum pp_grain grain = profile->options->grain;
	size_t count = 0;

	if (grain != PP_BY_SYMBOL && grain != PP_BY_FILE && grain != PP_BY_LINE && profile->input->sums)
		return;
	/* A name that is in doubt shows nothing of it, so none of those is left out. */
	OP_EACH(database, &profile->window->databases)
		if (database->image.caveat && (database->image.identity.kind || ++count <= MAX_CAVEATS))
			op_note(notes, "warning: %s", database->image.caveat);
	if (count > MAX_CAVEATS)
		op_note(notes, "warning: %zu more images have no names; opreport --why lists them",
		        count - MAX_CAVEATS);
	if (profile->baseline)
		add_caveats(profile->baseline, notes);
}

void pp_profile_advise(const struct pp_profile *profile, struct op_strings *notes)
{
	OP_INTERN struct op_intern paths = { 0 };
	struct pp_coverage all = { 0 };

	add_caveats(profile, notes);
	for (size_t i = 0; i < profile->window->databases.count; i++) {
		const struct odb_image *image = profile->binaries[i].image;
		size_t known = op_intern_count(&paths);

		all.samples += profile->coverage[i].samples;
		all.unnamed += profile->coverage[i].unnamed;
		if (profile->coverage[i].samples && image->identity.kind && image->kind != ODB_MODULE &&
		    !pp_is_by_label(profile->options->grain) && op_intern_text(&paths, image->path) < known)
			op_note(notes, "several builds of %s were sampled; each has its own rows", image->path);
	}
	if (all.unnamed > all.samples / 100)
		op_note(notes, "%.1f%% of the samples have no name; opreport --why says what is missing",
		        100 * (double)all.unnamed / (double)all.samples);
}
