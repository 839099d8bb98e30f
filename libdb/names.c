#include "libdb/names.h"

#include "libdb/container.h"

enum { PART_SIZE = 120 << 10, USUAL_SYMBOL = 20 };

static const char *copy_text(struct odb_names *names, const char *text)
{
	return op_arena_copy(&names->texts, text, strlen(text));
}

void odb_names_add_symbol(struct odb_names *names, struct odb_symbol symbol)
{
	symbol.name = copy_text(names, symbol.name);
	*OP_PUSH(&names->symbols) = symbol;
}

void odb_names_add_frame(struct odb_names *names, struct odb_frame frame)
{
	frame.function = copy_text(names, frame.function);
	frame.file = copy_text(names, frame.file);
	*OP_PUSH(&names->frames) = frame;
}

const struct odb_symbol *odb_names_symbol(const struct odb_names *names, uint64_t address)
{
	size_t rank = OP_RANK(&names->symbols, start, address);
	const struct odb_symbol *symbol = rank ? &names->symbols.items[rank - 1] : NULL;

	return symbol && address - symbol->start < symbol->size ? symbol : NULL;
}

size_t odb_names_frames(const struct odb_names *names, uint64_t address, const struct odb_frame **frames)
{
	size_t end = OP_RANK(&names->frames, address, address), first = end;

	while (first && names->frames.items[first - 1].address == address)
		first--;
	*frames = first < end ? &names->frames.items[first] : NULL;
	return end - first;
}

static void write_text(struct op_buffer *out, const char *text)
{
	op_write_bytes(out, text, strlen(text) + 1);
}

struct op_error *odb_names_write(const struct odb_names *names, int fd)
{
	ODB_WRITER struct odb_writer writer = { 0 };
	OP_BUFFER struct op_buffer out = { 0 };
	uint64_t previous = 0;

	OP_TRY(odb_writer_init(&writer, fd, ODB_NAMES_FILE));
	op_write_varint(&out, names->base);
	OP_EACH(symbol, &names->symbols) {
		op_write_varint(&out, symbol->start - previous);
		op_write_varint(&out, symbol->size);
		write_text(&out, symbol->name);
		previous = symbol->start;
		if (out.count < PART_SIZE)
			continue;
		OP_TRY(odb_writer_add_part(&writer, out.items, out.count));
		out.count = 0;
	}
	OP_TRY(odb_writer_add_part(&writer, out.items, out.count));
	odb_writer_end_parts(&writer, ODB_SYMBOLS, 0);

	out.count = previous = 0;
	OP_EACH(frame, &names->frames) {
		op_write_varint(&out, frame->address - previous);
		op_write_varint(&out, frame->line);
		write_text(&out, frame->function);
		write_text(&out, frame->file);
		previous = frame->address;
	}
	OP_TRY(odb_writer_add(&writer, ODB_PLACES, 0, out.items, out.count));
	return odb_writer_finish(&writer);
}

struct op_error *odb_names_read(int fd, struct odb_names *names)
{
	ODB_READER struct odb_reader reader = { 0 };

	OP_TRY(odb_reader_init(&reader, fd, ODB_NAMES_FILE));
	OP_TRY(odb_reader_load(&reader, odb_reader_find(&reader, ODB_SYMBOLS, 0), &names->stored_symbols));
	OP_TRY(odb_reader_load(&reader, odb_reader_find(&reader, ODB_PLACES, 0), &names->stored_places));

	struct op_cursor symbols = op_buffer_cursor(&names->stored_symbols);
	names->base = op_read_varint(&symbols);
	OP_RESERVE(&names->symbols, symbols.left / USUAL_SYMBOL);
	for (struct odb_symbol symbol = { 0 }; symbols.left; *OP_PUSH(&names->symbols) = symbol) {
		symbols.bad |= __builtin_add_overflow(symbol.start, op_read_varint(&symbols), &symbol.start);
		symbol.size = op_read_varint(&symbols);
		symbol.name = op_read_string(&symbols);
	}
	struct op_cursor places = op_buffer_cursor(&names->stored_places);
	for (struct odb_frame frame = { 0 }; places.left; *OP_PUSH(&names->frames) = frame) {
		places.bad |= __builtin_add_overflow(frame.address, op_read_varint(&places), &frame.address);
		frame.line = op_read_varint(&places);
		frame.function = op_read_string(&places);
		frame.file = op_read_string(&places);
	}
	return symbols.bad || places.bad ? op_fail("it is damaged: its names are invalid") : NULL;
}

void odb_names_deinit(struct odb_names *names)
{
	free(names->symbols.items);
	free(names->frames.items);
	op_arena_destroy(names->texts);
	op_buffer_deinit(&names->stored_symbols);
	op_buffer_deinit(&names->stored_places);
	*names = (struct odb_names){ 0 };
}
