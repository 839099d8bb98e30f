#include "libdb/kept.h"

#include "libdb/container.h"
#include "libop/file.h"

#include <errno.h>
#include <unistd.h>

struct odb_kept_name odb_kept_name(const struct odb_image *image, enum odb_kept_kind kind)
{
	static const char suffixes[][5] = { "full", "part", "syms", "seen" };
	struct odb_kept_name name;

	snprintf(name.text, sizeof(name.text), "%s.%.4s", odb_image_key(image).text, suffixes[kind]);
	return name;
}

static struct op_error *add_extent(void *writer, uint64_t offset, const void *bytes, size_t size)
{
	return odb_writer_add(writer, ODB_EXTENT, offset, bytes, size);
}

struct op_error *odb_kept_write(const struct op_elf *file, enum odb_kept_kind kind, int fd)
{
	ODB_WRITER struct odb_writer writer = { 0 };
	OP_FREE_ITEMS struct op_ranges parts = { 0 };

	if (kind == ODB_KEPT_WHOLE)
		*OP_PUSH(&parts) = (struct op_range){ 0, file->size };
	else
		op_elf_naming_parts(file, &parts);

	OP_TRY(odb_writer_init(&writer, fd, ODB_IMAGE_FILE));
	OP_EACH(part, &parts)
		OP_TRY(op_read_chunks(file->fd, part->start, part->end - part->start, add_extent, &writer));
	return odb_writer_finish(&writer);
}

struct op_error *odb_kept_restore(int kept, const struct odb_image *image, int *fd)
{
	ODB_READER struct odb_reader reader = { 0 };
	OP_BUFFER struct op_buffer extent = { 0 };
	OP_CLOSE int file = -1;

	OP_TRY(odb_reader_init(&reader, kept, ODB_IMAGE_FILE));
	OP_TRY(op_memory_file(NULL, 0, &file));
	if (ftruncate(file, (off_t)image->size))
		return op_fail_errno(errno, "cannot restore it");
	OP_EACH(section, &reader.sections) {
		if (section->type != ODB_EXTENT)
			continue;
		OP_TRY(odb_reader_load(&reader, section, &extent));
		if (section->key > image->size || extent.count > image->size - section->key)
			return op_fail("it is damaged: it holds more than the image's size");
		lseek(file, (off_t)section->key, SEEK_SET);
		OP_TRY(op_write_all(file, extent.items, extent.count));
	}
	*fd = op_take_fd(&file);
	return NULL;
}
