#include "libpp/timed.h"

#include <inttypes.h>

static const struct pp_figure call_figures[] = {
	{ "calls", "calls", PP_NUMBER, ODB_CALLS },      { "timed", "timed", PP_TIMED_CALLS, ODB_DURATIONS },
	{ "total_ns", "total", PP_SUM, ODB_TOTAL_TIME }, { "self_ns", "self", PP_SUM, ODB_SELF_TIME },
	{ "mean_ns", "mean", PP_MEAN, ODB_DURATIONS },   { "min_ns", "min", PP_MINIMUM, ODB_DURATIONS },
	{ "p50_ns", "p50", PP_MEDIAN, ODB_DURATIONS },   { "p99_ns", "p99", PP_P99, ODB_DURATIONS },
	{ "max_ns", "max", PP_MAXIMUM, ODB_DURATIONS },  { NULL },
};

static const struct pp_figure lock_figures[] = {
	{ "attempted", "attempted", PP_NUMBER, ODB_ATTEMPTED },
	{ "failed", "failed", PP_NUMBER, ODB_FAILED },
	{ "acquired", "acquired", PP_NUMBER, ODB_ACQUIRED },
	{ "contended", "contended", PP_NUMBER, ODB_CONTENDED },
	{ "released", "released", PP_NUMBER, ODB_RELEASED },
	{ "wait_ns", "wait", PP_TOTAL, ODB_WAITS },
	{ "wait_mean_ns", "mean", PP_MEAN, ODB_WAITS },
	{ "wait_min_ns", "min", PP_MINIMUM, ODB_WAITS },
	{ "wait_p99_ns", "p99", PP_P99, ODB_WAITS },
	{ "wait_max_ns", "max", PP_MAXIMUM, ODB_WAITS },
	{ "hold_ns", "hold", PP_TOTAL, ODB_HOLDS },
	{ "hold_mean_ns", "mean", PP_MEAN, ODB_HOLDS },
	{ "hold_min_ns", "min", PP_MINIMUM, ODB_HOLDS },
	{ "hold_p99_ns", "p99", PP_P99, ODB_HOLDS },
	{ "hold_max_ns", "max", PP_MAXIMUM, ODB_HOLDS },
	{ NULL },
};

struct builder {
	struct pp_timed *timed;
	struct pp_profile *profile;
	const struct pp_timed_filter *filter;
	struct op_intern keys; /* parallel to the rows */
};

static const struct odb_node *node_at(const struct builder *builder, uint64_t index)
{
	return &builder->profile->window->stacks.nodes.items[index];
}

/* `a` to `d` tell it from its siblings. Returns its index plus one. */
static uint32_t find_row(struct builder *builder, struct pp_timed_row row, uint64_t a, uint64_t b, uint64_t c,
                         uint64_t d)
{
	const uint64_t key[] = { row.kind, row.parent, (uintptr_t)row.app, a, b, c, d };
	uint32_t index = op_intern(&builder->keys, key, sizeof(key));

	if (index == builder->timed->rows.count) {
		row.name = pp_profile_name(builder->profile, row.name);
		row.depth = row.parent ? builder->timed->rows.items[row.parent - 1].depth + 1 : 0;
		*OP_PUSH(&builder->timed->rows) = row;
	}
	return index + 1;
}

static void add_to(struct builder *builder, uint32_t row, const struct odb_timing *timing)
{
	struct odb_timing *sum = &builder->timed->rows.items[row - 1].sum;

	sum->key = odb_timing_events(sum) ? sum->key : timing->key;
	odb_timing_add(sum, timing);
}

/* `other` may be NULL. */
static bool passes(const struct builder *builder, const char *name, const char *other)
{
	const struct op_strings *include = builder->filter->include_symbols,
				*exclude = builder->filter->exclude_symbols;
	enum pp_demangle style = builder->profile->options->demangle;

	other = other ? other : name;
	return (!include->count || pp_symbol_matches(include, name, style) ||
	        pp_symbol_matches(include, other, style)) &&
	       !pp_symbol_matches(exclude, name, style) && !pp_symbol_matches(exclude, other, style);
}

/* Without its name. */
static struct pp_timed_row row_at(const struct builder *builder, enum pp_timed_kind kind, const char *app,
                                  const struct odb_node *node)
{
	struct pp_timed_row row = { kind, .app = app, .binary = &builder->profile->binaries[node->image] };

	row.has_vma = row.binary->image->identity.kind && odb_image_address(row.binary->image, node->offset, &row.vma);
	return row;
}

static const char *probed_name(const struct builder *builder, const struct odb_node *node)
{
	return node->symbol ? op_intern_key(&builder->profile->window->texts, node->symbol - 1) : PP_NO_SYMBOLS;
}

