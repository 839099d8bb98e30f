#include "libdb/oprofile_file.h"

#include "libop/file.h"
#include "libop/text.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#define MAGIC "DAE\n"

enum { OLDEST = 0x11, NEWEST = 0x13, LONGEST_HEADER = 88, DESCRIPTOR = 32, NODE = 16, BUCKET = 4 };

/* Where the fields are; 0 if absent. i386 aligns eight bytes to four, and 0x11 has a time_t. */
static const struct layout {
	unsigned version, size;
	bool is_i386, has_short_mtime;
	unsigned mhz, mtime, callee_is_kernel, is_spu, embedded_offset, anonymous_start;
} layouts[] = {
	{ 0x13, 72, false, false, 32, 40, 48, 0, 0, 56 },   { 0x13, 64, true, false, 28, 36, 44, 0, 0, 48 },
	{ 0x12, 88, false, false, 32, 40, 48, 52, 56, 64 }, { 0x12, 80, true, false, 28, 36, 44, 48, 52, 60 },
	{ 0x11, 88, false, false, 32, 40, 48, 52, 56, 64 }, { 0x11, 88, false, true, 32, 40, 44, 48, 56, 64 },
	{ 0x11, 76, true, true, 28, 36, 40, 44, 48, 56 },
};

static uint64_t number_at(struct op_cursor in, unsigned offset, size_t size)
{
	op_read_bytes(&in, offset);
	return offset ? op_read_uint(&in, size) : 0;
}

/* Two layouts of 0x11 are equally long. No mtime has a high half, and none is 1, which is the flag that follows. */
static bool looks_short(struct op_cursor in)
{
	return number_at(in, 44, 4) == 1 || (in.big_endian && number_at(in, 40, 4));
}

static bool fits(const struct layout *layout, struct op_cursor in, uint64_t length)
{
	uint64_t slots = number_at(in, layout->size, 4);

	return layout->version == number_at(in, 4, 4) && slots && !(slots & (slots - 1)) &&
	       length == layout->size + DESCRIPTOR + slots * (NODE + BUCKET) &&
	       (layout->version != OLDEST || layout->is_i386 || layout->has_short_mtime == looks_short(in));
}

static void decode(const struct layout *layout, struct op_cursor in, struct odb_oprofile_header *header)
{
	uint64_t mhz = number_at(in, layout->mhz, 8);

	*header = (struct odb_oprofile_header){
		.big_endian = in.big_endian,
		.size = layout->size,
		.version = layout->version,
		.cpu_type = number_at(in, 8, 4),
		.code = number_at(in, 12, 4),
		.unit_mask = number_at(in, 16, 4),
		.period = number_at(in, 20, 4),
		.is_kernel = number_at(in, 24, 4),
		.callee_is_kernel = number_at(in, layout->callee_is_kernel, 4),
		.is_spu = number_at(in, layout->is_spu, 4),
		.mtime = number_at(in, layout->mtime, layout->has_short_mtime ? 4 : 8),
		.embedded_offset = number_at(in, layout->embedded_offset, 8),
		.anonymous_start = number_at(in, layout->anonymous_start, 8),
		.callee_anonymous_start = number_at(in, layout->anonymous_start + 8, 8),
		.has_short_mtime = layout->has_short_mtime,
		.slots = number_at(in, layout->size, 4),
		.nodes = number_at(in, layout->size + 4, 4) - 1,
	};
	memcpy(&header->mhz, &mhz, sizeof(mhz));
}

struct op_error *odb_oprofile_header_read(int fd, struct odb_oprofile_header *header)
{
	uint8_t bytes[LONGEST_HEADER + DESCRIPTOR] = { 0 };
	struct stat status;

	if (fstat(fd, &status))
		return op_fail_errno(errno, "%s", "");
	OP_TRY(op_read_at(fd, 0, bytes, OP_MIN(sizeof(bytes), (uint64_t)status.st_size)));
	if (memcmp(bytes, MAGIC, strlen(MAGIC)) != 0)
		return op_fail(status.st_size ? "it is no sample file of OProfile's" : "it is empty");
	struct op_cursor in = op_cursor_over(bytes, sizeof(bytes), !bytes[4]);
	uint64_t version = number_at(in, 4, 4);
	size_t at = 0;

	if (status.st_size >= 8 && (version < OLDEST || version > NEWEST))
		return op_error_hint(op_fail("it has version 0x%" PRIx64 " of OProfile's format", version),
		                     "Versions 0x11 to 0x13 are read, which OProfile 0.9.7 to 1.4 wrote.");
	while (at < OP_COUNT(layouts) && !fits(&layouts[at], in, status.st_size))
		at++;
	if (at == OP_COUNT(layouts))
		return op_fail("it is damaged: its length is not that of its table");
	decode(&layouts[at], in, header);
	if (header->slots > ODB_OPROFILE_MAX_SLOTS)
		return op_fail("its table has %" PRIu32 " slots, and the limit is %d", header->slots,
		               ODB_OPROFILE_MAX_SLOTS);
	return header->nodes < header->slots ? NULL : op_fail("it is damaged: it uses more slots than its table has");
}

