/*
 * The bounds-checked cursor through which all binary input is read, and its writing counterpart.
 *
 * A read past the end yields zeroes and sets `bad`, which stays set: parse on, and check once.
 */
#ifndef LIBOP_BYTES_H
#define LIBOP_BYTES_H

#include "libop/memory.h"

struct op_cursor {
	const uint8_t *at;
	size_t left;
	bool big_endian;
	bool bad;
};

/* Owned bytes; all zeroes is empty. */
struct op_buffer {
	uint8_t *items;
	size_t count, room;
};

#define OP_BUFFER OP_AUTO(op_buffer_deinit)
#define OP_HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

static inline struct op_cursor op_cursor_over(const void *bytes, size_t size, bool big_endian)
{
	return (struct op_cursor){ .at = bytes, .left = size, .big_endian = big_endian };
}

/* Steps over `size` bytes and returns them, or NULL. */
static inline const uint8_t *op_read_bytes(struct op_cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = cursor->at;

	if (size > cursor->left || !bytes) {
		cursor->bad |= size > 0;
		cursor->left = 0;
		return NULL;
	}
	cursor->at += size;
	cursor->left -= size;
	return bytes;
}

/* A cursor over the next `size` bytes. */
static inline struct op_cursor op_read_slice(struct op_cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = op_read_bytes(cursor, size);

	return (struct op_cursor){ bytes, bytes ? size : 0, cursor->big_endian, cursor->bad };
}

/* An unsigned integer of 1 to 8 bytes. */
static inline uint64_t op_read_uint(struct op_cursor *cursor, size_t size)
{
	const uint8_t *bytes = op_read_bytes(cursor, size);
	uint64_t value = 0;

	if (!bytes)
		return 0;
	memcpy((uint8_t *)&value + (cursor->big_endian ? sizeof(value) - size : 0), bytes, size);
	return cursor->big_endian == OP_HOST_IS_BIG_ENDIAN ? value : __builtin_bswap64(value);
}

/* Interleaves a difference's negative values with its positive ones, so that small ones make short varints. */
static inline uint64_t op_zigzag(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t op_unzigzag(uint64_t value)
{
	return value >> 1 ^ -(value & 1);
}

/* Unsigned LEB128. */
uint64_t op_read_varint(struct op_cursor *cursor);
/* A NUL-terminated string inside the data, or "". */
const char *op_read_string(struct op_cursor *cursor);

void op_write_bytes(struct op_buffer *buffer, const void *bytes, size_t size);
/* Little-endian. */
void op_write_uint(struct op_buffer *buffer, uint64_t value, size_t size);
void op_write_varint(struct op_buffer *buffer, uint64_t value);
struct op_cursor op_buffer_cursor(const struct op_buffer *buffer);
/* The bytes as a C string; the terminator is not counted. */
char *op_buffer_text(struct op_buffer *buffer);
void op_buffer_deinit(struct op_buffer *buffer);

/* Lower-case hex into `out`, which holds 2 * size + 1 characters. */
char *op_hex(const uint8_t *bytes, size_t size, char *out);

#endif
