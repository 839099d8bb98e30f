/*
 * Allocation, growable arrays and scope-bound cleanup.
 *
 * Allocation goes through libiberty's xmalloc family, which ends the process when memory runs out
 * (doc/internals.md gives the reason). A size read from a file must therefore be bounded before it
 * is allocated.
 */
#ifndef LIBOP_MEMORY_H
#define LIBOP_MEMORY_H

#include <libiberty.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC poison strcpy strcat sprintf vsprintf gets strtok system popen
/* These two guess the length they need, and misread formats such as %zu. */
#pragma GCC poison xasprintf xvasprintf

#define OP_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define OP_MIN(a, b) ((a) < (b) ? (a) : (b))
#define OP_MAX(a, b) ((a) > (b) ? (a) : (b))
#define OP_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define OP_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

/* A growable array. All zeroes is an empty one; a push may move the items. */
#define OP_VEC(type)          \
	struct {              \
		type *items;  \
		size_t count; \
		size_t room;  \
	}
#define OP_ITEM_SIZE(vec) sizeof(__typeof__(*(vec)->items))
#define OP_RESERVE(vec, more) \
	((vec)->items = op_grow((vec)->items, &(vec)->room, (vec)->count, (more), OP_ITEM_SIZE(vec)))
/* Appends one zeroed item and yields its address. */
#define OP_PUSH(vec) \
	(OP_RESERVE(vec, 1), (__typeof__(*(vec)->items) *)memset(&(vec)->items[(vec)->count++], 0, OP_ITEM_SIZE(vec)))
#define OP_EACH(item, vec) \
	for (__typeof__(*(vec)->items) *item = (vec)->items; (item) && (item) < (vec)->items + (vec)->count; (item)++)
#define OP_SORT(vec, compare) op_sort((vec)->items, (vec)->count, OP_ITEM_SIZE(vec), compare)
/* Faster, for an order that goes by the uint64_t `member` first. */
#define OP_SORT_BY(vec, member, compare) \
	op_sort_by((vec)->items, (vec)->count, OP_ITEM_SIZE(vec), offsetof(__typeof__(*(vec)->items), member), compare)
/* In an array sorted by the uint64_t `member`: how many items have member <= key. */
#define OP_RANK(vec, member, key) \
	op_rank((vec)->items, (vec)->count, OP_ITEM_SIZE(vec), offsetof(__typeof__(*(vec)->items), member), key)

#define OP_AUTO(function) __attribute__((cleanup(function), unused))
#define OP_FREE OP_AUTO(op_cleanup_free)
#define OP_FREE_ITEMS OP_FREE /* for a vector, whose first member is its items */
#define OP_CLOSE OP_AUTO(op_cleanup_close)
#define OP_STRINGS OP_AUTO(op_strings_deinit)

/* A list that owns its strings. */
struct op_strings {
	char **items;
	size_t count, room;
};

void *op_enlarge(void *items, size_t *room, size_t count, size_t more, size_t item_size)
	__attribute__((returns_nonnull));
void op_sort_with(void *items, size_t count, size_t item_size, int (*compare)(const void *, const void *, void *),
                  void *context);
void op_sort(void *items, size_t count, size_t item_size, int (*compare)(const void *, const void *));
void op_sort_by(void *items, size_t count, size_t item_size, size_t key_offset,
                int (*compare)(const void *, const void *));

static inline __attribute__((returns_nonnull)) void *op_grow(void *items, size_t *room, size_t count, size_t more,
                                                             size_t item_size)
{
	return items && more <= *room - count ? items : op_enlarge(items, room, count, more, item_size);
}

static inline size_t op_rank(const void *items, size_t count, size_t item_size, size_t key_offset, uint64_t key)
{
	size_t low = 0;

	while (count) {
		size_t half = count / 2;
		uint64_t value;

		memcpy(&value, (const char *)items + (low + half) * item_size + key_offset, sizeof(value));
		low += value <= key ? count - half : 0;
		count = half;
	}
	return low;
}

void op_cleanup_free(void *pointer_to_pointer);
void op_cleanup_close(int *fd);
/* Moves a descriptor out of an OP_CLOSE variable. */
int op_take_fd(int *fd);

char *op_format(const char *format, ...) OP_PRINTF(1) __attribute__((returns_nonnull));
char *op_format_list(const char *format, va_list arguments) __attribute__((format(printf, 1, 0), returns_nonnull));
/* xstrdup that passes NULL through. */
char *op_copy(const char *text);
/* Frees *slot and stores `owned` there. */
void op_replace(char **slot, char *owned);

/* An arena starts as NULL and is freed as a whole. */
struct objalloc;
void *op_arena_allocate(struct objalloc **arena, size_t size);
/* `size` bytes and a NUL. */
const char *op_arena_copy(struct objalloc **arena, const char *text, size_t size);
void op_arena_destroy(struct objalloc *arena);

void op_strings_add(struct op_strings *list, const char *text);
void op_strings_take(struct op_strings *list, char *owned);
/* Adds a formatted string unless the list has it already. Libraries leave their warnings this way. */
void op_note(struct op_strings *list, const char *format, ...) OP_PRINTF(2);
bool op_strings_contain(const struct op_strings *list, const char *text);
void op_strings_sort(struct op_strings *list);
char *op_strings_join(const struct op_strings *list, const char *separator);
void op_strings_deinit(struct op_strings *list);

#endif
