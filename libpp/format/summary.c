/* The image summary: each application, and under it the images that it ran. */
#include "libpp/format/format.h"
#include "libpp/sort.h"

#include <inttypes.h>

enum { LABEL_WIDTH = 17 };

struct application {
	const char *path;
	struct pp_cell *cells;
	OP_VEC(const struct pp_row *) rows;
	bool has_dependents;
};

static void print_heading(FILE *out, const struct pp_columns *columns, const char *indent)
{
	fputs(indent, out);
	for (size_t i = 0; i < columns->count; i++) {
		OP_FREE char *name = pp_column_name(columns, i);

		if (strlen(name) > LABEL_WIDTH)
			op_print(out, "%.*s...|", LABEL_WIDTH - 3, name);
		else
			op_print(out, "%*s|", LABEL_WIDTH, name);
	}
	fprintf(out, "\n%s", indent);
	for (size_t i = 0; i < columns->count; i++)
		fputs("  samples|      %|", out);
	fprintf(out, "\n%s", indent);
	for (size_t i = 0; i < columns->count; i++)
		fputs("------------------", out);
	fputc('\n', out);
}

static void print_row(FILE *out, const struct pp_columns *columns, const struct pp_cell *cells,
                      const struct pp_cell *wholes, const char *path, const struct pp_layout *layout)
{
	for (size_t i = 0; i < columns->count; i++)
		fprintf(out, "%9" PRIu64 " %s ", cells[i].samples,
		        pp_format_percent(pp_percent(cells[i], wholes ? wholes[i] : columns->items[i].total)).text);
	op_print_line(out, "%s", layout->long_names ? path : lbasename(path));
}

static void print_application(FILE *out, const struct pp_columns *columns, const struct application *app,
                              const struct pp_layout *layout)
{
	const struct pp_cell *wholes = layout->global_percent ? NULL : app->cells;

	if (!pp_cells_reach(columns, app->cells, NULL, layout->threshold))
		return;
	print_row(out, columns, app->cells, NULL, app->path, layout);
	if (!app->has_dependents)
		return;
	if (layout->header)
		print_heading(out, columns, "\t");
	OP_EACH(row, &app->rows) {
		if (!pp_cells_reach(columns, (*row)->cells, wholes, layout->threshold))
			continue;
		fputc('\t', out);
		print_row(out, columns, (*row)->cells, wholes, (*row)->binary->image->path, layout);
	}
}

static int compare_applications(const void *first, const void *second)
{
	const struct application *a = first, *b = second;
	int order = pp_compare_cells(a->cells, b->cells);

	return order ? order : strcmp(a->path, b->path);
}

void pp_format_summary(FILE *out, struct pp_profile *profile, const struct pp_layout *layout)
{
	const struct pp_columns *columns = &profile->columns;
	OP_INTERN struct op_intern paths = { 0 };
	OP_VEC(struct application) apps = { 0 };

	OP_EACH(row, &profile->rows) {
		uint32_t index = op_intern_text(&paths, row->app);

		if (index >= apps.count)
			*OP_PUSH(&apps) = (struct application){ .path = row->app, .cells = pp_cells_create(columns) };
		struct application *app = &apps.items[index];

		pp_cells_add(columns, app->cells, row->cells);
		app->has_dependents |= app->rows.count || strcmp(row->app, row->binary->image->path) != 0;
		*OP_PUSH(&app->rows) = row;
	}
	if (!layout->keep_order)
		OP_SORT(&apps, compare_applications);
	if (layout->header) {
		pp_print_header(out, profile, "");
		print_heading(out, columns, "");
	}
	for (size_t i = 0; i < apps.count; i++)
		print_application(out, columns,
		                  &apps.items[layout->reverse && !layout->keep_order ? apps.count - 1 - i : i], layout);
	OP_EACH(app, &apps) {
		free(app->cells);
		free(app->rows.items);
	}
	free(apps.items);
}
