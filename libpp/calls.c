#include "libpp/calls.h"

#include "libpp/difference.h"

struct function_key {
	uint64_t address, kind;
	const char *app, *raw_name;
	const void *image; /* the binary, or in a difference its interned name */
};

/* The functions at one stored frame, outermost first. */
struct span {
	uint32_t first, count;
};

struct builder {
	struct pp_calls *calls;
	const struct pp_calls_options *options;
	struct op_intern function_keys; /* parallel to the functions, and to `verdicts` */
	OP_VEC(uint8_t) verdicts;
	struct odb_stacks tree; /* only to find a node by its parent and function */
	bool by_name;

	/* For one profile. */
	struct pp_profile *profile;
	size_t first_column;
	struct op_intern sites; /* (application, image, offset, symbol); parallel to spans */
	OP_VEC(struct span) spans;
	OP_VEC(uint32_t) span_functions;
	OP_VEC(uint32_t) path;
	struct odb_counts reached; /* (stored node, application) to a node */
};

enum { INCLUDED = 1, EXCLUDED = 2 };

static const char *label_of(struct builder *builder, const struct pp_function *function, const char *raw_name)
{
	OP_FREE char *label = function->kind == PP_APPLICATION ? xstrdup(lbasename(function->app))
	                      : function->kind == PP_FUNCTION || function->kind == PP_INLINED
	                              ? pp_demangle(raw_name, builder->profile->options->demangle, false)
	                      : *function->binary->image->path == '['
	                              ? xstrdup(function->binary->image->path)
	                              : op_format("[%s]", lbasename(function->binary->image->path));

	return op_intern_copy(&builder->calls->profile->texts, label);
}

static uint32_t add_function(struct builder *builder, struct pp_function function, const char *raw_name)
{
	struct op_intern *texts = &builder->calls->profile->texts;
	const struct pp_calls_options *options = builder->options;
	enum pp_demangle style = builder->profile->options->demangle;
	const char *image = function.binary ? function.binary->image->path : "";
	struct function_key key;

	memset(&key, 0, sizeof(key));
	key.kind = function.kind;
	key.raw_name = op_intern_copy(texts, raw_name);
	key.app = op_intern_copy(texts, options->merges_apps && function.binary ? ""
	                                : builder->by_name ? pp_matching_name(builder->profile, function.app)
	                                                   : function.app);
	key.image = builder->by_name || function.kind == PP_TRUNCATED
	                    ? (const void *)op_intern_copy(texts, pp_matching_name(builder->profile, image))
	                    : function.binary;
	key.address = builder->by_name || !function.size ? 0 : function.address;
	uint32_t index = op_intern(&builder->function_keys, &key, sizeof(key));

	if (index < builder->calls->functions.count)
		return index;
	function.label = label_of(builder, &function, raw_name);
	function.symbol =
		function.kind >= PP_APPLICATION ? function.label : pp_profile_name(builder->calls->profile, raw_name);
	if (options->merges_apps && function.binary)
		function.app = image;
	function.is_included = function.binary && pp_symbol_matches(options->include_symbols, raw_name, style);
	*OP_PUSH(&builder->calls->functions) = function;
	*OP_PUSH(&builder->verdicts) =
		(function.is_included ? INCLUDED : 0) |
		(function.binary && pp_symbol_matches(options->exclude_symbols, raw_name, style) ? EXCLUDED : 0);
	return index;
}

