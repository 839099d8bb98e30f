#include "libop/memory.h"

#include <objalloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void *op_enlarge(void *items, size_t *room, size_t count, size_t more, size_t item_size)
{
	size_t wanted = 0, bytes = 0;

	if (__builtin_add_overflow(count, OP_MAX(more, count / 2 + 4), &wanted) ||
	    __builtin_mul_overflow(wanted, item_size, &bytes))
		xmalloc_failed(SIZE_MAX);
	*room = wanted;
	return xrealloc(items, bytes);
}

void op_cleanup_free(void *pointer_to_pointer)
{
	free(*(void **)pointer_to_pointer);
}

void op_cleanup_close(int *fd)
{
	if (*fd >= 0)
		close(op_take_fd(fd));
}

int op_take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

char *op_format_list(const char *format, va_list arguments)
{
	char *text;

	if (vasprintf(&text, format, arguments) < 0)
		xmalloc_failed(0);
	return text;
}

char *op_format(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = op_format_list(format, arguments);
	va_end(arguments);
	return text;
}

char *op_copy(const char *text)
{
	return text ? xstrdup(text) : NULL;
}

void op_replace(char **slot, char *owned)
{
	free(*slot);
	*slot = owned;
}

void *op_arena_allocate(struct objalloc **arena, size_t size)
{
	if (!*arena)
		*arena = objalloc_create();
	void *room = *arena ? objalloc_alloc(*arena, size) : NULL;

	if (!room)
		xmalloc_failed(size);
	return room;
}

const char *op_arena_copy(struct objalloc **arena, const char *text, size_t size)
{
	char *copy = op_arena_allocate(arena, size + 1);

	copy[size] = 0;
	return memcpy(copy, text, size);
}

void op_arena_destroy(struct objalloc *arena)
{
	if (arena)
		objalloc_free(arena);
}

void op_strings_take(struct op_strings *list, char *owned)
{
	*OP_PUSH(list) = owned;
}

void op_strings_add(struct op_strings *list, const char *text)
{
	op_strings_take(list, xstrdup(text));
}

void op_note(struct op_strings *list, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = op_format_list(format, args);
	va_end(args);
	if (op_strings_contain(list, text))
		free(text);
	else
		op_strings_take(list, text);
}

bool op_strings_contain(const struct op_strings *list, const char *text)
{
	OP_EACH(item, list)
		if (strcmp(*item, text) == 0)
			return true;
	return false;
}

static int compare_strings(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void op_strings_sort(struct op_strings *list)
{
	OP_SORT(list, compare_strings);
}

char *op_strings_join(const struct op_strings *list, const char *separator)
{
	size_t size = 1;

	OP_EACH(item, list)
		size += strlen(*item) + strlen(separator);
	char *joined = xcalloc(size, 1), *end = joined;
	OP_EACH(item, list)
		end = stpcpy(stpcpy(end, item == list->items ? "" : separator), *item);
	return joined;
}

void op_strings_deinit(struct op_strings *list)
{
	OP_EACH(item, list)
		free(*item);
	free(list->items);
	*list = (struct op_strings){ 0 };
}
