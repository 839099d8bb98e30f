/*
 * Gives each distinct byte string a dense index, in order of arrival. The table keeps its own copy,
 * aligned, NUL-terminated and at a fixed address. All zeroes is an empty table. A struct that
 * serves as a key must have no padding.
 */
#ifndef LIBOP_INTERN_H
#define LIBOP_INTERN_H

#include "libop/memory.h"

struct op_intern {
	struct htab *table;
	struct objalloc *arena;
	OP_VEC(struct op_interned *) keys;
};

#define OP_INTERN OP_AUTO(op_intern_deinit)

/* The key's index; it equals the count before the call exactly if the key is new. */
uint32_t op_intern(struct op_intern *intern, const void *key, size_t size);
uint32_t op_intern_text(struct op_intern *intern, const char *text);
/* The table's copy of `text`: equal strings get equal pointers. NULL passes through. */
const char *op_intern_copy(struct op_intern *intern, const char *text);
bool op_intern_find(const struct op_intern *intern, const void *key, size_t size, uint32_t *index);
const void *op_intern_key(const struct op_intern *intern, size_t index);
void op_intern_deinit(struct op_intern *intern);

static inline size_t op_intern_count(const struct op_intern *intern)
{
	return intern->keys.count;
}

#endif
