#include "daemon/pending.h"

/*
 * Takes the samples one frame further from their roots, and leaves those that go deeper still. Neighbours mostly share
 * their outer frames.
 */
static size_t descend(struct opd_pending *pending, struct odb_stacks *stacks, uint32_t level,
                      struct opd_pending_sample **samples, size_t count)
{
	struct odb_node distinct[OPD_MAX_PENDING];
	uint32_t nodes[OPD_MAX_PENDING], which[OPD_MAX_PENDING];
	const struct odb_node *last = NULL;
	size_t found = 0, deeper = 0;

	for (size_t i = 0; i < count; i++) {
		const struct opd_pending_sample *sample = samples[i];
		const struct odb_node *frame = &pending->frames.items[sample->first + sample->depth - 1 - level];

		distinct[found] = *frame;
		distinct[found].parent = sample->node;
		found += !i || (sample->node != samples[i - 1]->node) | !odb_same_node(frame, last);
		which[i] = found - 1;
		last = frame;
	}
	odb_stacks_nodes(stacks, distinct, found, nodes);
	for (size_t i = 0; i < count; i++) {
		struct opd_pending_sample *sample = samples[i];

		samples[deeper] = sample;
		deeper += level + 1 < sample->depth;
		sample->node = nodes[which[i]];
	}
	return deeper;
}

static void add_stack(struct opd_pending *pending, struct odb_stacks *stacks, const struct opd_pending_sample *sample)
{
	struct opd_node_sum *sum = &pending->sums.items[sample->node - 1];

	if (sum->count && sum->context != sample->context) {
		odb_counts_add(&stacks->counts, sample->node - 1, sample->context, sample->count, sample->weight);
		return;
	}
	sum->context = sample->context;
	sum->count = odb_saturating_add(sum->count, sample->count);
	sum->weight = odb_saturating_add(sum->weight, sample->count ? sample->weight : 0);
}

static void flush(struct opd_pending *pending, struct odb_window *window)
{
	struct opd_pending_sample *sample, *end = pending->samples + pending->count, *deep[OPD_MAX_PENDING];
	size_t count = 0;

	for (sample = pending->samples; sample < end; sample++)
		if (sample->depth)
			deep[count++] = sample;
	for (uint32_t level = 0; count; level++)
		count = descend(pending, &window->stacks, level, deep, count);
	while (pending->sums.count < window->stacks.nodes.count)
		OP_PUSH(&pending->sums);
	for (sample = pending->samples; sample < end; sample++)
		if (sample->depth)
			__builtin_prefetch(&pending->sums.items[sample->node - 1], 1);
	for (sample = pending->samples; sample < end; sample++) {
		const struct odb_node *leaf = &pending->frames.items[sample->first];

		if (sample->depth)
			add_stack(pending, &window->stacks, sample);
		else
			odb_counts_add(&window->databases.items[leaf->image].counts, leaf->offset, sample->context,
			               sample->count, sample->weight);
	}
	pending->count = pending->frames.count = 0;
}

void opd_pending_finish(struct opd_pending *pending, struct odb_window *window)
{
	struct odb_stacks *stacks = &window->stacks;

	flush(pending, window);
	size_t ends = 0;

	OP_EACH(sum, &pending->sums)
		ends += sum->count > 0;
	odb_counts_reserve(&stacks->counts, stacks->counts.used + ends);
	OP_EACH(sum, &pending->sums)
		odb_counts_add(&stacks->counts, sum - pending->sums.items, sum->context, sum->count, sum->weight);
	pending->sums.count = 0;
	OP_EACH(stack, &stacks->counts) {
		if (!stack->count)
			continue;
		const struct odb_node *leaf = &stacks->nodes.items[stack->offset];

		odb_counts_add(&window->databases.items[leaf->image].counts, leaf->offset, stack->context, stack->count,
		               stack->weight);
	}
}

void opd_pending_deinit(struct opd_pending *pending)
{
	free(pending->frames.items);
	free(pending->sums.items);
}

void opd_pending_add(struct opd_pending *pending, struct odb_window *window, const struct opd_sample *sample,
                     bool has_stack)
{
	const struct opd_frame *leaf = sample->frames;
	uint32_t index = sample->context;

	if (leaf->symbol) {
		struct odb_context context = *odb_window_context(window, index);

		context.labels[ODB_SYMBOL] = leaf->symbol;
		odb_context_set(&context, ODB_SYMBOL_START, leaf->symbol_start);
		index = odb_window_add_context(window, &context);
	}
	if (pending->count == OPD_MAX_PENDING)
		flush(pending, window);
	if (!has_stack)
		odb_counts_expect(&window->databases.items[leaf->database].counts, leaf->offset, index);
	pending->samples[pending->count++] =
		(struct opd_pending_sample){ sample->count, sample->weight, index, pending->frames.count,
		                             has_stack * sample->depth };
	OP_RESERVE(&pending->frames, sample->depth);
	for (const struct opd_frame *frame = leaf; frame < leaf + sample->depth; frame++)
		pending->frames.items[pending->frames.count++] =
			(struct odb_node){ frame->offset, 0, frame->database, frame->symbol };
}
