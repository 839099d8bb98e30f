/* The files that we store. Checksums would stop almost any mutation, so these targets work them out. */
#include "libdb/container.h"
#include "libdb/head.h"
#include "libdb/kept.h"
#include "libdb/window_file.h"
#include "tests/fuzz/fuzz.h"

#include <unistd.h>
#include <xxhash.h>

enum { HEADER_SIZE = 16 };

static int finish(struct op_buffer *file, struct op_buffer *summed)
{
	op_write_bytes(file, summed->items + HEADER_SIZE, summed->count - HEADER_SIZE);
	op_write_uint(file, summed->count - HEADER_SIZE, 4);
	op_write_uint(file, XXH64(summed->items, summed->count, 0), 8);
	op_write_bytes(file, "END\n", 4);
	return fuzz_file(op_buffer_cursor(file));
}

static void begin(struct op_buffer *file, struct op_buffer *summed, enum odb_file_kind kind)
{
	op_write_bytes(file, "OPSCOPE", 8);
	op_write_uint(file, ODB_MAJOR, 2);
	op_write_uint(file, ODB_MINOR, 2);
	op_write_uint(file, kind, 4);
	op_write_bytes(summed, file->items, file->count);
}

/* Makes a valid container of sections that are each a type, a key, a length and bytes. */
static int contain(struct op_cursor in, enum odb_file_kind kind)
{
	OP_BUFFER struct op_buffer file = { 0 };
	OP_BUFFER struct op_buffer summed = { 0 };

	begin(&file, &summed, kind);
	while (in.left) {
		uint64_t type = op_read_varint(&in), key = op_read_varint(&in), size = op_read_varint(&in);
		struct op_cursor content = op_read_slice(&in, OP_MIN(size, in.left));
		const uint64_t row[] = { type, 0, key, content.left, content.left };

		for (size_t i = 0; i < OP_COUNT(row); i++)
			op_write_varint(&summed, row[i]);
		op_write_uint(&summed, XXH64(content.at, content.left, 0), 8);
		op_write_bytes(&file, content.at, content.left);
	}
	return finish(&file, &summed);
}

/* The input is the table's length, the table and the sections. */
FUZZ_TARGET(container)
{
	struct op_cursor table = op_read_slice(&in, op_read_varint(&in));
	OP_BUFFER struct op_buffer file = { 0 };
	OP_BUFFER struct op_buffer summed = { 0 };
	OP_BUFFER struct op_buffer content = { 0 };
	ODB_READER struct odb_reader reader = { 0 };

	begin(&file, &summed, ODB_WINDOW_FILE);
	op_write_bytes(&file, in.at, in.left);
	op_write_bytes(&summed, table.at, table.left);
	OP_CLOSE int fd = finish(&file, &summed);

	if (op_failed(odb_reader_init(&reader, fd, ODB_WINDOW_FILE)))
		return false;
	OP_EACH(section, &reader.sections) {
		REQUIRE(section->offset + section->stored <= HEADER_SIZE + in.left);
		section->checksum = XXH64(file.items + section->offset, section->stored, 0);
		if (op_failed(odb_reader_load(&reader, section, &content)))
			return false;
	}
	return true;
}

static uint64_t samples_in(const struct odb_window *window)
{
	uint64_t samples = 0;

	OP_EACH(database, &window->databases)
		OP_EACH(entry, &database->counts)
			samples = odb_saturating_add(samples, entry->count);
	return samples;
}

static void name_everything(const struct odb_window *window)
{
	uint64_t start = 0;

	OP_EACH(event, &window->events)
		free(odb_event_account(event));
	OP_EACH(database, &window->databases) {
		fuzz_touch(odb_kept_name(&database->image, ODB_KEPT_WHOLE).text);
		OP_EACH(entry, &database->counts) {
			if (!entry->count)
				continue;
			const struct odb_context *context = odb_window_context(window, entry->context);

			fuzz_touch(odb_context_text(window, context, ODB_APP));
			odb_window_symbol(window, context->labels[ODB_SYMBOL], entry->offset, &start);
			odb_image_address(&database->image, entry->offset, &start);
		}
	}
}

static bool is_odd_context(void *self, const struct odb_window *window, const struct odb_image *image,
                           const struct odb_context *context)
{
	return context->labels[ODB_APP] % 2;
}

/* What was read must survive a roll-up: a merge, a write, and another read. */
FUZZ_TARGET(window)
{
	OP_CLOSE int fd = contain(in, ODB_WINDOW_FILE);
	OP_CLOSE int rewritten = fuzz_file((struct op_cursor){ 0 });
	ODB_HEAD struct odb_head head = { 0 };
	ODB_WINDOW struct odb_window read = { 0 };
	ODB_WINDOW struct odb_window part = { 0 };
	ODB_WINDOW struct odb_window merged = { 0 };
	ODB_WINDOW struct odb_window again = { 0 };
	bool has_head = !op_failed(odb_head_read(fd, &head));

	if (op_failed(odb_window_read(fd, NULL, &read)))
		return false;
	odb_window_merge(&merged, &read, ODB_SUM);
	REQUIRE(samples_in(&merged) == samples_in(&read));
	name_everything(&merged);
	REQUIRE_OK(odb_window_write(&merged, rewritten));
	REQUIRE_OK(odb_window_read(rewritten, NULL, &again));
	REQUIRE(samples_in(&again) == samples_in(&read));

	REQUIRE_OK(odb_window_read(fd, &(struct odb_filter){ is_odd_context, .stacks = true }, &part));
	odb_window_merge(&merged, &part, ODB_UNION);
	REQUIRE(samples_in(&merged) == samples_in(&read));
	return has_head;
}

/* The image's size comes first. */
FUZZ_TARGET(kept_image)
{
	struct odb_image image = { .size = op_read_varint(&in) };
	OP_CLOSE int kept = contain(in, ODB_IMAGE_FILE);
	OP_CLOSE int fd = -1;

	if (op_failed(odb_kept_restore(kept, &image, &fd)))
		return false;
	REQUIRE((uint64_t)lseek(fd, 0, SEEK_END) == image.size);
	return true;
}

FUZZ_TARGET(names)
{
	OP_CLOSE int fd = contain(in, ODB_NAMES_FILE);
	OP_CLOSE int rewritten = fuzz_file((struct op_cursor){ 0 });
	ODB_NAMES struct odb_names names = { 0 };
	ODB_NAMES struct odb_names again = { 0 };
	const struct odb_frame *frames;

	if (op_failed(odb_names_read(fd, &names)))
		return false;
	OP_EACH(symbol, &names.symbols) {
		const struct odb_symbol *found = odb_names_symbol(&names, symbol->start);

		REQUIRE(!found || found->start == symbol->start);
	}
	OP_EACH(frame, &names.frames)
		REQUIRE(odb_names_frames(&names, frame->address, &frames) > 0);
	REQUIRE_OK(odb_names_write(&names, rewritten));
	REQUIRE_OK(odb_names_read(rewritten, &again));
	REQUIRE(again.symbols.count == names.symbols.count && again.frames.count == names.frames.count);
	return true;
}
