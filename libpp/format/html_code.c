/* The page's listings: the hottest functions' instructions, their samples, and the source lines around them. */
#include "libpp/annotate/listing.h"
#include "libpp/format/html.h"
#include "libpp/format/json.h"

#include <inttypes.h>

/* These keep the page small enough to attach to a bug report. */
enum { MAX_LISTINGS = 100, MAX_WHOLE_LISTING = 1000, INSTRUCTIONS_AROUND = 6, LINES_AROUND = 3 };

/* One function, with its row of each application. */
struct hot_function {
	uint32_t index;
	double share; /* summed over the events */
	OP_VEC(const struct pp_row *) rows;
};

struct quoted_file {
	struct pp_source *source;
	const struct odb_image *image;
	OP_VEC(uint64_t) lines;
};

struct lister {
	struct pp_profile *profile;
	const struct pp_page_functions *functions;
	struct pp_sources *sources;
	struct pp_disassembler disassembler;
	struct op_intern paths; /* parallel to the files */
	OP_VEC(struct quoted_file) files;
};

static int compare_shares(const void *first, const void *second)
{
	const struct hot_function *a = first, *b = second;

	return a->share != b->share ? OP_COMPARE(b->share, a->share) : OP_COMPARE(a->index, b->index);
}

static int compare_addresses(const void *a, const void *b)
{
	return OP_COMPARE(((const struct pp_point *)a)->address, ((const struct pp_point *)b)->address);
}

static void add_place(struct lister *lister, json_object *object, struct pp_binary *binary, const char *path,
                      uint64_t line)
{
	if (!*path || !line)
		return;
	uint32_t index = op_intern_text(&lister->paths, path);

	if (index >= lister->files.count)
		*OP_PUSH(&lister->files) =
			(struct quoted_file){ pp_sources_name(lister->sources, path), binary->image };
	*OP_PUSH(&lister->files.items[index].lines) = line;
	pp_json_number(object, "file", index);
	pp_json_number(object, "line", line);
}

static bool is_shown(const struct pp_listing *listing, size_t index)
{
	size_t count = listing->instructions.count;

	for (size_t i = index - OP_MIN(index, INSTRUCTIONS_AROUND); i < count && i <= index + INSTRUCTIONS_AROUND; i++)
		if (listing->instructions.items[i].cells)
			return true;
	return count <= MAX_WHOLE_LISTING;
}

/* `at` is NULL for samples without an address. */
static void add_heat(const struct lister *lister, json_object *heat, const struct pp_row *row, const size_t *at,
                     const struct pp_cell *cells)
{
	uint32_t app = 0;
	bool has_app = !lister->profile->options->merging.lib;

	if (has_app && !pp_page_find_application(lister->functions, row->app, &app))
		return;
	for (size_t event = 0; event < lister->profile->columns.count; event++) {
		if (!cells[event].samples)
			continue;
		json_object *item = pp_json_item(heat);

		if (at)
			pp_json_number(item, "at", *at);
		if (has_app)
			pp_json_number(item, "app", app);
		pp_json_number(item, "event", event);
		pp_json_number(item, "samples", cells[event].samples);
		pp_json_number(item, "weight", cells[event].weight);
	}
}

/* `positions` gets each instruction's index among those shown. */
static void add_instructions(struct lister *lister, json_object *array, struct pp_binary *binary,
                             const struct pp_listing *listing, size_t *positions)
{
	for (size_t i = 0; i < listing->instructions.count; i++) {
		const struct pp_instruction *instruction = &listing->instructions.items[i];

		if (!is_shown(listing, i))
			continue;
		positions[i] = json_object_array_length(array);
		json_object *item = pp_json_item(array);
		struct odb_frame frame = pp_line_at(binary, instruction->address);

		pp_json_address(item, "address", pp_binary_shown(binary, instruction->address));
		pp_json_text(item, "text", instruction->text);
		add_place(lister, item, binary, frame.file, frame.line);
		if (i && !is_shown(listing, i - 1))
			json_object_object_add(item, "afterGap", json_object_new_boolean(true));
	}
}

