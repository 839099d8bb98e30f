#include "libpp/format/table.h"

#include "libpp/difference.h"

#include <inttypes.h>

enum {
	VMA = 9,
	SAMPLES = 9,
	CUMULATIVE_SAMPLES = 14,
	PERCENT = 9,
	CUMULATIVE_PERCENT = 11,
	CHANGE = 10,
	LINE = 28,
	NAME = 25,
	TIME = 22,
	SECONDS = 10,
	CGROUP = 38
};

static void field(struct pp_table *table, int width, const char *text)
{
	OP_FREE char *escaped = op_escape(text, false);

	while (table->padding--)
		fputc_unlocked(' ', table->out);
	fputs(escaped, table->out);
	table->padding = OP_MAX(width - (int)strlen(escaped), 1);
}

static void number_field(struct pp_table *table, int width, uint64_t number)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, number);
	field(table, width, text);
}

static void end_line(struct pp_table *table)
{
	fputc('\n', table->out);
	table->padding = 0;
}

static const char *shown_path(const struct pp_table *table, const char *path)
{
	return table->layout->long_names ? path : lbasename(path);
}

static void label_heading(struct pp_table *table)
{
	enum pp_grain grain = table->profile->options->grain;

	if (grain == PP_BY_TIME) {
		field(table, TIME, "from");
		field(table, TIME, "to");
		field(table, SECONDS, "seconds");
	} else if (grain == PP_BY_CGROUP) {
		field(table, CGROUP, "cgroup");
		field(table, 0, "path");
	} else if (grain == PP_BY_HOST) {
		field(table, 0, "host");
	}
}

static void label_fields(struct pp_table *table, const struct pp_row *row)
{
	if (row->slot) {
		OP_FREE char *seconds = op_format("%.1f", (double)row->slot->duration / 1e9);

		field(table, TIME, op_format_time(row->slot->utc.start).text);
		field(table, TIME, op_format_time(row->slot->utc.end).text);
		field(table, SECONDS, seconds);
	} else if (table->profile->options->grain == PP_BY_CGROUP) {
		OP_FREE char *name = pp_row_cgroup(row);

		field(table, CGROUP, name);
	}
	if (row->label && *row->label)
		field(table, 0, row->label);
}

void pp_table_heading(struct pp_table *table)
{
	if (!table->layout->header)
		return;
	pp_print_header(table->out, table->profile, "");
	if (table->profile->baseline)
		fputs("A change marked ~ is within sampling noise\n", table->out);
	if (table->addresses)
		field(table, VMA, "vma");
	for (size_t i = 0; i < table->profile->columns.count; i++) {
		field(table, SAMPLES, "samples");
		if (table->layout->accumulated)
			field(table, CUMULATIVE_SAMPLES, "cum. samples");
		field(table, PERCENT, "%");
		if (table->layout->accumulated)
			field(table, CUMULATIVE_PERCENT, "cum. %");
		if (table->profile->baseline)
			field(table, CHANGE, "diff %");
	}
	if (table->lines)
		field(table, LINE, table->profile->options->grain == PP_BY_FILE ? "source file" : "linenr info");
	if (table->images)
		field(table, NAME, "image name");
	if (table->apps)
		field(table, NAME, "app name");
	if (table->symbols)
		field(table, 0, "symbol name");
	label_heading(table);
	end_line(table);
}

static void change_field(struct pp_table *table, struct pp_change change)
{
	double size = OP_MAX(change.relative, -change.relative);
	OP_FREE char *figure = change.kind != PP_CHANGED ? xstrdup(change.kind == PP_NEW ? "+++" : "---")
	                       : size > 0                ? op_format("%+.4f", change.relative)
	                                                 : xstrdup("0");
	OP_FREE char *text =
		op_format("%s%s", figure, change.is_noise && (change.before > 0 || change.after > 0) ? "~" : "");

	field(table, CHANGE, text);
}

