/* The hash table and the laws of the merge, over seeded inputs, against lists that are searched from end to end. */
#include "libdb/window_file.h"
#include "libop/file.h"
#include "tests/unit/unit.h"

#include <inttypes.h>

enum { SEEDS = 40, KEYS = 400, SAMPLES = 60, DEEPEST = 4 };

static uint64_t capped_sum(uint64_t a, uint64_t b)
{
	return b > UINT64_MAX - a ? UINT64_MAX : a + b;
}

/* Some tables get keys that differ only in their high bits, or only in their context. */
static void check_table(uint64_t seed)
{
	OP_AUTO(odb_counts_deinit) struct odb_counts table = { 0 };
	struct odb_entry model[KEYS];
	size_t used = 0;
	unsigned shift = seed % 8 * 8, contexts = seed % 3 ? 3 : 200, offsets = seed % 3 ? 200 : 2;

	for (int i = 0; i < KEYS; i++) {
		uint64_t offset = next_random(&seed) % offsets << shift, weight = next_random(&seed) << i % 25;
		uint64_t count = i % 50 ? next_random(&seed) % 4 : UINT64_MAX - 2;
		uint32_t context = -(uint32_t)(next_random(&seed) % contexts);
		size_t at = 0;

		while (at < used && (model[at].offset != offset || model[at].context != context))
			at++;
		assert_int_equal(odb_counts_find(&table, offset, context) != NULL, at < used);
		odb_counts_add(&table, offset, context, count, weight);
		if (!count)
			continue;
		if (at == used)
			model[used++] = (struct odb_entry){ .offset = offset, .context = context };
		model[at].count = capped_sum(model[at].count, count);
		model[at].weight = capped_sum(model[at].weight, weight);
		assert_true(table.count >= 2 * used);
	}
	assert_int_equal(table.used, used);
	OP_FREE struct odb_entry *sorted = odb_counts_sorted(&table);

	for (const struct odb_entry *known = model; known < model + used; known++) {
		const struct odb_entry *found = odb_counts_find(&table, known->offset, known->context);
		size_t rank = 0;

		assert_true(found && found->count == known->count && found->weight == known->weight);
		for (const struct odb_entry *other = model; other < model + used; other++)
			rank += other->context < known->context ||
			        (other->context == known->context && other->offset < known->offset);
		assert_true(sorted[rank].offset == known->offset && sorted[rank].context == known->context);
		assert_int_equal(sorted[rank].count, known->count);
	}
}

static void the_table_agrees_with_a_list(void **state)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++)
		check_table(seed);
}

/* All that a window says, as sums under texts that hold no index. */
struct sum {
	char *key;
	uint64_t value;
};

struct model {
	struct sum *items;
	size_t count, room;
};

#define MODEL OP_AUTO(model_deinit)

static void model_deinit(struct model *model)
{
	OP_EACH(sum, model)
		free(sum->key);
	free(model->items);
}

static uint64_t *sum_of(struct model *model, const char *what, const char *whose)
{
	OP_FREE char *key = op_format("%s of %s", what, whose);

	OP_EACH(sum, model)
		if (strcmp(sum->key, key) == 0)
			return &sum->value;
	*OP_PUSH(model) = (struct sum){ xstrdup(key) };
	return &model->items[model->count - 1].value;
}

static void add_sample(struct odb_window *window, struct model *model, uint64_t *seed)
{
	static const char *const names[] = { "a", "b", "c" };
	const char *event = names[next_random(seed) % 2], *app = names[next_random(seed) % 3];
	uint64_t count = 1 + next_random(seed), weight = next_random(seed), lost = next_random(seed) % 3;
	uint32_t index = odb_window_add_event(window, &(struct odb_event){ .name = (char *)event }), parent = 0;
	OP_FREE char *stack = op_format("%s %s", event, app);
	OP_FREE char *place = NULL;
	struct odb_context context = { 0 };
	struct odb_node node = { 0 };

	odb_context_set(&context, ODB_EVENT, index);
	odb_context_set_text(window, &context, ODB_APP, app);
	for (uint64_t depth = 1 + next_random(seed) % DEEPEST; depth; depth--) {
		struct odb_image image = { .kind = ODB_FILE, .path = (char *)names[next_random(seed) % 3] };

		node = (struct odb_node){ -(next_random(seed) % 2), parent, odb_window_add_image(window, &image) };
		parent = odb_stacks_node(&window->stacks, node);
		op_replace(&stack, op_format("%s %s+%" PRIx64, stack, image.path, node.offset));
		op_replace(&place, op_format("%s %s %s+%" PRIx64, event, app, image.path, node.offset));
	}
	uint32_t whose = odb_window_add_context(window, &context);

	odb_counts_add(&window->databases.items[node.image].counts, node.offset, whose, count, weight);
	odb_counts_add(&window->stacks.counts, parent - 1, whose, count, weight);
	window->events.items[index].stored += count;
	*odb_event_tally(&window->events.items[index], ODB_LOST, app) += lost + 1;
	*sum_of(model, "count", place) += count;
	*sum_of(model, "weight", place) += weight;
	*sum_of(model, "stacks", stack) += count;
	*sum_of(model, "stacks' weight", stack) += weight;
	*sum_of(model, "stored", event) += count;
	*sum_of(model, "lost", event) += lost + 1;
}

