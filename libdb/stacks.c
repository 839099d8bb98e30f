#include "libdb/stacks.h"

static uint32_t *find_slot(const struct odb_stacks *stacks, const struct odb_node *node)
{
	uint64_t mixed = node->offset ^ ((uint64_t)node->parent << 32 | (node->image ^ node->symbol << 12)) *
	                                        UINT64_C(0xc2b2ae3d27d4eb4f);
	uint64_t hash = mixed * UINT64_C(0x9e3779b97f4a7c15);

	for (size_t at = hash >> 32 ^ hash >> 13;; at++) {
		uint32_t *slot = &stacks->slots[at & (stacks->slot_count - 1)];
		const struct odb_node *known = *slot ? &stacks->nodes.items[*slot - 1] : NULL;

		if (!known || (known->offset == node->offset && known->parent == node->parent &&
		               known->image == node->image && known->symbol == node->symbol))
			return slot;
	}
}

uint32_t odb_stacks_node(struct odb_stacks *stacks, struct odb_node node)
{
	if (stacks->nodes.count >= stacks->slot_count / 2) {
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

void odb_stacks_deinit(struct odb_stacks *stacks)
{
	free(stacks->nodes.items);
	free(stacks->slots);
	odb_counts_deinit(&stacks->counts);
	*stacks = (struct odb_stacks){ 0 };
}
