#include "libop/intern.h"

#include <hashtab.h>
#include <xxhash.h>

struct op_interned {
	const void *key;
	size_t size;
	hashval_t hash;
	uint32_t index;
};

/* The copy of the key follows its entry, aligned for any member. */
enum { COPY_AT = (sizeof(struct op_interned) + 7) / 8 * 8 };

static hashval_t hash_of(const void *entry)
{
	return ((const struct op_interned *)entry)->hash;
}

static int equal(const void *first, const void *second)
{
	const struct op_interned *a = first, *b = second;

	return a->hash == b->hash && a->size == b->size && memcmp(a->key, b->key, a->size) == 0;
}

static struct op_interned probe_for(const void *key, size_t size)
{
	return (struct op_interned){ .key = key, .size = size, .hash = (hashval_t)XXH3_64bits(key, size) };
}

uint32_t op_intern(struct op_intern *intern, const void *key, size_t size)
{
	struct op_interned probe = probe_for(key, size);

	if (!intern->table)
		intern->table = htab_create(16, hash_of, equal, NULL);
	void **slot = htab_find_slot_with_hash(intern->table, &probe, probe.hash, INSERT);
	if (!*slot) {
		struct op_interned *entry = op_arena_allocate(&intern->arena, COPY_AT + size + 1);

		*entry = probe;
		entry->key = memcpy((char *)entry + COPY_AT, key, size);
		((char *)entry)[COPY_AT + size] = 0;
		entry->index = intern->keys.count;
		*slot = *OP_PUSH(&intern->keys) = entry;
	}
	return ((struct op_interned *)*slot)->index;
}

uint32_t op_intern_text(struct op_intern *intern, const char *text)
{
	return op_intern(intern, text, strlen(text));
}

const char *op_intern_copy(struct op_intern *intern, const char *text)
{
	return text ? op_intern_key(intern, op_intern_text(intern, text)) : NULL;
}

bool op_intern_find(const struct op_intern *intern, const void *key, size_t size, uint32_t *index)
{
	struct op_interned probe = probe_for(key, size);
	const struct op_interned *entry = intern->table ? htab_find_with_hash(intern->table, &probe, probe.hash) : NULL;

	if (entry && index)
		*index = entry->index;
	return entry != NULL;
}

const void *op_intern_key(const struct op_intern *intern, size_t index)
{
	return intern->keys.items[index]->key;
}

void op_intern_deinit(struct op_intern *intern)
{
	if (intern->table)
		htab_delete(intern->table);
	op_arena_destroy(intern->arena);
	free(intern->keys.items);
	*intern = (struct op_intern){ 0 };
}