static void add_call(struct builder *builder, const char *app, const struct odb_timing *timing)
{
	OP_FREE_ITEMS struct op_numbers path = { 0 };
	uint32_t row = 0;

	for (uint64_t node = timing->key.node + 1; node && (!path.count || builder->timed->table == PP_CALL_TREE);
	     node = node_at(builder, node - 1)->parent)
		*OP_PUSH(&path) = node - 1;
	if (!passes(builder, probed_name(builder, node_at(builder, timing->key.node)), NULL))
		return;
	while (path.count) {
		const struct odb_node *node = node_at(builder, path.items[--path.count]);
		struct pp_timed_row call = row_at(builder, PP_TIMED_CALL, app, node);

		call.name = probed_name(builder, node);
		call.parent = row;
		row = find_row(builder, call, node->image, node->offset, node->symbol, 0);
	}
	add_to(builder, row, timing);
}

const struct odb_symbol *pp_lock_variable(struct pp_binary *binary, const struct odb_node *node, uint64_t *address)
{
	const struct op_segments *code = &binary->image->segments;
	size_t below = code->count;

	while (below && code->items[below - 1].offset > node->offset)
		below--;
	if (!below || !binary->image->identity.kind)
		return NULL;
	*address = code->items[below - 1].vma + (node->offset - code->items[below - 1].offset);
	return pp_binary_variable(binary, *address);
}

static void add_lock(struct builder *builder, const char *app, const struct odb_timing *timing)
{
	struct pp_profile *profile = builder->profile;
	const struct odb_timing_key *key = &timing->key;
	const struct odb_node *near = node_at(builder, key->node), *call = node_at(builder, key->site);
	const char *comm =
		odb_context_text(profile->window, odb_window_context(profile->window, key->context), ODB_COMM);
	struct pp_timed_row lock = { PP_TIMED_LOCK, .app = app }, site = row_at(builder, PP_TIMED_SITE, app, call);
	const struct odb_symbol *variable = pp_lock_variable(&profile->binaries[near->image], near, &lock.vma);
	const struct odb_symbol *function = site.has_vma ? pp_binary_symbol(site.binary, site.vma) : NULL;
	OP_FREE char *shown = variable ? pp_demangle(variable->name, profile->options->demangle, true) : NULL;
	OP_FREE char *name = !variable ? op_format("0x%" PRIx64, key->address)
	                     : lock.vma == variable->start
	                             ? xstrdup(shown)
	                             : op_format("%s+0x%" PRIx64, shown, lock.vma - variable->start);

	site.name = function ? pp_profile_raw_name(profile, site.binary, function) : PP_NO_SYMBOLS;
	if (!passes(builder, variable ? variable->name : name, site.name))
		return;
	lock.name = name;
	lock.has_vma = variable;
	lock.binary = variable ? &profile->binaries[near->image] : NULL;
	site.parent = find_row(builder, lock, key->pid, key->address, key->kind, (uintptr_t)lock.binary);
	/* The function's own line, and not that of an inlined wrapper such as std::lock_guard. */
	if (site.has_vma && pp_binary_frames(site.binary, site.vma, true)->count)
		site.line = site.binary->frames.items[site.binary->frames.count - 1];
	add_to(builder, site.parent, timing);
	add_to(builder, find_row(builder, site, call->image, call->offset, 0, 0), timing);
	add_to(builder,
	       find_row(builder, (struct pp_timed_row){ PP_TIMED_THREAD, .app = app, comm, .parent = site.parent },
	                key->tid, 0, 0, 0),
	       timing);
}

/* What rows are ranked by. A lock that nobody waits for still has the probes' own time as its wait. */
static uint64_t time_of(const struct pp_timed_row *row)
{
	return row->kind == PP_TIMED_CALL ? row->sum.counts[ODB_TOTAL_TIME] : row->sum.times[ODB_WAITS].total;
}

static int compare_rows(const void *first, const void *second, void *all)
{
	const struct pp_timed_row *rows = all, *a = &rows[*(const uint32_t *)first],
				  *b = &rows[*(const uint32_t *)second];
	bool is_lock = a->kind != PP_TIMED_CALL;
	int order = a->parent != b->parent ? OP_COMPARE(a->parent, b->parent) : OP_COMPARE(b->kind, a->kind);

	if (!order && is_lock)
		order = OP_COMPARE(!a->sum.counts[ODB_CONTENDED], !b->sum.counts[ODB_CONTENDED]);
	order = order ? order : OP_COMPARE(time_of(b), time_of(a));
	order = order ? order : OP_COMPARE(b->sum.counts[ODB_CALLS], a->sum.counts[ODB_CALLS]);
	order = order ? order : strcmp(a->name, b->name);
	return order ? order : OP_COMPARE(a, b);
}

