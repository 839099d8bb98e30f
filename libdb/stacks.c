#include "libdb/stacks.h"

static size_t first_slot(const struct odb_stacks *stacks, const struct odb_node *node)
{
	uint64_t mixed = node->offset ^ ((uint64_t)node->parent << 32 | (node->image ^ node->symbol << 12)) *
	                                        UINT64_C(0xc2b2ae3d27d4eb4f);

	return odb_counts_hash(mixed, 0) & (stacks->slot_count - 1);
}

static uint32_t *find_slot(const struct odb_stacks *stacks, const struct odb_node *node)
{
	for (size_t at = first_slot(stacks, node);; at++) {
		uint32_t *slot = &stacks->slots[at & (stacks->slot_count - 1)];

		if (!*slot || odb_same_node(&stacks->nodes.items[*slot - 1], node))
			return slot;
	}
}

uint32_t odb_stacks_node(struct odb_stacks *stacks, struct odb_node node)
{
	if (!stacks->slots || stacks->nodes.count >= stacks->slot_count / 4) {
		stacks->slot_count = OP_MAX(2 * stacks->slot_count, 256);
		free(stacks->slots);
		stacks->slots = xcalloc(stacks->slot_count, sizeof(*stacks->slots));
		OP_EACH(known, &stacks->nodes)
			*find_slot(stacks, known) = known - stacks->nodes.items + 1;
	}
	uint32_t *slot = find_slot(stacks, &node);

	if (!*slot) {
		*OP_PUSH(&stacks->nodes) = node;
		*slot = stacks->nodes.count;
	}
	return *slot;
}

void odb_stacks_nodes(struct odb_stacks *stacks, const struct odb_node *nodes, size_t count, uint32_t *indices)
{
	for (size_t i = 0; stacks->slots && i < count; i++)
		__builtin_prefetch(&stacks->slots[indices[i] = first_slot(stacks, &nodes[i])]);
	for (size_t i = 0; stacks->slots && i < count; i++) {
		const struct odb_node *node = &stacks->nodes.items[OP_MAX(stacks->slots[indices[i]], 1) - 1];

		__builtin_prefetch(node);
		__builtin_prefetch(&node->symbol);
	}
	for (size_t i = 0; i < count; i++)
		indices[i] = odb_stacks_node(stacks, nodes[i]);
}

void odb_stacks_deinit(struct odb_stacks *stacks)
{
	free(stacks->nodes.items);
	free(stacks->slots);
	odb_counts_deinit(&stacks->counts);
	odb_counts_deinit(&stacks->arcs);
	*stacks = (struct odb_stacks){ 0 };
}
