/* opreport -c, in OProfile's layout and as JSON. */
#include "libpp/arcs.h"
#include "libpp/format/graph.h"
#include "libpp/format/json.h"
#include "libpp/format/table.h"
#include "libpp/sort.h"

#define RULE "-------------------------------------------------------------------------------\n"

static bool is_shown(const struct pp_arcs *arcs, const struct pp_block *block, const struct pp_graph_options *options)
{
	return pp_block_is_shown(arcs, block, options->include_symbols, options->layout->threshold);
}

static void print_member(struct pp_table *table, const struct pp_function *function, struct pp_cell *cells,
                         const struct pp_cell *wholes, const char *suffix)
{
	struct pp_row row = pp_function_row(table->profile, function, cells);

	table->padding = 2;
	pp_table_row(table, &row, wholes, NULL, suffix);
}

static void print_block(struct pp_table *table, const struct pp_calls *calls, const struct pp_block *block,
                        struct pp_cell *running)
{
	const struct pp_columns *columns = &calls->profile->columns;
	const struct pp_function *functions = calls->functions.items;
	OP_FREE struct pp_cell *above = pp_cells_create(columns);
	OP_FREE struct pp_cell *below = pp_cells_create(columns);
	struct pp_row row = pp_function_row(calls->profile, block->function, block->self);
	bool global = table->layout->global_percent, self_shown = false;

	OP_EACH(arc, &block->callers)
		pp_cells_add(columns, above, (*arc)->cells);
	OP_EACH(arc, &block->callees)
		pp_cells_add(columns, below, (*arc)->cells);
	pp_cells_add(columns, below, block->self);

	for (size_t i = block->callers.count; i--;)
		print_member(table, &functions[block->callers.items[i]->caller], block->callers.items[i]->cells,
		             global ? calls->whole : above, NULL);
	pp_table_row(table, &row, calls->whole, running, NULL);
	for (size_t i = 0; i <= block->callees.count; i++) {
		const struct pp_arc *arc = i < block->callees.count ? block->callees.items[i] : NULL;

		if (!self_shown && (!arc || pp_compare_cells(block->self, arc->cells) <= 0)) {
			print_member(table, block->function, block->self, global ? calls->whole : below, "[self]");
			self_shown = true;
		}
		if (arc)
			print_member(table, &functions[arc->callee], arc->cells, global ? calls->whole : below, NULL);
	}
	fputs(RULE, table->out);
}

static const struct pp_block *block_at(const struct pp_arcs *arcs, size_t place, const struct pp_layout *layout)
{
	return arcs->sorted.items[layout->reverse ? arcs->sorted.count - 1 - place : place];
}

void pp_format_callgraph(FILE *out, struct pp_calls *calls, const struct pp_graph_options *options)
{
	OP_FREE struct pp_cell *running = pp_cells_create(&calls->profile->columns);
	PP_ARCS struct pp_arcs arcs;
	struct pp_table table;

	pp_arcs_init(&arcs, calls);
	pp_arcs_sort(&arcs, &options->layout->order);
	pp_table_init(&table, out, calls->profile, options->layout);
	OP_EACH(block, &arcs.sorted) {
		struct pp_row row = pp_function_row(calls->profile, (*block)->function, NULL);

		pp_table_fit(&table, &row);
	}
	pp_table_heading(&table);
	fputs(RULE, out);
	for (size_t i = 0; i < arcs.sorted.count; i++)
		if (is_shown(&arcs, block_at(&arcs, i, options->layout), options))
			print_block(&table, calls, block_at(&arcs, i, options->layout), running);
}

static void add_function(json_object *object, const struct pp_calls *calls, const struct pp_function *function,
                         struct pp_cell *cells)
{
	struct pp_row row = pp_function_row(calls->profile, function, cells);

	pp_json_text(object, "app", row.app);
	pp_json_row(object, calls->profile, &row, calls->whole);
}

void pp_format_callgraph_json(FILE *out, struct pp_calls *calls, const struct pp_graph_options *options)
{
	json_object *document = pp_json_document(calls->profile), *rows = pp_json_array(document, "rows");
	PP_ARCS struct pp_arcs arcs;

	pp_arcs_init(&arcs, calls);
	pp_arcs_sort(&arcs, &options->layout->order);
	for (size_t i = 0; i < arcs.sorted.count; i++) {
		const struct pp_block *block = block_at(&arcs, i, options->layout);

		if (!is_shown(&arcs, block, options))
			continue;
		json_object *object = pp_json_item(rows);

		add_function(object, calls, block->function, block->self);
		pp_json_cells(pp_json_object(object, "self"), &calls->profile->columns, block->self, calls->whole);
		pp_json_cells(pp_json_object(object, "inclusive"), &calls->profile->columns, block->inclusive,
		              calls->whole);
		json_object *callers = pp_json_array(object, "callers"), *callees = pp_json_array(object, "callees");

		OP_EACH(arc, &block->callers)
			add_function(pp_json_item(callers), calls, &calls->functions.items[(*arc)->caller],
			             (*arc)->cells);
		OP_EACH(arc, &block->callees)
			add_function(pp_json_item(callees), calls, &calls->functions.items[(*arc)->callee],
			             (*arc)->cells);
	}
	pp_json_finish(out, document);
}
