#include "libop/bytes.h"

uint64_t op_read_varint(struct op_cursor *cursor)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint64_t byte = op_read_uint(cursor, 1);

		value |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	cursor->bad = true;
	return 0;
}

const char *op_read_string(struct op_cursor *cursor)
{
	size_t length = cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0;
	const uint8_t *text = op_read_bytes(cursor, length + 1);

	return text ? (const char *)text : "";
}

void op_write_bytes(struct op_buffer *buffer, const void *bytes, size_t size)
{
	if (!size)
		return;
	OP_RESERVE(buffer, size);
	memcpy(buffer->items + buffer->count, bytes, size);
	buffer->count += size;
}

void op_write_uint(struct op_buffer *buffer, uint64_t value, size_t size)
{
	for (; size; size--, value >>= 8)
		*OP_PUSH(buffer) = value & 0xff;
}

void op_write_varint(struct op_buffer *buffer, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*OP_PUSH(buffer) = (value & 0x7f) | 0x80;
	*OP_PUSH(buffer) = value;
}

struct op_cursor op_buffer_cursor(const struct op_buffer *buffer)
{
	return op_cursor_over(buffer->items, buffer->count, false);
}

char *op_buffer_text(struct op_buffer *buffer)
{
	OP_RESERVE(buffer, 1);
	buffer->items[buffer->count] = 0;
	return (char *)buffer->items;
}

void op_buffer_deinit(struct op_buffer *buffer)
{
	free(buffer->items);
	*buffer = (struct op_buffer){ 0 };
}

char *op_hex(const uint8_t *bytes, size_t size, char *out)
{
	for (size_t i = 0; i < 2 * size; i++)
		out[i] = "0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
	out[2 * size] = 0;
	return out;
}
