/* Calls and locks as text and as CSV. */
#include "libpp/format/timed.h"

#include <inttypes.h>

struct op_short_text pp_format_duration(uint64_t nanoseconds)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	struct op_short_text out;
	double value = (double)nanoseconds;
	size_t unit = 0;

	for (; value >= 999.5 && unit + 1 < OP_COUNT(units); unit++)
		value /= 1000;
	snprintf(out.text, sizeof(out.text), "%.*f%s",
	         !unit || value >= 99.95 ? 0
	         : value >= 9.995        ? 1
	                                 : 2,
	         value, nanoseconds ? units[unit] : "");
	return out;
}

struct op_short_text pp_format_figure(const struct pp_figure *figure, const struct pp_timed_row *row)
{
	struct op_short_text out = { "-" };
	uint64_t value;

	if (!pp_figure_value(figure, row, &value))
		return out;
	snprintf(out.text, sizeof(out.text), "%" PRIu64, value);
	return pp_figure_is_time(figure) ? pp_format_duration(value) : out;
}

static const char *shorten(const char *path, bool long_names)
{
	return long_names ? path : lbasename(path);
}

char *pp_timed_title(const struct pp_timed_row *row, bool long_names)
{
	const char *app = shorten(row->app, long_names);
	const char *image = row->binary ? shorten(row->binary->image->path, long_names) : "";

	if (row->kind == PP_TIMED_CALL)
		return row->depth || strcmp(app, image) == 0 ? op_format("%s (%s)", row->name, image)
		                                             : op_format("%s (%s in %s)", row->name, image, app);
	if (row->kind == PP_TIMED_LOCK)
		return op_format("%s (%s in %s, pid %" PRIu64 ")", row->name, pp_lock_kind(row), app, row->sum.key.pid);
	if (row->kind == PP_TIMED_THREAD)
		return op_format("by thread %" PRIu64 " (%s)", row->sum.key.tid, row->name);
	if (row->line.line)
		return op_format("from %s (%s:%" PRIu64 ")", row->name, shorten(row->line.file, long_names),
		                 row->line.line);
	return row->has_vma ? op_format("from %s (%s, 0x%" PRIx64 ")", row->name, image, row->vma)
	                    : op_format("from %s (%s)", row->name, image);
}

static int width_of(const struct pp_figure *figure)
{
	return pp_figure_is_time(figure) ? 7 : 9;
}

void pp_format_timed(FILE *out, const struct pp_profile *profile, const struct pp_timed *tables, size_t count,
                     const struct pp_layout *layout)
{
	static const char *const titles[] = { "function", "call tree", "lock" };

	if (layout->header)
		pp_print_header(out, profile, "");
	for (const struct pp_timed *timed = tables; timed < tables + count; timed++) {
		bool is_flat = true;

		OP_EACH(row, &timed->rows)
			is_flat &= !row->depth;
		if (timed->table == PP_CALL_TREE && is_flat)
			continue;
		if (timed > tables)
			fputc('\n', out);
		for (const struct pp_figure *figure = timed->figures; layout->header && figure->key; figure++)
			fprintf(out, "%*s ", width_of(figure), figure->heading);
		if (layout->header)
			fprintf(out, " %s\n", titles[timed->table]);
		OP_EACH(row, &timed->rows) {
			OP_FREE char *title = pp_timed_title(row, layout->long_names);

			for (const struct pp_figure *figure = timed->figures; figure->key; figure++)
				fprintf(out, "%*s ", width_of(figure), pp_format_figure(figure, row).text);
			op_print_line(out, " %*s%s", 2 * (int)row->depth, "", title);
		}
	}
}

static void put_text(FILE *out, const char *text)
{
	pp_csv_text(out, text ? text : "");
	fputc(',', out);
}

static void put_lock_cells(FILE *out, const struct pp_timed_row *lock, const struct pp_timed_row *row)
{
	bool is_thread = row->kind == PP_TIMED_THREAD, is_site = row->kind == PP_TIMED_SITE;

	put_text(out, is_thread ? "thread" : is_site ? "site" : "lock");
	put_text(out, lock->name);
	fprintf(out, "%s,%" PRIu64 ",0x%" PRIx64 ",%.0" PRIu64 ",", pp_lock_kind(lock), lock->sum.key.pid,
	        lock->sum.key.address, is_thread ? row->sum.key.tid : 0);
	put_text(out, is_thread ? row->name : NULL);
	put_text(out, row->line.file);
	fprintf(out, "%.0" PRIu64 ",", row->line.line);
}

void pp_format_timed_csv(FILE *out, const struct pp_profile *profile, const struct pp_timed *tables, size_t count,
                         const struct pp_layout *layout)
{
	const struct pp_timed_row *lock = tables->rows.items;

	if (layout->header) {
		fprintf(out, "%sapp,image,symbol,vma",
		        tables->table == PP_LOCKS ? "row,name,kind,pid,address,tid,comm,file,line," : "");
		for (const struct pp_figure *figure = tables->figures; figure->key; figure++)
			fprintf(out, ",%s", figure->key);
		fputc('\n', out);
	}
	OP_EACH(row, &tables->rows) {
		uint64_t value;

		lock = row->depth ? lock : row;
		if (tables->table == PP_LOCKS)
			put_lock_cells(out, lock, row);
		put_text(out, row->app);
		put_text(out, row->binary ? row->binary->image->path : NULL);
		put_text(out, row->binary ? row->name : NULL);
		if (row->has_vma)
			fprintf(out, "0x%" PRIx64, row->vma);
		for (const struct pp_figure *figure = tables->figures; figure->key; figure++) {
			fputc(',', out);
			if (pp_figure_value(figure, row, &value))
				fprintf(out, "%" PRIu64, value);
		}
		fputc('\n', out);
	}
}