static void fill(struct odb_window *window, struct model *model, uint64_t seed)
{
	uint64_t start = next_random(&seed), duration = next_random(&seed);

	window->utc = (struct odb_span){ start, start + duration };
	window->duration = duration;
	*sum_of(model, "duration", "all") += duration;
	*sum_of(model, "end", "all") = OP_MAX(*sum_of(model, "end", "all"), start + duration);
	*sum_of(model, "negated start", "all") = OP_MAX(*sum_of(model, "negated start", "all"), ~start);
	for (uint64_t left = 1 + next_random(&seed) % SAMPLES; left; left--)
		add_sample(window, model, &seed);
}

static char *spell_context(const struct odb_window *window, uint32_t index)
{
	const struct odb_context *context = odb_window_context(window, index);

	return op_format("%s %s", window->events.items[odb_context_get(context, ODB_EVENT)].name,
	                 odb_context_text(window, context, ODB_APP));
}

static void spell_frames(const struct odb_window *window, const struct odb_node *node, char **text)
{
	if (node->parent)
		spell_frames(window, &window->stacks.nodes.items[node->parent - 1], text);
	op_replace(text,
	           op_format("%s %s+%" PRIx64, *text, window->databases.items[node->image].image.path, node->offset));
}

/* A key that the window holds twice shows as a wrong sum. */
static void observe(const struct odb_window *window, struct model *model)
{
	*sum_of(model, "duration", "all") = window->duration;
	*sum_of(model, "end", "all") = window->utc.end;
	*sum_of(model, "negated start", "all") = ~window->utc.start;
	OP_EACH(event, &window->events) {
		*sum_of(model, "stored", event->name) = event->stored;
		*sum_of(model, "lost", event->name) = odb_event_total(event, ODB_LOST);
	}
	OP_EACH(database, &window->databases) {
		OP_EACH(entry, &database->counts) {
			if (!entry->count)
				continue;
			OP_FREE char *whose = spell_context(window, entry->context);
			OP_FREE char *place = op_format("%s %s+%" PRIx64, whose, database->image.path, entry->offset);

			*sum_of(model, "count", place) = entry->count;
			*sum_of(model, "weight", place) = entry->weight;
		}
	}
	OP_EACH(entry, &window->stacks.counts) {
		if (!entry->count)
			continue;
		OP_FREE char *stack = spell_context(window, entry->context);

		spell_frames(window, &window->stacks.nodes.items[entry->offset], &stack);
		*sum_of(model, "stacks", stack) = entry->count;
		*sum_of(model, "stacks' weight", stack) = entry->weight;
	}
}

static void assert_says(const struct odb_window *window, const struct model *truth)
{
	MODEL struct model seen = { 0 };
	size_t agreed = 0;

	observe(window, &seen);
	assert_int_equal(seen.count, truth->count);
	OP_EACH(sum, truth)
		OP_EACH(other, &seen)
			agreed += sum->value == other->value && strcmp(sum->key, other->key) == 0;
	assert_int_equal(agreed, truth->count);
}

static void sums_are_alike_in_any_order_and_grouping(void **state)
{
	for (uint64_t seed = 0; seed < SEEDS / 4; seed++) {
		struct odb_window parts[3] = { 0 };
		MODEL struct model truth = { 0 };

		for (size_t i = 0; i < 3; i++)
			fill(&parts[i], &truth, 3 * seed + i);
		for (size_t order = 0; order < 6; order++) {
			size_t a = order % 3, b = (a + 1 + order / 3) % 3, c = 3 - a - b;
			ODB_WINDOW struct odb_window left = { 0 };
			ODB_WINDOW struct odb_window right = { 0 };
			ODB_WINDOW struct odb_window inner = { 0 };

			odb_window_merge(&left, &parts[a], ODB_SUM);
			odb_window_merge(&left, &parts[b], ODB_SUM);
			odb_window_merge(&left, &parts[c], ODB_SUM);
			assert_says(&left, &truth);
			odb_window_merge(&inner, &parts[b], ODB_SUM);
			odb_window_merge(&inner, &parts[c], ODB_SUM);
			odb_window_merge(&right, &parts[a], ODB_SUM);
			odb_window_merge(&right, &inner, ODB_SUM);
			assert_says(&right, &truth);
		}
		for (size_t i = 0; i < 3; i++)
			odb_window_deinit(&parts[i]);
	}
}

static void a_window_reads_as_it_was_written_and_unites_with_itself(void **state)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		ODB_WINDOW struct odb_window made = { 0 };
		ODB_WINDOW struct odb_window read = { 0 };
		MODEL struct model truth = { 0 };
		OP_CLOSE int fd = -1;

		fill(&made, &truth, seed);
		assert_ok(op_memory_file(NULL, 0, &fd));
		assert_ok(odb_window_write(&made, fd));
		assert_ok(odb_window_read(fd, NULL, &read));
		assert_says(&read, &truth);
		odb_window_merge(&made, &read, ODB_UNION);
		assert_says(&made, &truth);
	}
}

int test_properties(void)
{
	const struct CMUnitTest properties[] = {
		cmocka_unit_test(the_table_agrees_with_a_list),
		cmocka_unit_test(sums_are_alike_in_any_order_and_grouping),
		cmocka_unit_test(a_window_reads_as_it_was_written_and_unites_with_itself),
	};

	return cmocka_run_group_tests(properties, NULL, NULL);
}
