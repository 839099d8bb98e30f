/* One line a row, or an address with --details, as RFC 4180 has it but with plain newlines. */
#include "libpp/difference.h"
#include "libpp/format/format.h"

#include <inttypes.h>

struct sheet {
	FILE *out;
	const struct pp_profile *profile;
	const struct pp_columns *columns;
	bool apps, images, symbols, inlines, details, files, lines, cgroups, hosts, times;
	bool started; /* the line has a cell */
};

static void next_cell(struct sheet *sheet)
{
	if (sheet->started)
		fputc(',', sheet->out);
	sheet->started = true;
}

/* A spreadsheet would run a cell that starts like a formula, so an apostrophe goes first. */
void pp_csv_text(FILE *out, const char *raw)
{
	OP_FREE char *text = op_escape(raw, false);
	char first = text[strspn(text, " ")];
	const char *quote = strpbrk(text, ",;\"") ? "\"" : "";

	fprintf(out, "%s%s", quote, first && strchr("=+-@", first) ? "'" : "");
	for (const char *c = text; *c; c++) {
		if (*c == '"')
			fputc('"', out);
		fputc(*c, out);
	}
	fputs(quote, out);
}

static void text_cell(struct sheet *sheet, const char *raw)
{
	next_cell(sheet);
	pp_csv_text(sheet->out, raw);
}

static void address_cell(struct sheet *sheet, struct pp_binary *binary, bool known, uint64_t address)
{
	next_cell(sheet);
	if (known)
		fprintf(sheet->out, "0x%" PRIx64, pp_binary_shown(binary, address));
}

static void end_line(struct sheet *sheet)
{
	fputc('\n', sheet->out);
	sheet->started = false;
}

static void print_heading(struct sheet *sheet)
{
	static const char *const figures[] = { "samples", "percent", "baseline_samples", "baseline_percent",
		                               "within_noise" };
	const struct {
		bool shown;
		const char *name;
	} headings[] = {
		{ sheet->apps, "app" },        { sheet->images, "image" },
		{ sheet->symbols, "symbol" },  { sheet->symbols, "vma" },
		{ sheet->inlines, "inlined" }, { sheet->details, "address" },
		{ sheet->files, "file" },      { sheet->lines, "line" },
		{ sheet->cgroups, "cgroup" },  { sheet->cgroups, "cgroup_path" },
		{ sheet->hosts, "host" },      { sheet->times, "start" },
		{ sheet->times, "end" },       { sheet->times, "seconds" },
	};

	for (size_t i = 0; i < OP_COUNT(headings); i++)
		if (headings[i].shown)
			text_cell(sheet, headings[i].name);
	for (size_t i = 0; i < sheet->columns->count; i++) {
		const struct odb_event *event = sheet->columns->events.items[sheet->columns->items[i].event].first;
		const char *mode = pp_event_mode(&sheet->columns->events.items[sheet->columns->items[i].event]);
		/* An event's count is left out, since a script should find its column at any rate. */
		OP_FREE char *name = sheet->columns->axis == ODB_EVENT ? op_format("%s%s", event->name, mode)
		                                                       : pp_column_name(sheet->columns, i);

		for (size_t j = 0; j < (sheet->profile->baseline ? OP_COUNT(figures) : 2); j++) {
			OP_FREE char *heading =
				sheet->columns->count > 1 ? op_format("%s:%s", figures[j], name) : xstrdup(figures[j]);

			text_cell(sheet, heading);
		}
	}
	end_line(sheet);
}

static void print_line(struct sheet *sheet, const struct pp_row *row, const struct pp_point *point,
                       const struct pp_cell *cells)
{
	struct odb_frame frame = point && sheet->files ? pp_line_at(row->binary, point->address)
	                                               : (struct odb_frame){ .file = row->file, .line = row->line };

	if (sheet->apps)
		text_cell(sheet, row->app);
	if (sheet->images)
		text_cell(sheet, row->binary->image->path);
	if (sheet->symbols) {
		text_cell(sheet, row->symbol);
		address_cell(sheet, row->binary, row->has_address, row->address);
	}
	if (sheet->inlines)
		text_cell(sheet, row->is_inlined ? "yes" : "no");
	if (sheet->details)
		address_cell(sheet, row->binary, point, point ? point->address : 0);
	if (sheet->files)
		text_cell(sheet, frame.file);
	if (sheet->lines)
		fprintf(sheet->out, ",%.0" PRIu64, frame.line); /* empty for 0 */
	if (sheet->cgroups) {
		OP_FREE char *name = pp_row_cgroup(row);

		text_cell(sheet, name);
	}
	if (row->label)
		text_cell(sheet, row->label);
	if (row->slot) {
		text_cell(sheet, op_format_time(row->slot->utc.start).text);
		text_cell(sheet, op_format_time(row->slot->utc.end).text);
		fprintf(sheet->out, ",%.4f", (double)row->slot->duration / 1e9);
	}
	for (size_t i = 0; i < sheet->columns->count; i++) {
		fprintf(sheet->out, ",%" PRIu64 ",%.4f", cells[i].samples,
		        pp_percent(cells[i], sheet->columns->items[i].total));
		if (!row->before)
			continue;
		struct pp_change change = pp_row_change(sheet->profile, row, i);

		fprintf(sheet->out, ",%" PRIu64 ",%.4f,%s", row->before[i].samples, change.before,
		        change.is_noise ? "yes" : "no");
	}
	end_line(sheet);
}

void pp_format_csv(FILE *out, struct pp_profile *profile, const struct pp_layout *layout)
{
	enum pp_grain grain = profile->options->grain;
	struct sheet sheet = {
		.out = out,
		.profile = profile,
		.columns = &profile->columns,
		.apps = grain != PP_BY_IMAGE && !pp_is_by_label(grain),
		.images = grain != PP_BY_APP && !pp_is_by_label(grain),
		.cgroups = grain == PP_BY_CGROUP,
		.hosts = grain == PP_BY_HOST,
		.times = grain == PP_BY_TIME,
		.symbols = grain == PP_BY_SYMBOL || grain == PP_BY_LINE,
		.inlines = profile->options->inlines && grain != PP_BY_FILE,
		.details = layout->details,
		.files = layout->lines || grain == PP_BY_FILE || grain == PP_BY_LINE,
		.lines = (layout->lines && grain != PP_BY_FILE) || grain == PP_BY_LINE,
	};

	if (layout->header)
		print_heading(&sheet);
	OP_EACH(row, &profile->rows) {
		OP_EACH(point, &row->points)
			print_line(&sheet, row, point, point->cells);
		if (!layout->details || row->unplaced)
			print_line(&sheet, row, NULL, layout->details ? row->unplaced : row->cells);
	}
}
