#include "libdb/container.h"

#include "libop/file.h"
#include "libop/text.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <xxhash.h>
#include <zstd.h>

#define MAGIC "OPSCOPE"
#define END_MARK "END\n"
#define MAX_UNPACKED (UINT64_C(8) << 30)

enum { HEADER_SIZE = 16, TRAILER_SIZE = 16, MAX_TABLE = 16 << 20, COMPRESSION_LEVEL = 3, LEVEL_FOR_BINARIES = 1 };
enum { COMPRESSED = 1, REQUIRED = 2 };

struct op_error *odb_writer_init(struct odb_writer *writer, int fd, enum odb_file_kind kind)
{
	*writer = (struct odb_writer){ .fd = fd, .compressor = ZSTD_createCCtx() };
	if (!writer->compressor)
		return op_fail_errno(ENOMEM, "cannot compress");
	op_write_bytes(&writer->table, MAGIC, sizeof(MAGIC));
	op_write_uint(&writer->table, ODB_MAJOR, 2);
	op_write_uint(&writer->table, ODB_MINOR, 2);
	op_write_uint(&writer->table, kind, 4);
	return op_write_all(fd, writer->table.items, HEADER_SIZE);
}

static struct op_error *check_size(uint64_t size)
{
	return size > ODB_MAX_SECTION
	               ? op_fail("a section would exceed the limit of %s", op_format_size(ODB_MAX_SECTION).text)
	               : NULL;
}

static void write_row(struct op_buffer *table, struct odb_section section)
{
	op_write_varint(table, section.type);
	op_write_varint(table, section.flags);
	op_write_varint(table, section.key);
	op_write_varint(table, section.stored);
	op_write_varint(table, section.size);
	op_write_uint(table, section.checksum, 8);
}

struct op_error *odb_writer_add(struct odb_writer *writer, enum odb_section_type type, uint64_t key, const void *bytes,
                                size_t size)
{
	OP_TRY(check_size(size));
	OP_FREE void *packed = xmalloc(size);
	size_t stored = ZSTD_compressCCtx(writer->compressor, packed, size, bytes, size,
	                                  type == ODB_EXTENT ? LEVEL_FOR_BINARIES : COMPRESSION_LEVEL);
	bool shrank = !ZSTD_isError(stored);
	const void *content = shrank ? packed : bytes;

	stored = shrank ? stored : size;
	write_row(&writer->table, (struct odb_section){ .type = type,
	                                                .flags = shrank ? COMPRESSED : 0,
	                                                .key = key,
	                                                .stored = stored,
	                                                .size = size,
	                                                .checksum = XXH64(content, stored, 0) });
	return op_write_all(writer->fd, content, stored);
}

/* Each part is a frame of zstd's, and those unpack as one. */
struct op_error *odb_writer_add_part(struct odb_writer *writer, const void *bytes, size_t size)
{
	OP_TRY(check_size(writer->size += size));
	OP_FREE void *packed = xmalloc(ZSTD_compressBound(size));
	size_t stored =
		ZSTD_compressCCtx(writer->compressor, packed, ZSTD_compressBound(size), bytes, size, COMPRESSION_LEVEL);

	if (!writer->checksum)
		writer->checksum = XXH64_createState();
	if (ZSTD_isError(stored) || !writer->checksum)
		return op_fail_errno(ENOMEM, "cannot compress");
	if (!writer->stored)
		XXH64_reset(writer->checksum, 0);
	XXH64_update(writer->checksum, packed, stored);
	writer->stored += stored;
	return op_write_all(writer->fd, packed, stored);
}

void odb_writer_end_parts(struct odb_writer *writer, enum odb_section_type type, uint64_t key)
{
	write_row(&writer->table, (struct odb_section){ .type = type,
	                                                .flags = COMPRESSED,
	                                                .key = key,
	                                                .stored = writer->stored,
	                                                .size = writer->size,
	                                                .checksum = XXH64_digest(writer->checksum) });
	writer->size = writer->stored = 0;
}

static void read_row(struct op_cursor *table, struct odb_section *section)
{
	section->type = op_read_varint(table);
	section->flags = op_read_varint(table);
	section->key = op_read_varint(table);
	section->stored = op_read_varint(table);
	section->size = op_read_varint(table);
	section->checksum = op_read_uint(table, 8);
}