/* `changed` is the row whose change is shown, or NULL. */
static void print_figures(struct pp_table *table, uint64_t vma, const struct pp_cell *cells,
                          const struct pp_cell *wholes, struct pp_cell *running, const struct pp_row *changed)
{
	const struct pp_columns *columns = &table->profile->columns;
	char address[24];

	snprintf(address, sizeof(address), "%0*" PRIx64, table->digits, vma);
	if (table->addresses)
		field(table, VMA, address);
	if (running)
		pp_cells_add(columns, running, cells);
	for (size_t i = 0; i < columns->count; i++) {
		struct pp_cell whole = wholes ? wholes[i] : columns->items[i].total,
			       so_far = running ? running[i] : cells[i];

		number_field(table, SAMPLES, cells[i].samples);
		if (table->layout->accumulated)
			number_field(table, CUMULATIVE_SAMPLES, so_far.samples);
		field(table, PERCENT, pp_format_percent(pp_percent(cells[i], whole)).text);
		if (table->layout->accumulated)
			field(table, CUMULATIVE_PERCENT, pp_format_percent(pp_percent(so_far, whole)).text);
		if (changed)
			change_field(table, pp_row_change(table->profile, changed, i));
	}
}

static void print_line(struct pp_table *table, const char *file, uint64_t line)
{
	OP_FREE char *text = line ? op_format("%s:%" PRIu64, shown_path(table, file), line) : NULL;
	bool whole_file = table->profile->options->grain == PP_BY_FILE && *file;

	field(table, LINE, text ? text : whole_file ? shown_path(table, file) : "(no location information)");
}

static void print_details(struct pp_table *table, const struct pp_row *row)
{
	OP_FREE struct pp_cell *running = pp_cells_create(&table->profile->columns);

	OP_EACH(point, &row->points) {
		table->padding = 2;
		print_figures(table, pp_binary_shown(row->binary, point->address), point->cells,
		              table->layout->global_percent ? NULL : row->cells, running, NULL);
		if (table->lines) {
			struct odb_frame frame = pp_line_at(row->binary, point->address);

			print_line(table, frame.file, frame.line);
		}
		end_line(table);
	}
}

void pp_table_row(struct pp_table *table, const struct pp_row *row, const struct pp_cell *wholes,
                  struct pp_cell *running, const char *suffix)
{
	bool shows_address = table->addresses && row->has_address;

	print_figures(table, shows_address ? pp_binary_shown(row->binary, row->address) : 0, row->cells, wholes,
	              running, row->before ? row : NULL);
	if (table->lines)
		print_line(table, row->file, row->line);
	if (table->images && row->binary)
		field(table, NAME, shown_path(table, row->binary->image->path));
	if (table->apps)
		field(table, NAME, shown_path(table, row->app));
	if (table->symbols)
		field(table, 0, row->symbol);
	label_fields(table, row);
	if (row->is_inlined)
		field(table, 0, "(inlined)");
	if (suffix)
		field(table, 0, suffix);
	end_line(table);
	if (table->layout->details)
		print_details(table, row);
}

void pp_table_init(struct pp_table *table, FILE *out, const struct pp_profile *profile, const struct pp_layout *layout)
{
	enum pp_grain grain = profile->options->grain;

	*table = (struct pp_table){
		.out = out,
		.profile = profile,
		.layout = layout,
		.addresses = layout->addresses,
		.lines = layout->lines || grain == PP_BY_FILE || grain == PP_BY_LINE,
		.images = grain == PP_BY_IMAGE,
		.apps = grain == PP_BY_APP,
		.symbols = grain == PP_BY_SYMBOL || grain == PP_BY_LINE,
		.digits = 8,
	};
}

void pp_table_fit(struct pp_table *table, const struct pp_row *row)
{
	uint64_t last = row->points.count ? row->points.items[row->points.count - 1].address : row->address;

	if (!table->first_app)
		table->first_app = row->app;
	table->images |= row->binary && row->app && strcmp(row->binary->image->path, row->app) != 0;
	table->apps |= row->app && strcmp(row->app, table->first_app) != 0;
	if (table->addresses && (row->has_address || row->points.count) &&
	    pp_binary_shown(row->binary, last) > UINT32_MAX)
		table->digits = 16;
}

void pp_format_table(FILE *out, struct pp_profile *profile, const struct pp_layout *layout)
{
	OP_FREE struct pp_cell *running = pp_cells_create(&profile->columns);
	struct pp_table table;

	pp_table_init(&table, out, profile, layout);
	OP_EACH(row, &profile->rows)
		pp_table_fit(&table, row);
	pp_table_heading(&table);
	OP_EACH(row, &profile->rows)
		pp_table_row(&table, row, NULL, running, NULL);
}