static void add_listing(struct lister *lister, json_object *object, const struct hot_function *function)
{
	struct pp_row all = *function->rows.items[0];
	PP_LISTING struct pp_listing listing = { 0 };

	memset(&all.points, 0, sizeof(all.points));
	OP_EACH(row, &function->rows)
		OP_EACH(point, &(*row)->points)
			*OP_PUSH(&all.points) = *point;
	OP_SORT(&all.points, compare_addresses);
	pp_listing_init(&listing, &lister->disassembler, lister->profile, &all);
	free(all.points.items);

	OP_FREE size_t *positions = xcalloc(listing.instructions.count + 1, sizeof(*positions));
	json_object *heat = pp_json_array(object, "heat");

	pp_json_number(object, "function", function->index);
	add_place(lister, object, all.binary, all.file, all.line);
	add_instructions(lister, pp_json_array(object, "instructions"), all.binary, &listing, positions);
	OP_EACH(row, &function->rows) {
		OP_EACH(point, &(*row)->points) {
			size_t rank = OP_RANK(&listing.instructions, address, point->address);

			add_heat(lister, heat, *row, rank ? &positions[rank - 1] : NULL, point->cells);
		}
		if ((*row)->unplaced)
			add_heat(lister, heat, *row, NULL, (*row)->unplaced);
	}
}

static void add_file(struct lister *lister, json_object *object, const struct quoted_file *file)
{
	json_object *lines = pp_json_object(object, "lines");
	bool found = pp_source_read(lister->sources, file->source, file->image);

	pp_json_text(object, "path", file->source->path);
	pp_json_text(object, "problem", found ? NULL : file->source->problem ? file->source->problem : "not found");
	OP_EACH(line, &file->lines)
		for (uint64_t i = 0; i <= 2 * LINES_AROUND; i++) {
			uint64_t number = *line + i - LINES_AROUND;
			OP_FREE char *key = op_format("%" PRIu64, number);
			OP_FREE char *text = json_object_object_get_ex(lines, key, NULL)
			                             ? NULL
			                             : pp_source_line(file->source, number);

			if (text)
				pp_json_text(lines, key, text);
		}
}

static void add_row(const struct lister *lister, struct hot_function *functions, const struct pp_row *row)
{
	const struct pp_columns *columns = &lister->profile->columns;
	uint32_t index;

	if (!row->points.count || !pp_page_find_function(lister->functions, row, &index))
		return;
	struct hot_function *function = &functions[index];

	/* A difference matches by name, but addresses of different builds do not belong in one listing. */
	if (function->rows.count && function->rows.items[0]->binary != row->binary)
		return;
	function->index = index;
	*OP_PUSH(&function->rows) = row;
	for (size_t i = 0; i < columns->count; i++)
		function->share += pp_percent(row->cells[i], columns->items[i].total);
}

json_object *pp_page_code(struct pp_profile *profile, const struct pp_page_functions *functions,
                          struct pp_sources *sources)
{
	struct lister lister = { profile, functions, sources };
	size_t count = op_intern_count(&functions->keys);
	OP_FREE struct hot_function *hot = xcalloc(count, sizeof(*hot));
	json_object *code = json_object_new_object();
	json_object *listings = pp_json_array(code, "listings"), *files = pp_json_array(code, "files");

	OP_EACH(row, &profile->rows)
		add_row(&lister, hot, row);
	op_sort(hot, count, sizeof(*hot), compare_shares);
	for (size_t i = 0; i < count; i++) {
		if (i < MAX_LISTINGS && hot[i].rows.count)
			add_listing(&lister, pp_json_item(listings), &hot[i]);
		free(hot[i].rows.items);
	}
	OP_EACH(file, &lister.files) {
		add_file(&lister, pp_json_item(files), file);
		free(file->lines.items);
	}
	free(lister.files.items);
	op_intern_deinit(&lister.paths);
	pp_disassembler_deinit(&lister.disassembler);
	return code;
}
