/*
 * pprof's gzipped protocol buffer. Each function is one location; a sample has two values for each event,
 * its count and its weight, and the application as a label.
 */
#include "libpp/format/graph.h"

#include <zlib.h>

enum profile_field {
	SAMPLE_TYPE = 1,
	SAMPLE,
	MAPPING,
	LOCATION,
	FUNCTION,
	STRING,
	TIME = 9,
	DURATION,
	PERIOD_TYPE,
	PERIOD,
	COMMENT,
	DEFAULT_TYPE
};
enum { LENGTH_DELIMITED = 2, GZIP_WINDOW = 15 + 16 };

struct encoder {
	const struct pp_calls *calls;
	struct op_buffer out, message, inner;
	struct op_intern strings;
};

static void put_number(struct op_buffer *out, unsigned field, uint64_t value)
{
	op_write_varint(out, (uint64_t)field << 3);
	op_write_varint(out, value);
}

static void put_bytes(struct op_buffer *out, unsigned field, const void *bytes, size_t size)
{
	op_write_varint(out, (uint64_t)field << 3 | LENGTH_DELIMITED);
	op_write_varint(out, size);
	op_write_bytes(out, bytes, size);
}

static void put_message(struct op_buffer *out, unsigned field, struct op_buffer *message)
{
	put_bytes(out, field, message->items, message->count);
	message->count = 0;
}

static void put_string(struct encoder *encoder, struct op_buffer *out, unsigned field, const char *text)
{
	OP_FREE char *escaped = op_escape(text, false);

	put_number(out, field, op_intern_text(&encoder->strings, escaped));
}

static void put_type(struct encoder *encoder, unsigned field, const char *name, const char *unit)
{
	put_string(encoder, &encoder->message, 1, name);
	put_string(encoder, &encoder->message, 2, unit);
	put_message(&encoder->out, field, &encoder->message);
}

static void put_head(struct encoder *encoder)
{
	const struct pp_profile *profile = encoder->calls->profile;
	OP_STRINGS struct op_strings header = { 0 };

	OP_EACH(event, &profile->columns.events) {
		const struct odb_event *first = event->first;
		OP_FREE char *name = op_format("%s%s", first->name, pp_event_mode(event));
		OP_FREE char *samples = profile->columns.count > 1 ? op_format("%s:samples", name) : xstrdup("samples");

		put_type(encoder, SAMPLE_TYPE, samples, "count");
		put_type(encoder, SAMPLE_TYPE, name, first->unit ? first->unit : "count");
		if (event != profile->columns.events.items)
			continue;
		put_type(encoder, PERIOD_TYPE, name, first->unit ? first->unit : "count");
		put_number(&encoder->out, PERIOD, pp_event_count(event));
		put_string(encoder, &encoder->out, DEFAULT_TYPE, name);
	}
	put_number(&encoder->out, TIME, profile->window->utc.start);
	put_number(&encoder->out, DURATION, profile->window->duration);
	pp_header_lines(profile, &header);
	OP_EACH(line, &header)
		put_string(encoder, &encoder->out, COMMENT, *line);
}

static void put_mappings(struct encoder *encoder)
{
	enum { ID = 1, FILE_NAME = 5, BUILD_ID, HAS_FUNCTIONS, HAS_FILE_NAMES, HAS_LINES, HAS_INLINES };
	const struct odb_window *window = encoder->calls->profile->window;

	for (size_t i = 0; i < window->databases.count; i++) {
		const struct odb_image *image = &window->databases.items[i].image;

		put_number(&encoder->message, ID, i + 1);
		put_string(encoder, &encoder->message, FILE_NAME, image->path);
		if (image->identity.kind == OP_IDENTITY_BUILD_ID)
			put_string(encoder, &encoder->message, BUILD_ID, op_identity_hex(&image->identity).text);
		/* So that pprof does not look for names of its own, in files that may be of another build. */
		for (unsigned field = HAS_FUNCTIONS; field <= HAS_INLINES; field++)
			put_number(&encoder->message, field, 1);
		put_message(&encoder->out, MAPPING, &encoder->message);
	}
}