/* Puts the rows in depth-first order, without the outermost ones below the threshold. */
static void arrange(struct pp_timed *timed, double threshold)
{
	size_t count = timed->rows.count, pending = 0;
	OP_FREE uint32_t *order = xcalloc(count, sizeof(*order));
	OP_FREE uint32_t *stack = xcalloc(count, sizeof(*stack));
	OP_FREE uint32_t *end = xcalloc(count + 1, sizeof(*end)); /* in `order`, of each row's children */
	struct pp_timed unsorted = *timed;
	struct pp_timed_row *rows = timed->rows.items;
	double whole = 0;

	for (size_t i = 0; i < count; i++) {
		order[i] = i;
		whole += timed->table != PP_LOCKS ? (double)rows[i].sum.counts[ODB_SELF_TIME]
		         : rows[i].parent         ? 0
		                                  : (double)time_of(&rows[i]);
	}
	op_sort_with(order, count, sizeof(*order), compare_rows, rows);
	for (size_t i = 0; i < count; i++)
		end[rows[order[i]].parent] = i + 1;
	timed->rows.items = NULL;
	timed->rows.count = timed->rows.room = 0;
	for (uint32_t parent = 0;;) {
		for (size_t i = end[parent]; i-- && rows[order[i]].parent == parent;)
			if (parent || 100 * (double)time_of(&rows[order[i]]) >= threshold * whole)
				stack[pending++] = order[i];
		if (!pending)
			break;
		parent = stack[--pending] + 1;
		*OP_PUSH(&timed->rows) = rows[parent - 1];
		rows[parent - 1].sum = (struct odb_timing){ 0 };
	}
	pp_timed_deinit(&unsorted);
}

void pp_timed_init(struct pp_timed *timed, struct pp_profile *profile, enum pp_timed_table table,
                   const struct pp_timed_filter *filter)
{
	const struct odb_window *window = profile->window;
	struct builder builder = { timed, profile, filter };

	*timed = (struct pp_timed){ table, table == PP_LOCKS ? lock_figures : call_figures };
	OP_EACH(timing, &window->timings) {
		const char *app = odb_context_text(window, odb_window_context(window, timing->key.context), ODB_APP);

		if ((timing->key.kind != ODB_CALL) == (table == PP_LOCKS))
			(table == PP_LOCKS ? add_lock : add_call)(&builder, app, timing);
	}
	op_intern_deinit(&builder.keys);
	arrange(timed, filter->threshold);
}

void pp_timed_deinit(struct pp_timed *timed)
{
	OP_EACH(row, &timed->rows)
		odb_timing_deinit(&row->sum);
	free(timed->rows.items);
}

bool pp_figure_value(const struct pp_figure *figure, const struct pp_timed_row *row, uint64_t *value)
{
	if (figure->what <= PP_SUM) {
		*value = row->sum.counts[figure->index];
		return true;
	}
	const struct odb_histogram *times = &row->sum.times[figure->index];

	*value = figure->what == PP_TIMED_CALLS ? times->count
	         : figure->what == PP_TOTAL     ? times->total
	         : figure->what == PP_MEAN      ? times->total / OP_MAX(times->count, 1)
	         : figure->what == PP_MINIMUM   ? times->minimum
	         : figure->what == PP_MAXIMUM   ? times->maximum
	                                        : odb_histogram_percentile(times, figure->what == PP_MEDIAN ? 50 : 99);
	return times->count || figure->what <= PP_TOTAL;
}

const char *pp_lock_kind(const struct pp_timed_row *row)
{
	return row->sum.key.kind == ODB_RWLOCK ? "rwlock" : "mutex";
}

bool pp_probe_cost(const struct odb_window *window, struct pp_probe_cost *cost)
{
	const char *each = op_facts_get(&window->facts, ODB_PROBE_COST);
	bool has_probes = false;

	*cost = (struct pp_probe_cost){ .is_complete = true };
	if (each && !op_parse_number(each, 10, &cost->each))
		cost->each = 0;
	OP_EACH(event, &window->events) {
		OP_EACH(tally, &event->tallies) {
			bool is_own = strcmp(tally->cause, ODB_PROBE_HIT) == 0;

			has_probes |= is_own;
			cost->hits += is_own ? tally->count : 0;
			cost->foreign_hits += strcmp(tally->cause, ODB_FOREIGN_PROBE_HIT) == 0 ? tally->count : 0;
		}
	}
	OP_EACH(note, &window->notes)
		cost->is_complete &= !strstr(*note, ODB_INCOMPLETE);
	return has_probes;
}
