/*
 * A window's call stacks, as a tree that shares their outer frames. All zeroes is empty. Every sample
 * with a stack is in its image's database too, so flat reports never read these.
 */
#ifndef LIBDB_STACKS_H
#define LIBDB_STACKS_H

#include "libdb/counts.h"

/* The image of the outermost frame of a stack that was cut. */
#define ODB_TRUNCATED_PATH "[truncated]"

/* A caller's offset lies inside its call instruction: one byte before the return address. */
struct odb_node {
	uint64_t offset;
	uint32_t parent; /* its index plus one, which is at most this node's index; 0 for a root */
	uint32_t image;  /* a database */
	uint32_t symbol; /* for generated code: a text plus one, or 0 */
};

struct odb_stacks {
	OP_VEC(struct odb_node) nodes;
	uint32_t *slots; /* a hash table of indices plus one */
	size_t slot_count;
	struct odb_counts counts; /* the offset is the innermost node's index */
	/* OProfile kept calls and not stacks. The offset is the callee's node, whose parent is the caller. */
	struct odb_counts arcs;
};

/* Returns the index plus one, ready to be a parent. */
uint32_t odb_stacks_node(struct odb_stacks *stacks, struct odb_node node);
/* The same for many, and faster where the tables are not in the cache. */
void odb_stacks_nodes(struct odb_stacks *stacks, const struct odb_node *nodes, size_t count, uint32_t *indices);
void odb_stacks_deinit(struct odb_stacks *stacks);

static inline bool odb_same_node(const struct odb_node *a, const struct odb_node *b)
{
	return !((a->offset ^ b->offset) | (a->parent ^ b->parent) | (a->image ^ b->image) | (a->symbol ^ b->symbol));
}

#endif