/* A small file can claim many sections that each unpack to the largest size. */
static struct op_error *check_total(struct op_cursor table)
{
	struct odb_section section;

	for (uint64_t left = MAX_UNPACKED; table.left; left -= section.size) {
		read_row(&table, &section);
		if (section.size > left)
			return op_fail("its sections exceed the limit of %s in all", op_format_size(MAX_UNPACKED).text);
	}
	return NULL;
}

struct op_error *odb_writer_finish(struct odb_writer *writer)
{
	struct op_buffer *table = &writer->table;
	uint64_t checksum = XXH64(table->items, table->count, 0);

	OP_TRY(check_total(op_cursor_over(table->items + HEADER_SIZE, table->count - HEADER_SIZE, false)));
	op_write_uint(table, table->count - HEADER_SIZE, 4);
	op_write_uint(table, checksum, 8);
	op_write_bytes(table, END_MARK, 4);
	return op_write_all(writer->fd, table->items + HEADER_SIZE, table->count - HEADER_SIZE);
}

void odb_writer_deinit(struct odb_writer *writer)
{
	op_buffer_deinit(&writer->table);
	ZSTD_freeCCtx(writer->compressor);
	XXH64_freeState(writer->checksum);
}

static struct op_error *too_new(struct op_error *error)
{
	error->errnum = ENOTSUP;
	return op_error_hint(error, "Read it with a newer opscope.");
}

static struct op_error *check_header(const uint8_t *header, enum odb_file_kind kind)
{
	struct op_cursor in = op_cursor_over(header + sizeof(MAGIC), HEADER_SIZE - sizeof(MAGIC), false);
	uint64_t major = op_read_uint(&in, 2), minor = op_read_uint(&in, 2);

	if (memcmp(header, MAGIC, sizeof(MAGIC)) != 0)
		return op_fail("it is damaged, or no opscope file: its first bytes are wrong");
	if (major > ODB_MAJOR)
		return too_new(op_fail("it has format %" PRIu64 ".%" PRIu64 ", and " PACKAGE_STRING " reads up to %d.x",
		                       major, minor, ODB_MAJOR));
	if (op_read_uint(&in, 4) != kind)
		return op_fail("it is damaged, or another kind of opscope file");
	return NULL;
}

static struct op_error *parse_table(struct odb_reader *reader, struct op_cursor in, uint64_t end)
{
	uint64_t offset = HEADER_SIZE;

	OP_TRY(check_total(in));
	while (in.left && !in.bad) {
		struct odb_section *section = OP_PUSH(&reader->sections);

		read_row(&in, section);
		section->offset = offset;
		in.bad |= section->stored > end - offset;
		offset += section->stored;
		if (section->flags & REQUIRED && section->type >= ODB_SECTION_TYPES)
			return too_new(op_fail("it needs section type %" PRIu64 ", unknown to " PACKAGE_STRING,
			                       section->type));
	}
	return in.bad || offset != end ? op_fail("it is damaged: its sections do not match its length") : NULL;
}

struct op_error *odb_reader_init(struct odb_reader *reader, int fd, enum odb_file_kind kind)
{
	uint8_t header[HEADER_SIZE], trailer[TRAILER_SIZE];
	struct stat status;

	*reader = (struct odb_reader){ .fd = fd };
	if (fstat(fd, &status))
		return op_fail_errno(errno, "%s", "");
	uint64_t size = status.st_size;
	if (size < HEADER_SIZE + TRAILER_SIZE)
		return op_fail("it is truncated, at %" PRIu64 " bytes", size);
	OP_TRY(op_read_at(fd, 0, header, HEADER_SIZE));
	OP_TRY(check_header(header, kind));
	reader->minor = header[sizeof(MAGIC) + 2] | header[sizeof(MAGIC) + 3] << 8;
	OP_TRY(op_read_at(fd, size - TRAILER_SIZE, trailer, TRAILER_SIZE));
	if (memcmp(trailer + TRAILER_SIZE - 4, END_MARK, 4) != 0)
		return op_fail("it is truncated or damaged: no end mark at byte %" PRIu64, size);

