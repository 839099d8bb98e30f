/* Calls and locks as JSON, for scripts and for the page. */
#include "libpp/format/json.h"
#include "libpp/format/timed.h"

enum { PAGE_ROWS = 500 };

static void describe(json_object *object, const struct pp_timed *timed, const struct pp_timed_row *row)
{
	uint64_t value;

	pp_json_text(object,
	             row->kind == PP_TIMED_LOCK     ? "name"
	             : row->kind == PP_TIMED_THREAD ? "comm"
	                                            : "symbol",
	             row->name);
	if (!row->depth)
		pp_json_text(object, "app", row->app);
	if (row->kind == PP_TIMED_THREAD) {
		pp_json_number(object, "tid", row->sum.key.tid);
	} else {
		pp_json_text(object, "image", row->binary ? row->binary->image->path : NULL);
		pp_json_text(object, "vma", NULL);
	}
	if (row->has_vma)
		pp_json_address(object, "vma", row->vma);
	if (row->kind == PP_TIMED_SITE)
		pp_json_line(object, row->line.line ? row->line.file : "", row->line.line);
	if (row->kind == PP_TIMED_LOCK) {
		pp_json_text(object, "kind", pp_lock_kind(row));
		pp_json_number(object, "pid", row->sum.key.pid);
		pp_json_address(object, "address", row->sum.key.address);
	}
	for (const struct pp_figure *figure = timed->figures; figure->key; figure++)
		json_object_object_add(object, figure->key,
		                       pp_figure_value(figure, row, &value) ? json_object_new_uint64(value) : NULL);
}

static void add_table(json_object *document, const struct pp_timed *timed)
{
	json_object *outermost = pp_json_array(document, timed->table == PP_CALL_TREE ? "tree" : "rows");
	json_object *threads = NULL, *sites = NULL;

	OP_EACH(row, &timed->rows) {
		json_object *object = pp_json_item(row->kind == PP_TIMED_THREAD ? threads
		                                   : row->kind == PP_TIMED_SITE ? sites
		                                                                : outermost);

		describe(object, timed, row);
		if (timed->table == PP_CALL_TREE)
			pp_json_number(object, "depth", row->depth);
		if (row->kind == PP_TIMED_LOCK) {
			threads = pp_json_array(object, "threads");
			sites = pp_json_array(object, "sites");
		}
	}
}

void pp_format_timed_json(FILE *out, const struct pp_profile *profile, const struct pp_timed *tables, size_t count,
                          const struct pp_layout *layout)
{
	json_object *document = pp_json_document(profile), *probes = pp_json_object(document, "probes");
	struct pp_probe_cost cost;

	pp_probe_cost(profile->window, &cost);
	pp_json_number(probes, "hits", cost.hits);
	pp_json_number(probes, "hits_outside", cost.foreign_hits);
	json_object_object_add(probes, "hit_ns", cost.each ? json_object_new_uint64(cost.each) : NULL);
	json_object_object_add(probes, "complete", json_object_new_boolean(cost.is_complete));
	for (size_t i = 0; i < count; i++)
		add_table(document, &tables[i]);
	pp_json_finish(out, document);
}

static void add_page_table(json_object *table, const struct pp_timed *timed)
{
	static const char *const titles[] = { "Calls", "Call tree", "Locks" };
	json_object *headings = pp_json_array(table, "headings"), *rows = pp_json_array(table, "rows");

	pp_json_text(table, "title", titles[timed->table]);
	pp_json_number(table, "leftOut", timed->rows.count - OP_MIN(timed->rows.count, PAGE_ROWS));
	for (const struct pp_figure *figure = timed->figures; figure->key; figure++)
		json_object_array_add(headings, json_object_new_string(figure->heading));
	for (size_t i = 0; i < OP_MIN(timed->rows.count, PAGE_ROWS); i++) {
		const struct pp_timed_row *row = &timed->rows.items[i];
		json_object *object = pp_json_item(rows), *cells = pp_json_array(object, "cells");
		OP_FREE char *title = pp_timed_title(row, false);

		pp_json_text(object, "title", title);
		pp_json_number(object, "depth", row->depth);
		for (const struct pp_figure *figure = timed->figures; figure->key; figure++)
			json_object_array_add(cells, json_object_new_string(pp_format_figure(figure, row).text));
	}
}

json_object *pp_page_timed(struct pp_profile *profile)
{
	const struct op_strings none = { 0 };
	json_object *tables = json_object_new_array();

	for (enum pp_timed_table table = 0; table < PP_TIMED_TABLES; table++) {
		PP_TIMED struct pp_timed timed;

		pp_timed_init(&timed, profile, table, &(struct pp_timed_filter){ &none, &none });
		if (timed.rows.count)
			add_page_table(pp_json_item(tables), &timed);
	}
	return tables;
}