static struct op_error *read_table(int fd, const struct odb_oprofile_header *header, size_t size,
                                   struct op_buffer *content, struct op_cursor *table)
{
	content->count = 0;
	OP_RESERVE(content, size);
	OP_TRY(op_read_at(fd, header->size + DESCRIPTOR, content->items, size));
	content->count = size;
	*table = op_cursor_over(content->items, size, header->big_endian);
	return NULL;
}

struct op_error *odb_oprofile_nodes_read(int fd, const struct odb_oprofile_header *header, struct op_buffer *content,
                                         struct op_cursor *nodes)
{
	OP_TRY(read_table(fd, header, ((size_t)header->nodes + 1) * NODE, content, nodes));
	op_read_bytes(nodes, NODE);
	return NULL;
}

bool odb_oprofile_next_node(struct op_cursor *nodes, uint64_t *key, uint64_t *count)
{
	*key = op_read_uint(nodes, 8);
	*count = op_read_uint(nodes, 4);
	return op_read_bytes(nodes, 4) != NULL;
}

struct op_error *odb_oprofile_abi_check(struct op_buffer *abi, const struct odb_oprofile_header *header)
{
	uint64_t size = 0, little_endian = UINT64_MAX, value;
	struct op_lines lines;

	OP_TRY(op_lines_init(&lines, abi));
	for (char *line; (line = op_lines_next(&lines));) {
		const char *name = op_next_word(&line), *number = op_next_word(&line);

		if (!name || !number || !op_parse_number(number, 10, &value))
			return op_fail("line %u is not a name and a number", lines.number);
		if (strcmp(name, "sizeof_struct_opd_header") == 0)
			size = value;
		else if (strcmp(name, "little_endian") == 0)
			little_endian = value;
	}
	if (!size || little_endian > 1)
		return op_fail("it lacks sizeof_struct_opd_header or little_endian");
	if (size == header->size && little_endian != header->big_endian)
		return NULL;
	return op_fail("it is another machine's: the sample file is %s-endian, with a header of %u bytes",
	               header->big_endian ? "big" : "little", header->size);
}

static const struct layout *native_layout(unsigned version)
{
	const struct layout *layout = layouts;
	struct aligned {
		uint32_t first;
		uint64_t second;
	};

	while (layout->version != version || layout->is_i386 != (offsetof(struct aligned, second) == 4) ||
	       layout->has_short_mtime != (version == OLDEST && sizeof(long) == 4))
		layout++;
	return layout;
}

bool odb_oprofile_is_native(const struct odb_oprofile_header *header)
{
	const struct layout *native = native_layout(header->version);

	return header->big_endian == OP_HOST_IS_BIG_ENDIAN && header->size == native->size &&
	       header->has_short_mtime == native->has_short_mtime;
}

static void put(uint8_t *bytes, unsigned offset, uint64_t value, size_t size)
{
	if (offset)
		memcpy(bytes + offset, (uint8_t *)&value + (OP_HOST_IS_BIG_ENDIAN ? sizeof(value) - size : 0), size);
}

static void carry(struct op_cursor *in, size_t size, struct op_buffer *out)
{
	uint8_t bytes[1 + sizeof(uint64_t)];

	put(bytes, 1, op_read_uint(in, size), size);
	op_write_bytes(out, bytes + 1, size);
}

struct op_error *odb_oprofile_make_native(int fd, const struct odb_oprofile_header *header, struct op_buffer *out)
{
	const struct layout *layout = native_layout(header->version);
	const uint32_t first[] = { header->version,   header->cpu_type, header->code,
		                   header->unit_mask, header->period,   header->is_kernel };
	uint8_t bytes[LONGEST_HEADER + DESCRIPTOR] = MAGIC;
	OP_BUFFER struct op_buffer content = { 0 };
	struct op_cursor table = { 0 };

	OP_TRY(read_table(fd, header, (size_t)header->slots * (NODE + BUCKET), &content, &table));
	memcpy(bytes + strlen(MAGIC), first, sizeof(first));
	memcpy(bytes + layout->mhz, &header->mhz, sizeof(header->mhz));
	put(bytes, layout->mtime, header->mtime, layout->has_short_mtime ? 4 : 8);
	put(bytes, layout->callee_is_kernel, header->callee_is_kernel, 4);
	put(bytes, layout->is_spu, header->is_spu, 4);
	put(bytes, layout->embedded_offset, header->embedded_offset, 8);
	put(bytes, layout->anonymous_start, header->anonymous_start, 8);
	put(bytes, layout->anonymous_start + 8, header->callee_anonymous_start, 8);
	put(bytes, layout->size, header->slots, 4);
	put(bytes, layout->size + 4, header->nodes + 1, 4);
	op_write_bytes(out, bytes, layout->size + DESCRIPTOR);
	/* A key's bucket depends only on its value, so the chains hold as they are. */
	for (uint32_t slot = 0; slot < header->slots; slot++) {
		carry(&table, 8, out);
		carry(&table, 4, out);
		carry(&table, 4, out);
	}
	while (table.left)
		carry(&table, BUCKET, out);
	return NULL;
}