	struct op_cursor in = op_cursor_over(trailer, TRAILER_SIZE, false);
	uint64_t table_size = op_read_uint(&in, 4), checksum = op_read_uint(&in, 8);
	if (table_size > OP_MIN(MAX_TABLE, size - HEADER_SIZE - TRAILER_SIZE))
		return op_fail("it is damaged: its table of sections has an impossible size");

	uint64_t table_offset = size - TRAILER_SIZE - table_size;
	OP_FREE uint8_t *summed = xmemdup(header, HEADER_SIZE, HEADER_SIZE + table_size);
	OP_TRY(op_read_at(fd, table_offset, summed + HEADER_SIZE, table_size));
	if (XXH64(summed, HEADER_SIZE + table_size, 0) != checksum)
		return op_fail("it is damaged: its table of sections fails the checksum");
	return parse_table(reader, op_cursor_over(summed + HEADER_SIZE, table_size, false), table_offset);
}

const struct odb_section *odb_reader_find(const struct odb_reader *reader, enum odb_section_type type, uint64_t key)
{
	/* Keys are usually dense, which spares the search. */
	for (size_t i = 0; i < reader->sections.count; i++) {
		const struct odb_section *section = &reader->sections.items[(key + i) % reader->sections.count];

		if (section->type == type && section->key == key)
			return section;
	}
	return NULL;
}

struct op_error *odb_reader_load(const struct odb_reader *reader, const struct odb_section *section,
                                 struct op_buffer *content)
{
	if (!section)
		return op_fail("it is damaged: a section is missing");
	if (section->size > ODB_MAX_SECTION || section->stored > ODB_MAX_SECTION)
		return op_fail("a section exceeds the limit of %s", op_format_size(ODB_MAX_SECTION).text);
	OP_FREE void *stored = xmalloc(section->stored);
	OP_TRY(op_read_at(reader->fd, section->offset, stored, section->stored));
	if (XXH64(stored, section->stored, 0) != section->checksum)
		return op_fail("it is damaged: the section at byte %" PRIu64 " fails its checksum", section->offset);

	content->count = 0;
	if (!(section->flags & COMPRESSED)) {
		op_write_bytes(content, stored, section->stored);
		return NULL;
	}
	OP_RESERVE(content, section->size);
	if (ZSTD_decompress(content->items, section->size, stored, section->stored) != section->size)
		return op_fail("it is damaged: the section at byte %" PRIu64 " does not decompress", section->offset);
	content->count = section->size;
	return NULL;
}

void odb_reader_deinit(struct odb_reader *reader)
{
	free(reader->sections.items);
}

void odb_put_number(struct op_buffer *out, unsigned tag, uint64_t number)
{
	if (!number)
		return;
	op_write_varint(out, (uint64_t)tag << 1);
	op_write_varint(out, number);
}

void odb_put_bytes(struct op_buffer *out, unsigned tag, const void *bytes, size_t size)
{
	op_write_varint(out, (uint64_t)tag << 1 | 1);
	op_write_varint(out, size);
	op_write_bytes(out, bytes, size);
}

void odb_put_text(struct op_buffer *out, unsigned tag, const char *text)
{
	if (text)
		odb_put_bytes(out, tag, text, strlen(text));
}

void odb_put_record(struct op_buffer *out, unsigned tag, struct op_buffer *record)
{
	odb_put_bytes(out, tag, record->items, record->count);
	record->count = 0;
}

bool odb_next_field(struct op_cursor *in, struct odb_field *field)
{
	in->bad |= field->bytes.bad;
	if (!in->left || in->bad)
		return false;
	uint64_t key = op_read_varint(in), value = op_read_varint(in);

	*field = (struct odb_field){ .tag = key >> 1 };
	if (key & 1)
		field->bytes = op_read_slice(in, value);
	else
		field->number = value;
	return !in->bad;
}

void odb_field_text(const struct odb_field *field, char **text)
{
	size_t size = field->bytes.left;

	op_replace(text, size ? xmemdup(field->bytes.at, size, size + 1) : xstrdup(""));
}
