#include "daemon/track/space.h"

struct opd_backing *opd_backing_create(enum opd_backing_kind kind, const char *name, struct opd_image *image)
{
	struct opd_backing *backing = xmalloc(sizeof(*backing));

	*backing = (struct opd_backing){
		.references = 1, .kind = kind, .name = xstrdup(name), .latest = image, .pin = -1
	};
	return backing;
}

struct opd_backing *opd_backing_retain(struct opd_backing *backing)
{
	if (backing)
		backing->references++;
	return backing;
}

void opd_backing_release(struct opd_backing *backing)
{
	if (!backing || --backing->references)
		return;
	opd_image_release(backing->latest);
	opd_image_release(backing->nameless);
	op_cleanup_close(&backing->pin);
	free(backing->name);
	free(backing->path);
	free(backing);
}

static struct opd_mapping retained(struct opd_mapping mapping)
{
	opd_backing_retain(mapping.backing);
	opd_image_retain(mapping.image);
	mapping.batch = 0;
	return mapping;
}

void opd_mapping_release(const struct opd_mapping *mapping)
{
	opd_backing_release(mapping->backing);
	opd_image_release(mapping->image);
}

void opd_space_map(struct opd_space *space, struct opd_mapping mapping)
{
	struct opd_mapping pieces[3];
	size_t count = 0;

	if (mapping.start >= mapping.end) {
		opd_mapping_release(&mapping);
		return;
	}
	OP_RESERVE(space, 2);
	size_t first = OP_RANK(space, end, mapping.start), last = OP_RANK(space, start, mapping.end - 1);

	if (first < last && space->items[first].start < mapping.start) {
		pieces[count] = retained(space->items[first]);
		pieces[count++].end = mapping.start;
	}
	if (mapping.backing)
		pieces[count++] = mapping;
	if (first < last && space->items[last - 1].end > mapping.end) {
		pieces[count] = retained(space->items[last - 1]);
		pieces[count].offset += mapping.end - pieces[count].start;
		pieces[count++].start = mapping.end;
	}
	for (size_t i = first; i < last; i++)
		opd_mapping_release(&space->items[i]);
	memmove(space->items + first + count, space->items + last, (space->count - last) * sizeof(mapping));
	memcpy(space->items + first, pieces, count * sizeof(mapping));
	space->count += count - (last - first);
}

struct opd_mapping *opd_space_find(const struct opd_space *space, uint64_t address)
{
	size_t rank = OP_RANK(space, start, address);

	return rank && address < space->items[rank - 1].end ? &space->items[rank - 1] : NULL;
}

void opd_space_copy(struct opd_space *to, const struct opd_space *from)
{
	OP_RESERVE(to, from->count);
	OP_EACH(mapping, from)
		*OP_PUSH(to) = retained(*mapping);
}

void opd_space_deinit(struct opd_space *space)
{
	OP_EACH(mapping, space)
		opd_mapping_release(mapping);
	free(space->items);
	*space = (struct opd_space){ 0 };
}

void opd_space_images(const struct opd_space *space, struct opd_images *images)
{
	OP_EACH(mapping, space)
		if (mapping->image)
			*OP_PUSH(images) = opd_image_retain(mapping->image);
}
