#include "libpp/arcs.h"

#include "libpp/sort.h"

struct summer {
	struct pp_arcs *arcs;
	struct op_intern keys; /* parallel to the arcs */
};

/* The call that leads to a node; NULL if it comes straight from the application. */
static struct pp_arc *arc_to(struct summer *summer, uint32_t node)
{
	const struct pp_calls *calls = summer->arcs->calls;
	const struct pp_node *callee = &calls->nodes.items[node - 1];

	if (!callee->parent || !calls->nodes.items[callee->parent - 1].parent)
		return NULL;
	uint32_t key[] = { calls->nodes.items[callee->parent - 1].function, callee->function };
	uint32_t index = op_intern(&summer->keys, key, sizeof(key));

	if (index >= summer->arcs->arcs.count)
		*OP_PUSH(&summer->arcs->arcs) =
			(struct pp_arc){ key[0], key[1], pp_cells_create(&calls->profile->columns), 0 };
	return &summer->arcs->arcs.items[index];
}

static bool enter(void *self, uint32_t node)
{
	struct summer *summer = self;
	const struct pp_calls *calls = summer->arcs->calls;
	const struct pp_columns *columns = &calls->profile->columns;
	struct pp_block *block = &summer->arcs->blocks[calls->nodes.items[node - 1].function];
	struct pp_arc *arc = arc_to(summer, node);

	if (!block->function) {
		*block = (struct pp_block){ pp_node_function(calls, node), pp_cells_create(columns),
			                    pp_cells_create(columns) };
		if (block->function->kind != PP_APPLICATION)
			*OP_PUSH(&summer->arcs->sorted) = block;
	}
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
	op_intern_deinit(&summer.keys);
	if (arcs->arcs.count)
		qsort_r(arcs->arcs.items, arcs->arcs.count, sizeof(struct pp_arc), compare_arcs, (void *)calls);
	OP_EACH(arc, &arcs->arcs) {
		*OP_PUSH(&arcs->blocks[arc->callee].callers) = arc;
		*OP_PUSH(&arcs->blocks[arc->caller].callees) = arc;
	}
	OP_SORT(&arcs->sorted, compare_blocks);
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