static void put_function(struct encoder *encoder, const struct pp_function *function, uint64_t id)
{
	struct pp_profile *profile = encoder->calls->profile;
	const struct pp_frames *frames =
		function->size ? pp_binary_frames(function->binary, function->address, true) : NULL;
	const struct odb_frame *place = frames && frames->count ? &frames->items[frames->count - 1] : NULL;

	put_number(&encoder->message, 1, id);
	put_string(encoder, &encoder->message, 2, function->label);
	if (place) {
		put_string(encoder, &encoder->message, 4, place->file);
		put_number(&encoder->message, 5, place->line);
	}
	put_message(&encoder->out, FUNCTION, &encoder->message);

	put_number(&encoder->message, 1, id);
	if (function->kind != PP_TRUNCATED)
		put_number(&encoder->message, 2, function->binary - profile->binaries + 1);
	put_number(&encoder->inner, 1, id);
	put_message(&encoder->message, 4, &encoder->inner);
	put_message(&encoder->out, LOCATION, &encoder->message);
}

static bool put_sample(void *self, uint32_t node)
{
	struct encoder *encoder = self;
	const struct pp_calls *calls = encoder->calls;
	const struct pp_cell *cells = pp_node_self(calls, node);
	uint64_t samples = 0;

	for (size_t i = 0; i < calls->columns; i++)
		samples |= cells[i].samples;
	if (!samples)
		return true;
	for (; calls->nodes.items[node - 1].parent; node = calls->nodes.items[node - 1].parent)
		op_write_varint(&encoder->inner, calls->nodes.items[node - 1].function + 1);
	put_message(&encoder->message, 1, &encoder->inner);
	for (size_t i = 0; i < calls->columns; i++) {
		op_write_varint(&encoder->inner, cells[i].samples);
		op_write_varint(&encoder->inner, cells[i].weight);
	}
	put_message(&encoder->message, 2, &encoder->inner);
	put_string(encoder, &encoder->inner, 1, "app");
	put_string(encoder, &encoder->inner, 2, pp_node_function(calls, node)->app);
	put_message(&encoder->message, 3, &encoder->inner);
	put_message(&encoder->out, SAMPLE, &encoder->message);
	return true;
}

static void write_gzip(FILE *out, const struct op_buffer *content)
{
	z_stream stream = { .next_in = content->items, .avail_in = content->count };
	uint8_t chunk[1 << 16];

	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY) != Z_OK)
		xmalloc_failed(0);
	for (int result = Z_OK; result == Z_OK; fwrite(chunk, 1, sizeof(chunk) - stream.avail_out, out)) {
		stream.next_out = chunk;
		stream.avail_out = sizeof(chunk);
		result = deflate(&stream, Z_FINISH);
	}
	deflateEnd(&stream);
}

void pp_format_pprof(FILE *out, struct pp_calls *calls, const struct pp_graph_options *options)
{
	struct encoder encoder = { .calls = calls };

	op_intern_text(&encoder.strings, "");
	put_head(&encoder);
	put_mappings(&encoder);
	OP_EACH(function, &calls->functions)
		if (function->kind != PP_APPLICATION)
			put_function(&encoder, function, function - calls->functions.items + 1);
	pp_calls_walk(calls, &(struct pp_walker){ put_sample, NULL, &encoder });
	for (size_t i = 0; i < op_intern_count(&encoder.strings); i++)
		put_bytes(&encoder.out, STRING, op_intern_key(&encoder.strings, i),
		          strlen(op_intern_key(&encoder.strings, i)));
	write_gzip(out, &encoder.out);
	op_buffer_deinit(&encoder.out);
	op_buffer_deinit(&encoder.message);
	op_buffer_deinit(&encoder.inner);
	op_intern_deinit(&encoder.strings);
}
