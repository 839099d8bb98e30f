#include "libpp/annotate/annotate.h"
#include "libpp/annotate/listing.h"
#include "libpp/format/format.h"
#include "libpp/format/json.h"

struct line_total {
	struct odb_frame frame;
	struct pp_cell *cells;
};

static void add_file(json_object *object, struct pp_annotation *annotation, const struct pp_hot_file *file)
{
	const struct pp_columns *columns = &annotation->profile->columns;

	pp_source_read(annotation->sources, file->source, file->image);
	pp_json_text(object, "file", file->source->path);
	pp_json_text(object, "found_at", file->source->place);
	pp_json_cells(object, columns, file->cells, NULL);
	json_object *lines = pp_json_array(object, "lines");

	OP_EACH(line, &file->lines) {
		if (!line->cells)
			continue;
		OP_FREE char *text = pp_source_line(file->source, line->number);
		json_object *item = pp_json_item(lines);

		pp_json_number(item, "line", line->number);
		pp_json_text(item, "text", text);
		pp_json_cells(item, columns, line->cells, NULL);
	}
}

/* The symbol's samples by line, with one entry of nulls for those that have none. */
static void add_lines(json_object *lines, const struct pp_columns *columns, const struct pp_row *row)
{
	OP_INTERN struct op_intern keys = { 0 };
	OP_VEC(struct line_total) totals = { 0 };

	for (size_t i = 0; i < row->points.count + (row->unplaced != NULL); i++) {
		const struct pp_point *point = i < row->points.count ? &row->points.items[i] : NULL;
		struct odb_frame frame =
			point ? pp_line_at(row->binary, point->address) : (struct odb_frame){ .file = "" };
		OP_FREE char *key = op_format("%llu %s", (unsigned long long)frame.line, frame.file);
		uint32_t index = op_intern_text(&keys, key);

		if (index >= totals.count)
			*OP_PUSH(&totals) = (struct line_total){ frame, pp_cells_create(columns) };
		pp_cells_add(columns, totals.items[index].cells, point ? point->cells : row->unplaced);
	}
	OP_EACH(total, &totals) {
		json_object *item = pp_json_item(lines);

		pp_json_line(item, total->frame.file, total->frame.line);
		pp_json_cells(item, columns, total->cells, NULL);
		free(total->cells);
	}
	free(totals.items);
}

static void add_instructions(json_object *instructions, struct pp_annotation *annotation, const struct pp_row *row,
                             const struct pp_listing *listing)
{
	const struct pp_columns *columns = &annotation->profile->columns;
	OP_FREE struct pp_cell *none = pp_cells_create(columns);

	OP_EACH(instruction, &listing->instructions) {
		json_object *item = pp_json_item(instructions);

		pp_json_address(item, "vma", pp_binary_shown(row->binary, instruction->address));
		pp_json_text(item, "text", instruction->text);
		if (annotation->source || annotation->inlines) {
			struct odb_frame frame = pp_line_at(row->binary, instruction->address);

			pp_json_line(item, frame.file, frame.line);
		}
		if (annotation->inlines)
			pp_json_inlined(item, annotation->profile, row->binary, instruction->address);
		pp_json_cells(item, columns, instruction->cells ? instruction->cells : none, NULL);
	}
	if (row->unplaced) {
		json_object *item = pp_json_item(instructions);

		pp_json_text(item, "vma", NULL);
		pp_json_text(item, "text", NULL);
		pp_json_cells(item, columns, row->unplaced, NULL);
	}
}

void pp_annotate_json(FILE *out, struct pp_annotation *annotation)
{
	PP_DISASSEMBLER struct pp_disassembler disassembler = { .options = annotation->disassembler_options };
	struct pp_profile *profile = annotation->profile;
	json_object *document = pp_json_document(profile), *rows = pp_json_array(document, "rows");
	json_object *files = annotation->source ? pp_json_array(document, "files") : NULL;

	OP_EACH(row, &profile->rows) {
		json_object *object = pp_json_item(rows);
		PP_LISTING struct pp_listing listing = { 0 };

		pp_json_row(object, profile, row, NULL);
		if (annotation->source)
			add_lines(pp_json_array(object, "lines"), &profile->columns, row);
		if (!annotation->assembly)
			continue;
		pp_listing_init(&listing, &disassembler, profile, row);
		add_instructions(pp_json_array(object, "instructions"), annotation, row, &listing);
	}
	OP_EACH(file, &annotation->heat.files)
		if (pp_annotation_shows(annotation, file))
			add_file(pp_json_item(files), annotation, file);
	pp_json_finish(out, document);
}