static void name_frame(struct builder *builder, const char *app, const struct odb_node *frame)
{
	struct pp_profile *profile = builder->profile;
	struct pp_binary *binary = &profile->binaries[frame->image];
	struct pp_function function = { .kind = PP_UNNAMED, .app = app, .binary = binary };
	uint64_t address = 0;
	const char *name = odb_window_symbol(profile->window, frame->symbol, frame->offset, &address);
	bool in_file = binary->image->identity.kind && odb_image_address(binary->image, frame->offset, &address);
	const struct odb_symbol *symbol = in_file ? pp_binary_symbol(binary, address) : NULL;

	if (symbol) {
		name = pp_profile_raw_name(profile, binary, symbol);
		function.address = symbol->start;
		function.size = symbol->size;
	}
	if (name)
		function.kind = PP_FUNCTION;
	else if (binary->image->kind == ODB_UNKNOWN_CODE && strcmp(binary->image->path, ODB_TRUNCATED_PATH) == 0)
		function.kind = PP_TRUNCATED;
	uint32_t outer = add_function(builder, function,
	                              name                            ? name
	                              : function.kind == PP_TRUNCATED ? ODB_TRUNCATED_PATH
	                                                              : PP_NO_SYMBOLS);

	*OP_PUSH(&builder->span_functions) = outer;
	if (!in_file || !builder->options->inlines)
		return;
	const struct pp_frames *frames = pp_binary_frames(binary, address, true);
	for (size_t i = frames->count; i > 1; i--) {
		uint32_t inlined = add_function(
			builder,
			(struct pp_function){ .kind = PP_INLINED, .app = app, .binary = binary, .address = address },
			frames->items[i - 2].function);

		*OP_PUSH(&builder->span_functions) = inlined;
	}
}

/* While the tree is built, a node's `symbol` holds the verdicts of the functions on its path. */
static uint32_t child_of(struct builder *builder, uint32_t parent, uint32_t function)
{
	uint32_t verdicts =
		builder->verdicts.items[function] | (parent ? builder->tree.nodes.items[parent - 1].symbol : 0);
	uint32_t node = odb_stacks_node(&builder->tree, (struct odb_node){ function, parent, 0, verdicts });

	if (node > builder->calls->nodes.count) {
		*OP_PUSH(&builder->calls->nodes) = (struct pp_node){ parent, function };
		for (size_t i = 0; i < builder->calls->columns; i++)
			OP_PUSH(&builder->calls->self);
	}
	return node;
}

static struct span span_of(struct builder *builder, const char *app, const struct odb_node *frame)
{
	uint64_t key[] = { (uintptr_t)app, frame->offset, (uint64_t)frame->image << 32 | frame->symbol };
	uint32_t site = op_intern(&builder->sites, key, sizeof(key));

	if (site >= builder->spans.count) {
		uint32_t first = builder->span_functions.count;

		name_frame(builder, app, frame);
		*OP_PUSH(&builder->spans) = (struct span){ first, builder->span_functions.count - first };
	}
	return builder->spans.items[site];
}

static uint32_t descend(struct builder *builder, uint32_t node, const char *app, const struct odb_node *frame)
{
	struct span span = span_of(builder, app, frame);

	for (uint32_t i = 0; i < span.count; i++)
		node = child_of(builder, node, builder->span_functions.items[span.first + i]);
	return node;
}

static uint32_t root_of(struct builder *builder, const char *app)
{
	return child_of(builder, 0,
	                add_function(builder, (struct pp_function){ .kind = PP_APPLICATION, .app = app }, ""));
}

static uint32_t follow(struct builder *builder, const char *app, uint32_t stored)
{
	const struct odb_node *nodes = builder->profile->window->stacks.nodes.items;
	uint32_t root = root_of(builder, app), node = root;

	for (builder->path.count = 0; stored; stored = nodes[stored - 1].parent) {
		const struct odb_entry *known = odb_counts_find(&builder->reached, stored, root);

		if (known) {
			node = known->count;
			break;
		}
		*OP_PUSH(&builder->path) = stored;
	}
	while (builder->path.count) {
		stored = builder->path.items[--builder->path.count];
		node = descend(builder, node, app, &nodes[stored - 1]);
		odb_counts_add(&builder->reached, stored, root, node, 0);
	}
	return node;
}

static bool passes(const struct builder *builder, uint32_t verdicts)
{
	return !(verdicts & EXCLUDED) && (verdicts & INCLUDED || !builder->options->include_symbols->count);
}

