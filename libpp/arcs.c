#include "libpp/arcs.h"

struct summer {
	struct pp_arcs *arcs;
	struct op_intern keys; /* parallel to the arcs */
};

static struct pp_arc *arc_between(struct summer *summer, uint32_t caller, uint32_t callee)
{
	uint32_t index = op_intern(&summer->keys, (uint32_t[]){ caller, callee }, 2 * sizeof(uint32_t));

	if (index >= summer->arcs->arcs.count)
		*OP_PUSH(&summer->arcs->arcs) =
			(struct pp_arc){ caller, callee, pp_cells_create(&summer->arcs->calls->profile->columns), 0 };
	return &summer->arcs->arcs.items[index];
}

static struct pp_block *block_of(struct pp_arcs *arcs, uint32_t function)
{
	const struct pp_columns *columns = &arcs->calls->profile->columns;
	struct pp_block *block = &arcs->blocks[function];

	if (!block->function) {
		*block = (struct pp_block){ &arcs->calls->functions.items[function], pp_cells_create(columns),
			                    pp_cells_create(columns) };
		if (block->function->kind != PP_APPLICATION)
			*OP_PUSH(&arcs->sorted) = block;
	}
	return block;
}

/* The call that leads to a node; NULL if it comes straight from the application. */
static struct pp_arc *arc_to(struct summer *summer, uint32_t node)
{
	const struct pp_calls *calls = summer->arcs->calls;
	const struct pp_node *callee = &calls->nodes.items[node - 1];

	if (!callee->parent || !calls->nodes.items[callee->parent - 1].parent)
		return NULL;
	return arc_between(summer, calls->nodes.items[callee->parent - 1].function, callee->function);
}

static bool enter(void *self, uint32_t node)
{
	struct summer *summer = self;
	const struct pp_calls *calls = summer->arcs->calls;
	const struct pp_columns *columns = &calls->profile->columns;
	struct pp_block *block = block_of(summer->arcs, calls->nodes.items[node - 1].function);
	struct pp_arc *arc = arc_to(summer, node);

	pp_cells_add(columns, block->self, pp_node_self(calls, node));
	if (!block->open++)
		pp_cells_add(columns, block->inclusive, pp_node_total(calls, node));
	if (arc && !arc->open++)
		pp_cells_add(columns, arc->cells, pp_node_total(calls, node));
	return true;
}

static void leave(void *self, uint32_t node)
{
	struct summer *summer = self;
	struct pp_arc *arc = arc_to(summer, node);

	summer->arcs->blocks[summer->arcs->calls->nodes.items[node - 1].function].open--;
	if (arc)
		arc->open--;
}

/* Without stacks there is no telling whether two calls were in one sample, so an inclusive share is an upper bound. */
static void add_loose(struct summer *summer, const struct pp_loose_arc *loose)
{
	struct pp_cell *inclusive = &block_of(summer->arcs, loose->caller)->inclusive[loose->column];
	struct pp_cell whole = summer->arcs->calls->whole[loose->column];

	block_of(summer->arcs, loose->callee);
	pp_cell_add(&arc_between(summer, loose->caller, loose->callee)->cells[loose->column], loose->cell);
	if (loose->caller != loose->callee)
		pp_cell_add(inclusive, loose->cell);
	if (whole.samples && inclusive->weight > whole.weight)
		*inclusive = whole;
}

static int compare_arcs(const void *first, const void *second, void *calls)
{
	const struct pp_function *functions = ((const struct pp_calls *)calls)->functions.items;
	const struct pp_arc *a = first, *b = second;
	int order = pp_compare_cells(a->cells, b->cells);

	order = order ? order : strcmp(functions[a->caller].symbol, functions[b->caller].symbol);
	return order ? order : strcmp(functions[a->callee].symbol, functions[b->callee].symbol);
}

static int compare_blocks(const void *first, const void *second)
{
	const struct pp_block *a = *(const struct pp_block *const *)first, *b = *(const struct pp_block *const *)second;
	int order = pp_compare_cells(a->self, b->self);

	order = order ? order : pp_compare_cells(a->inclusive, b->inclusive);
	order = order ? order : strcmp(a->function->symbol, b->function->symbol);
	return order ? order : strcmp(a->function->app, b->function->app);
}

void pp_arcs_init(struct pp_arcs *arcs, const struct pp_calls *calls)
{
	struct summer summer = { .arcs = arcs };

	*arcs = (struct pp_arcs){ .calls = calls, .blocks = xcalloc(calls->functions.count, sizeof(*arcs->blocks)) };
	pp_calls_walk(calls, &(struct pp_walker){ enter, leave, &summer });
	OP_EACH(loose, &calls->loose_arcs)
		add_loose(&summer, loose);
	op_intern_deinit(&summer.keys);
	op_sort_with(arcs->arcs.items, arcs->arcs.count, sizeof(struct pp_arc), compare_arcs, (void *)calls);
	OP_EACH(arc, &arcs->arcs) {
		*OP_PUSH(&arcs->blocks[arc->callee].callers) = arc;
		*OP_PUSH(&arcs->blocks[arc->caller].callees) = arc;
	}
	OP_SORT(&arcs->sorted, compare_blocks);
}

struct pp_row pp_function_row(const struct pp_profile *profile, const struct pp_function *function,
                              struct pp_cell *cells)
{
	struct pp_row row = {
		.app = function->app,
		.binary = function->binary,
		.symbol = function->symbol,
		.has_address = function->address != 0 || function->size != 0,
		.is_inlined = function->kind == PP_INLINED,
		.address = function->address,
		.size = function->size,
		.file = "",
		.cells = cells,
	};

	pp_row_find_line(profile, &row);
	return row;
}

bool pp_block_is_shown(const struct pp_arcs *arcs, const struct pp_block *block, const struct op_strings *included,
                       double threshold)
{
	return block->function->kind != PP_TRUNCATED && (!included->count || block->function->is_included) &&
	       pp_cells_reach(&arcs->calls->profile->columns, block->inclusive, arcs->calls->whole, threshold);
}

struct block_row {
	struct pp_row row;
	const struct pp_block *block;
};

void pp_arcs_sort(struct pp_arcs *arcs, const struct pp_order *order)
{
	struct pp_order rising = *order;
	OP_FREE struct block_row *rows = xcalloc(arcs->sorted.count, sizeof(*rows));

	if (!order->count)
		return;
	rising.reverse = false;
	for (size_t i = 0; i < arcs->sorted.count; i++) {
		const struct pp_block *block = arcs->sorted.items[i];

		rows[i] = (struct block_row){ pp_function_row(arcs->calls->profile, block->function, block->self),
			                      block };
	}
	pp_sort_by_rows(rows, arcs->sorted.count, sizeof(*rows), &rising);
	for (size_t i = 0; i < arcs->sorted.count; i++)
		arcs->sorted.items[i] = rows[i].block;
}

void pp_arcs_deinit(struct pp_arcs *arcs)
{
	for (size_t i = 0; i < arcs->calls->functions.count; i++) {
		free(arcs->blocks[i].self);
		free(arcs->blocks[i].inclusive);
		free(arcs->blocks[i].callers.items);
		free(arcs->blocks[i].callees.items);
	}
	OP_EACH(arc, &arcs->arcs)
		free(arc->cells);
	free(arcs->blocks);
	free(arcs->sorted.items);
	free(arcs->arcs.items);
}
