#include "daemon/pending.h"

static struct odb_node frame_at(const struct opd_pending *pending, const struct opd_pending_sample *sample,
                                uint32_t level)
{
	struct odb_node frame = pending->frames.items[sample->first + sample->depth - 1 - level];

	frame.parent = sample->node;
	return frame;
}

/* Takes each sample that is so deep one frame further from its root. Neighbours mostly share their outer frames. */
static bool descend(struct opd_pending *pending, struct odb_stacks *stacks, uint32_t level)
{
	struct odb_node distinct[OPD_MAX_PENDING];
	uint32_t nodes[OPD_MAX_PENDING], which[OPD_MAX_PENDING];
	size_t count = 0;

	for (size_t i = 0; i < pending->count; i++) {
		if (level < pending->samples[i].depth) {
			distinct[count] = frame_at(pending, &pending->samples[i], level);
			count += !count || !odb_same_node(&distinct[count], &distinct[count - 1]);
		}
		which[i] = count - 1;
	}
	odb_stacks_nodes(stacks, distinct, count, nodes);
	for (size_t i = 0; i < pending->count; i++)
		if (level < pending->samples[i].depth && which[i] < count)
			pending->samples[i].node = nodes[which[i]];
	return count;
}

void opd_pending_flush(struct opd_pending *pending, struct odb_window *window)
{
	const struct opd_pending_sample *sample, *end = pending->samples + pending->count;
	uint32_t level = 0;

	while (descend(pending, &window->stacks, level))
		level++;
	for (sample = pending->samples; level && sample < end; sample++)
		odb_counts_expect(&window->stacks.counts, sample->node - 1, sample->context);
	for (sample = pending->samples; sample < end; sample++) {
		const struct odb_node *leaf = &pending->frames.items[sample->first];

		odb_counts_add(&window->databases.items[leaf->image].counts, leaf->offset, sample->context,
		               sample->count, sample->weight);
	}
	for (sample = pending->samples; level && sample < end; sample++)
		if (sample->depth)
			odb_counts_add(&window->stacks.counts, sample->node - 1, sample->context, sample->count,
			               sample->weight);
	pending->count = pending->frames.count = 0;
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
		opd_pending_flush(pending, window);
	odb_counts_expect(&window->databases.items[leaf->database].counts, leaf->offset, index);
	pending->samples[pending->count++] =
		(struct opd_pending_sample){ sample->count, sample->weight, index, pending->frames.count,
		                             has_stack * sample->depth };
	OP_RESERVE(&pending->frames, sample->depth);
	for (const struct opd_frame *frame = leaf; frame < leaf + sample->depth; frame++)
		pending->frames.items[pending->frames.count++] =
			(struct odb_node){ frame->offset, 0, frame->database, frame->symbol };
}