static void count_at(struct builder *builder, uint32_t node, uint32_t context, struct pp_cell cell)
{
	if (!passes(builder, builder->tree.nodes.items[node - 1].symbol))
		return;
	const struct odb_context *labels = odb_window_context(builder->profile->window, context);
	const struct pp_timeline *timeline = &builder->profile->input->timeline;
	size_t column = builder->first_column + builder->profile->columns.of_context[context];

	pp_cell_add(&pp_node_self(builder->calls, node)[column], cell);
	if (timeline->slots.count > 1) {
		uint64_t slot = pp_timeline_slot(timeline, odb_context_get(labels, ODB_TIME)) - timeline->slots.items;

		odb_counts_add(&builder->calls->timed, slot << 32 | node, column, cell.samples, cell.weight);
	}
}

static const char *app_of(const struct builder *builder, uint32_t context)
{
	return odb_context_text(builder->profile->window, odb_window_context(builder->profile->window, context),
	                        ODB_APP);
}

/* The samples that were recorded without stacks. Beside real stacks, they must not pass for roots. */
static void add_stackless(struct builder *builder, size_t image, const struct odb_counts *stacked)
{
	const struct odb_window *window = builder->profile->window;
	struct pp_function cut = { .kind = PP_TRUNCATED, .binary = &builder->profile->truncated };

	OP_EACH(entry, &window->databases.items[image].counts) {
		const struct odb_entry *done =
			entry->count ? odb_counts_find(stacked, entry->offset, entry->context) : NULL;

		if (entry->count <= (done ? done->count : 0))
			continue;
		struct pp_cell rest = { entry->count - (done ? done->count : 0),
			                entry->weight - (done ? done->weight : 0) };
		struct odb_node frame = { entry->offset, 0, image,
			                  odb_window_context(window, entry->context)->labels[ODB_SYMBOL] };
		uint32_t node = root_of(builder, cut.app = app_of(builder, entry->context));

		if (window->stacks.counts.used)
			node = child_of(builder, node, add_function(builder, cut, ODB_TRUNCATED_PATH));
		count_at(builder, descend(builder, node, cut.app, &frame), entry->context, rest);
	}
}

static void add_loose_arcs(struct builder *builder)
{
	const struct odb_stacks *stacks = &builder->profile->window->stacks;
	OP_FREE struct odb_entry *entries = odb_counts_sorted(&stacks->arcs);

	for (const struct odb_entry *entry = entries; entry < entries + stacks->arcs.used; entry++) {
		const struct odb_node *node = &stacks->nodes.items[entry->offset];
		const char *app = app_of(builder, entry->context);
		struct span from = span_of(builder, app, &stacks->nodes.items[node->parent - 1]);
		struct span to = span_of(builder, app, node);
		uint32_t caller = builder->span_functions.items[from.first + from.count - 1];
		uint32_t callee = builder->span_functions.items[to.first];
		uint8_t verdicts = builder->verdicts.items[caller] | builder->verdicts.items[callee];

		if (passes(builder, verdicts))
			*OP_PUSH(&builder->calls->loose_arcs) =
				(struct pp_loose_arc){ caller,
				                       callee,
				                       builder->profile->columns.of_context[entry->context],
				                       { entry->count, entry->weight } };
	}
}

static void add_profile(struct builder *builder, struct pp_profile *profile, size_t first_column)
{
	const struct odb_window *window = profile->window;
	OP_FREE struct odb_counts *stacked = xcalloc(window->databases.count, sizeof(*stacked));
	OP_FREE struct odb_entry *entries = odb_counts_sorted(&window->stacks.counts);

	builder->profile = profile;
	builder->first_column = first_column;
	for (const struct odb_entry *entry = entries; entry < entries + window->stacks.counts.used; entry++) {
		const struct odb_node *leaf = &window->stacks.nodes.items[entry->offset];

		odb_counts_add(&stacked[leaf->image], leaf->offset, entry->context, entry->count, entry->weight);
		count_at(builder, follow(builder, app_of(builder, entry->context), entry->offset + 1), entry->context,
		         (struct pp_cell){ entry->count, entry->weight });
	}
	for (size_t image = 0; image < window->databases.count; image++) {
		add_stackless(builder, image, &stacked[image]);
		odb_counts_deinit(&stacked[image]);
	}
	if (builder->options->loose_arcs)
		add_loose_arcs(builder);
	op_intern_deinit(&builder->sites);
	odb_counts_deinit(&builder->reached);
	builder->spans.count = builder->span_functions.count = 0;
}

