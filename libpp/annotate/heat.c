#include "libpp/annotate/heat.h"

#include "libpp/annotate/listing.h"
#include "libpp/sort.h"

struct builder {
	struct pp_heat *heat;
	struct pp_profile *profile;
	struct pp_sources *sources;
	struct op_intern paths; /* parallel to the files */
	struct op_intern lines; /* (file, number); parallel to line_indices */
	OP_VEC(size_t) line_indices;
};

static void add_cells(const struct builder *builder, struct pp_cell **sums, const struct pp_cell *cells)
{
	if (!*sums)
		*sums = pp_cells_create(&builder->profile->columns);
	pp_cells_add(&builder->profile->columns, *sums, cells);
}

static struct pp_hot_file *find_file(struct builder *builder, const struct pp_row *row, const char *path)
{
	uint32_t index = op_intern_text(&builder->paths, path);

	if (index == builder->heat->files.count)
		*OP_PUSH(&builder->heat->files) =
			(struct pp_hot_file){ .source = pp_sources_name(builder->sources, path),
			                      .image = row->binary->image,
			                      .cells = pp_cells_create(&builder->profile->columns) };
	return &builder->heat->files.items[index];
}

static struct pp_hot_line *find_line(struct builder *builder, struct pp_hot_file *file, uint64_t number)
{
	uint64_t key[] = { file - builder->heat->files.items, number };
	uint32_t index = op_intern(&builder->lines, key, sizeof(key));

	if (index == builder->line_indices.count) {
		*OP_PUSH(&builder->line_indices) = file->lines.count;
		OP_PUSH(&file->lines)->number = number;
	}
	return &file->lines.items[builder->line_indices.items[index]];
}

static void add_remark(struct builder *builder, const struct pp_row *row, const char *path, uint64_t number,
                       struct pp_remark remark)
{
	if (!number || !*path)
		return;
	struct pp_hot_line *line = find_line(builder, find_file(builder, row, path), number);

	OP_EACH(known, &line->remarks) {
		if (known->name == remark.name && known->is_inlined == remark.is_inlined) {
			add_cells(builder, &known->cells, remark.cells);
			return;
		}
	}
	struct pp_remark *added = OP_PUSH(&line->remarks);

	*added = (struct pp_remark){ remark.name, remark.is_inlined, NULL };
	add_cells(builder, &added->cells, remark.cells);
}

static void add_row(struct builder *builder, const struct pp_row *row, bool inlines)
{
	struct pp_lineless lineless = { .row = row };

	if (row->unplaced)
		add_cells(builder, &lineless.cells, row->unplaced);
	OP_EACH(point, &row->points) {
		const struct pp_frames *frames = pp_binary_frames(row->binary, point->address, inlines);

		if (frames->count && frames->items[0].line && *frames->items[0].file) {
			struct pp_hot_file *file = find_file(builder, row, frames->items[0].file);

			add_cells(builder, &file->cells, point->cells);
			add_cells(builder, &find_line(builder, file, frames->items[0].line)->cells, point->cells);
		} else {
			add_cells(builder, &lineless.cells, point->cells);
		}
		for (size_t i = 1; i < frames->count; i++)
			add_remark(builder, row, frames->items[i].file, frames->items[i].line,
			           (struct pp_remark){ pp_profile_name(builder->profile, frames->items[i - 1].function),
			                               true, point->cells });
	}
	add_remark(builder, row, row->file, row->line, (struct pp_remark){ row->symbol, false, row->cells });
	if (lineless.cells)
		*OP_PUSH(&builder->heat->lineless) = lineless;
}

static int compare_lines(const void *a, const void *b)
{
	return OP_COMPARE(((const struct pp_hot_line *)a)->number, ((const struct pp_hot_line *)b)->number);
}

static int compare_files(const void *first, const void *second)
{
	const struct pp_hot_file *a = first, *b = second;
	int order = pp_compare_cells(a->cells, b->cells);

	return order ? order : strcmp(a->source->path, b->source->path);
}

void pp_heat_init(struct pp_heat *heat, struct pp_profile *profile, struct pp_sources *sources, bool inlines)
{
	struct builder builder = { .heat = heat, .profile = profile, .sources = sources };

	*heat = (struct pp_heat){ 0 };
	OP_EACH(row, &profile->rows)
		add_row(&builder, row, inlines);
	OP_EACH(file, &heat->files)
		OP_SORT(&file->lines, compare_lines);
	OP_SORT(&heat->files, compare_files);
	op_intern_deinit(&builder.paths);
	op_intern_deinit(&builder.lines);
	free(builder.line_indices.items);
}

void pp_heat_add_cold_files(struct pp_heat *heat, struct pp_profile *profile, struct pp_sources *sources)
{
	struct builder builder = { .heat = heat, .profile = profile, .sources = sources };
	PP_DISASSEMBLER struct pp_disassembler disassembler = { 0 };

	OP_EACH(file, &heat->files)
		op_intern_text(&builder.paths, file->source->path);
	OP_EACH(row, &profile->rows) {
		if (!row->size || !pp_binary_frames(row->binary, row->address, false)->count)
			continue;
		PP_LISTING struct pp_listing listing;

		pp_listing_init(&listing, &disassembler, profile, row);
		OP_EACH(instruction, &listing.instructions) {
			const struct pp_frames *frames = pp_binary_frames(row->binary, instruction->address, false);

			if (frames->count && frames->items[0].line && *frames->items[0].file)
				find_file(&builder, row, frames->items[0].file);
		}
	}
	op_intern_deinit(&builder.paths);
}

void pp_heat_deinit(struct pp_heat *heat)
{
	OP_EACH(file, &heat->files) {
		OP_EACH(line, &file->lines) {
			OP_EACH(remark, &line->remarks)
				free(remark->cells);
			free(line->remarks.items);
			free(line->cells);
		}
		free(file->lines.items);
		free(file->cells);
	}
	OP_EACH(lineless, &heat->lineless)
		free(lineless->cells);
	free(heat->files.items);
	free(heat->lineless.items);
}