static bool add_up(struct pp_calls *calls)
{
	size_t size = calls->self.count * sizeof(struct pp_cell);
	bool any = false;

	calls->whole = xcalloc(calls->columns, sizeof(struct pp_cell));
	calls->total = size ? xmemdup(calls->self.items, size, size) : NULL;
	for (uint32_t node = calls->nodes.count; node; node--) {
		uint32_t parent = calls->nodes.items[node - 1].parent;

		for (size_t i = 0; i < calls->columns; i++) {
			pp_cell_add(parent ? &pp_node_total(calls, parent)[i] : &calls->whole[i],
			            pp_node_total(calls, node)[i]);
			any |= pp_node_total(calls, node)[i].samples != 0;
		}
	}
	return any;
}

struct op_error *pp_calls_init(struct pp_calls *calls, struct pp_profile *profile,
                               const struct pp_calls_options *options)
{
	struct builder builder = { .calls = calls, .options = options, .by_name = profile->baseline != NULL };

	*calls = (struct pp_calls){ .profile = profile,
		                    .columns = profile->columns.count * (profile->baseline ? 2 : 1) };
	add_profile(&builder, profile, 0);
	if (profile->baseline)
		add_profile(&builder, profile->baseline, profile->columns.count);
	op_intern_deinit(&builder.function_keys);
	odb_stacks_deinit(&builder.tree);
	free(builder.verdicts.items);
	free(builder.spans.items);
	free(builder.span_functions.items);
	free(builder.path.items);
	return add_up(calls) || calls->loose_arcs.count ? NULL
	                                                : op_error_hint(op_fail("no stack passes the symbol filters"),
	                                                                "opreport -c lists the functions.");
}

void pp_calls_deinit(struct pp_calls *calls)
{
	free(calls->functions.items);
	free(calls->nodes.items);
	free(calls->loose_arcs.items);
	free(calls->self.items);
	free(calls->total);
	free(calls->whole);
	odb_counts_deinit(&calls->timed);
}

static int compare_labels(const void *first, const void *second, void *calls)
{
	uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
	int order = strcmp(pp_node_function(calls, a)->label, pp_node_function(calls, b)->label);

	return order ? order : OP_COMPARE(a, b);
}

void pp_calls_walk(const struct pp_calls *calls, const struct pp_walker *walker)
{
	size_t count = 0;
	OP_FREE uint32_t *order = xcalloc(calls->nodes.count + 1, sizeof(*order));
	OP_FREE uint32_t *first_child = xcalloc(calls->nodes.count + 1, sizeof(*first_child));
	OP_FREE uint32_t *next = xcalloc(calls->nodes.count + 1, sizeof(*next));

	/* The filters leave paths without samples behind. */
	for (uint32_t node = 1; node <= calls->nodes.count; node++)
		for (size_t i = 0; i < calls->columns && (!count || order[count - 1] != node); i++)
			if (pp_node_total(calls, node)[i].samples)
				order[count++] = node;
	op_sort_with(order, count, sizeof(*order), compare_labels, (void *)calls);
	while (count--) {
		uint32_t *first = &first_child[calls->nodes.items[order[count] - 1].parent];

		next[order[count]] = *first;
		*first = order[count];
	}
	for (uint32_t node = first_child[0]; node; node = next[node]) {
		bool entered = walker->enter(walker->self, node);

		for (; entered && first_child[node]; entered = walker->enter(walker->self, node))
			node = first_child[node];
		for (;; entered = true) {
			if (entered && walker->leave)
				walker->leave(walker->self, node);
			if (next[node] || !calls->nodes.items[node - 1].parent)
				break;
			node = calls->nodes.items[node - 1].parent;
		}
	}
}
