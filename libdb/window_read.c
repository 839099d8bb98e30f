#include "libdb/container.h"
#include "libdb/window_file.h"

enum { MAX_EVENTS = 1024, MAX_LISTED = 1024 /* facts, notes, or one event's tallies */ };

struct run {
	uint64_t entries, samples, unit;
	uint32_t context;
	bool wanted;
};

struct runs {
	struct run *items;
	size_t count, room;
};

struct decoder {
	struct odb_window *window;
	/* A newer writer's contexts may differ only in labels that we skip, so they are renumbered. */
	OP_VEC(uint32_t) contexts;
	OP_VEC(struct op_cursor) runs; /* per image */
	uint64_t samples[MAX_EVENTS];
};

static void decoder_deinit(struct decoder *decoder)
{
	free(decoder->contexts.items);
	free(decoder->runs.items);
}

static void decode_tally(struct op_cursor *in, struct odb_event *event)
{
	uint64_t kind = op_read_varint(in), count = op_read_varint(in);

	*odb_event_tally(event, OP_MIN(kind, ODB_INCIDENT), op_read_string(in)) = count;
	in->bad |= event->tallies.count > MAX_LISTED;
}

static void decode_event(struct op_cursor *in, struct odb_window *window)
{
	struct odb_event *event = OP_PUSH(&window->events);
	char **texts[] = { [ODB_TAG_NAME] = &event->name,
		           [ODB_TAG_DESCRIPTION] = &event->description,
		           [ODB_TAG_MASK_DESCRIPTION] = &event->mask_description,
		           [ODB_TAG_UNIT] = &event->unit };
	uint64_t *numbers[] = { [ODB_TAG_UNIT_MASK] = &event->unit_mask,
		                [ODB_TAG_PERIOD] = &event->period,
		                [ODB_TAG_FREQUENCY] = &event->frequency,
		                [ODB_TAG_STORED] = &event->stored };

	for (struct odb_field field = { 0 }; odb_next_field(in, &field);) {
		if (field.tag < OP_COUNT(texts) && texts[field.tag])
			odb_field_text(&field, texts[field.tag]);
		else if (field.tag < OP_COUNT(numbers) && numbers[field.tag])
			*numbers[field.tag] = field.number;
		else if (field.tag == ODB_TAG_KERNEL)
			event->kernel = field.number;
		else if (field.tag == ODB_TAG_USER)
			event->user = field.number;
		else if (field.tag == ODB_TAG_TALLY)
			decode_tally(&field.bytes, event);
	}
	in->bad |= !event->name || window->events.count > MAX_EVENTS;
}

static void decode_context(struct op_cursor *in, struct decoder *decoder)
{
	struct odb_window *window = decoder->window;
	struct odb_context context = { 0 };

	for (struct odb_field field = { 0 }; odb_next_field(in, &field);) {
		if (field.tag - 1 >= ODB_STORED_LABELS)
			continue;
		context.labels[field.tag - 1] = field.number;
		in->bad |= odb_label_is_text(field.tag - 1) && field.number > op_intern_count(&window->texts);
	}
	in->bad |= odb_context_get(&context, ODB_EVENT) >= window->events.count;
	*OP_PUSH(&decoder->contexts) = odb_window_add_context(window, &context);
}

static void decode_image(struct op_cursor *in, struct decoder *decoder)
{
	ODB_IMAGE struct odb_image image = { 0 };
	struct op_cursor *runs = OP_PUSH(&decoder->runs);

	for (struct odb_field field = { 0 }; odb_next_field(in, &field);) {
		if (field.tag == ODB_TAG_RECORD)
			odb_image_decode(&field.bytes, &image);
		else if (field.tag == ODB_TAG_RUNS)
			*runs = field.bytes;
	}
	in->bad |= !image.path;
	if (in->bad)
		return;
	/* Keyed by position: as with contexts, two images may look alike to this reader. */
	op_intern(&decoder->window->image_keys, &decoder->runs.count, sizeof(decoder->runs.count));
	odb_image_copy(&OP_PUSH(&decoder->window->databases)->image, &image);
}

static void decode_mapping(struct op_cursor *in, struct odb_window *window)
{
	struct odb_mapping mapping;

	mapping.app = op_read_varint(in);
	mapping.image = op_read_varint(in);
	mapping.pid = op_read_varint(in);
	mapping.start = op_read_varint(in);
	mapping.size = op_read_varint(in);
	mapping.offset = op_read_varint(in);
	in->bad |= mapping.app >= op_intern_count(&window->texts) || mapping.image >= window->databases.count;
	odb_window_add_mapping(window, mapping);
}

static void decode_late_name(struct op_cursor *in, struct odb_window *window)
{
	struct odb_late_name late;

	late.ticket = op_read_varint(in);
	late.address = op_read_varint(in);
	late.start = op_read_varint(in);
	late.name = op_read_varint(in);
	in->bad |= late.name >= op_intern_count(&window->texts);
	odb_window_add_late_name(window, late);
}

static void decode_span(struct op_cursor *in, struct odb_span *span)
{
	span->start = op_read_varint(in);
	span->end = op_read_varint(in);
}

static void decode_field(struct odb_field *field, struct decoder *decoder)
{
	struct odb_window *window = decoder->window;
	struct op_cursor *in = &field->bytes;
	OP_FREE char *text = NULL;
	const char *name;
	size_t known;

	switch (field->tag) {
	case ODB_TAG_ID:
		for (size_t i = 0; i < ODB_ID_SIZE; i++)
			window->id[i] = op_read_uint(in, 1);
		break;
	case ODB_TAG_SEQUENCE:
		window->sequence = field->number;
		break;
	case ODB_TAG_PARTIAL:
		window->partial = field->number;
		break;
	case ODB_TAG_UTC:
		decode_span(in, &window->utc);
		break;
	case ODB_TAG_BOOT_TIME:
		decode_span(in, &window->boot_time);
		break;
	case ODB_TAG_DURATION:
		window->duration = field->number;
		break;
	case ODB_TAG_FACT:
		name = op_read_string(in);
		op_facts_set(&window->facts, name, op_read_string(in));
		in->bad |= window->facts.count > MAX_LISTED;
		break;
	case ODB_TAG_NOTE:
		odb_field_text(field, OP_PUSH(&window->notes));
		in->bad |= window->notes.count > MAX_LISTED;
		break;
	case ODB_TAG_TEXT:
		odb_field_text(field, &text);
		known = op_intern_count(&window->texts);
		in->bad |= op_intern_text(&window->texts, text) != known;
		break;
	case ODB_TAG_EVENT:
		decode_event(in, window);
		break;
	case ODB_TAG_CONTEXT:
		decode_context(in, decoder);
		break;
	case ODB_TAG_IMAGE:
		decode_image(in, decoder);
		break;
	case ODB_TAG_LATE_NAME:
		decode_late_name(in, window);
		break;
	case ODB_TAG_MAPPING:
		decode_mapping(in, window);
	}
}

static bool decode_runs(struct decoder *decoder, size_t image, const struct odb_filter *filter, struct runs *runs)
{
	struct odb_window *window = decoder->window;
	struct odb_database *database = &window->databases.items[image];
	struct op_cursor in = decoder->runs.items[image];

	while (in.left) {
		struct run *run = OP_PUSH(runs);
		uint64_t stored_context = op_read_varint(&in);

		run->entries = op_read_varint(&in);
		run->samples = op_read_varint(&in);
		run->unit = op_read_varint(&in);
		if (in.bad || stored_context >= decoder->contexts.count || run->entries > ODB_MAX_SECTION)
			return false;
		run->context = decoder->contexts.items[stored_context];

		const struct odb_context *context = odb_window_context(window, run->context);
		uint64_t *total = &decoder->samples[odb_context_get(context, ODB_EVENT)];

		*total = odb_saturating_add(*total, run->samples);
		database->stored_entries += run->entries;
		run->wanted = !filter || filter->wants(filter->self, window, &database->image, context);
	}
	return true;
}

static struct op_cursor skip_column(struct op_cursor column, uint64_t entries)
{
	for (; entries && !column.bad; entries--)
		op_read_varint(&column);
	return column;
}

static bool decode_counts(struct op_cursor offsets, const struct runs *runs, struct odb_database *database)
{
	struct op_cursor counts = skip_column(offsets, database->stored_entries);
	struct op_cursor weights = skip_column(counts, database->stored_entries);

	OP_EACH(run, runs) {
		uint64_t offset = 0, samples = 0;

		if (run->wanted)
			odb_counts_reserve(&database->counts,
			                   database->counts.used + OP_MIN(run->entries, weights.left));
		for (uint64_t i = 0; i < run->entries; i++) {
			uint64_t count = op_read_varint(&counts), zigzag = op_read_varint(&weights);

			if (!count || weights.bad)
				return false;
			offset += op_read_varint(&offsets);
			samples = odb_saturating_add(samples, count);
			if (run->wanted)
				odb_counts_add(&database->counts, offset, run->context, count,
				               count * run->unit + op_unzigzag(zigzag));
		}
		if (samples != run->samples)
			return false;
	}
	return !weights.left;
}

static void runs_deinit(struct runs *runs)
{
	free(runs->items);
}

static struct op_error *read_database(const struct odb_reader *reader, struct decoder *decoder, size_t image,
                                      const struct odb_filter *filter)
{
	struct odb_database *database = &decoder->window->databases.items[image];
	const struct odb_section *section = odb_reader_find(reader, ODB_DATABASE, image);
	OP_AUTO(runs_deinit) struct runs runs = { 0 };
	OP_BUFFER struct op_buffer content = { 0 };
	bool wanted = false;

	if (!decode_runs(decoder, image, filter, &runs))
		return op_fail("it is damaged: the manifest's entry for %s is invalid", database->image.path);
	OP_EACH(run, &runs) {
		wanted |= run->wanted;
		decoder->window->partial |= !run->wanted;
	}
	database->stored_bytes = section ? section->stored : 0;
	if (!wanted)
		return NULL;
	OP_TRY(odb_reader_load(reader, section, &content));
	if (!decode_counts(op_buffer_cursor(&content), &runs, database))
		return op_fail("it is damaged: the database of %s disagrees with the manifest", database->image.path);
	return NULL;
}

/* Splits off a count and four columns of that many numbers. */
static uint64_t read_columns(struct op_cursor *in, struct op_cursor *columns)
{
	uint64_t count = op_read_varint(in);

	for (size_t i = 0; i < 4; i++) {
		columns[i] = *in;
		*in = skip_column(*in, count);
	}
	return in->bad ? 0 : count;
}

static bool decode_stacks(struct op_cursor in, const struct decoder *decoder)
{
	struct odb_window *window = decoder->window;
	struct op_cursor columns[4];
	uint64_t nodes = read_columns(&in, columns), node = 0;

	for (uint64_t i = 0; i < nodes; i++) {
		uint64_t back = op_read_varint(&columns[0]), image = op_read_varint(&columns[1]);
		uint64_t offset = op_read_varint(&columns[2]), symbol = op_read_varint(&columns[3]);

		if (back > i || image >= window->databases.count || symbol > op_intern_count(&window->texts))
			return false;
		*OP_PUSH(&window->stacks.nodes) = (struct odb_node){ offset, back ? i + 1 - back : 0, image, symbol };
	}
	for (uint64_t left = read_columns(&in, columns); left; left--) {
		uint64_t stored_context = op_read_varint(&columns[0]), count = op_read_varint(&columns[2]),
			 weight = op_read_varint(&columns[3]);

		node += op_unzigzag(op_read_varint(&columns[1]));
		if (node >= nodes || stored_context >= decoder->contexts.count)
			return false;
		uint32_t context = decoder->contexts.items[stored_context];
		const struct odb_node *leaf = &window->stacks.nodes.items[node];

		/* The sample is in its database exactly if the filter wants it. */
		if (odb_counts_find(&window->databases.items[leaf->image].counts, leaf->offset, context))
			odb_counts_add(&window->stacks.counts, node, context, count, weight);
	}
	return !in.bad && !in.left;
}

static struct op_error *read_stacks(const struct odb_reader *reader, const struct decoder *decoder,
                                    const struct odb_filter *filter)
{
	const struct odb_section *section = odb_reader_find(reader, ODB_STACKS, 0);
	OP_BUFFER struct op_buffer content = { 0 };

	if (!section || (filter && !filter->stacks))
		return NULL;
	OP_TRY(odb_reader_load(reader, section, &content));
	return decode_stacks(op_buffer_cursor(&content), decoder) ? NULL
	                                                          : op_fail("it is damaged: its stacks are invalid");
}

static struct op_error *read_arcs(const struct odb_reader *reader, const struct decoder *decoder,
                                  const struct odb_filter *filter)
{
	const struct odb_section *section = odb_reader_find(reader, ODB_ARCS, 0);
	struct odb_window *window = decoder->window;
	OP_BUFFER struct op_buffer content = { 0 };
	struct op_cursor columns[4];

	if (!section || (filter && !filter->stacks))
		return NULL;
	OP_TRY(odb_reader_load(reader, section, &content));
	struct op_cursor in = op_buffer_cursor(&content);

	for (uint64_t left = read_columns(&in, columns), node = 0; left; left--) {
		uint64_t stored_context = op_read_varint(&columns[0]), count = op_read_varint(&columns[2]),
			 weight = op_read_varint(&columns[3]);

		node += op_unzigzag(op_read_varint(&columns[1]));
		if (node >= window->stacks.nodes.count || !window->stacks.nodes.items[node].parent ||
		    stored_context >= decoder->contexts.count)
			return op_fail("it is damaged: its arcs are invalid");
		uint32_t context = decoder->contexts.items[stored_context];
		const struct odb_image *callee = &window->databases.items[window->stacks.nodes.items[node].image].image;

		if (filter && !filter->wants(filter->self, window, callee, odb_window_context(window, context)))
			window->partial = true;
		else
			odb_counts_add(&window->stacks.arcs, node, context, count, weight);
	}
	return in.bad || in.left ? op_fail("it is damaged: its arcs are invalid") : NULL;
}

static struct op_error *read_timings(const struct odb_reader *reader, const struct decoder *decoder,
                                     const struct odb_filter *filter)
{
	const struct odb_section *section = odb_reader_find(reader, ODB_TIMINGS, 0);
	struct odb_window *window = decoder->window;
	OP_BUFFER struct op_buffer content = { 0 };

	if (!section || (filter && !filter->stacks))
		return NULL;
	OP_TRY(odb_reader_load(reader, section, &content));
	for (struct op_cursor in = op_buffer_cursor(&content); in.left;) {
		OP_AUTO(odb_timing_deinit) struct odb_timing timing = { 0 };
		struct odb_timing_key *key = &timing.key;

		if (!odb_timing_decode(&in, &timing) || key->context >= decoder->contexts.count ||
		    key->node >= window->stacks.nodes.count || key->site >= window->stacks.nodes.count)
			return op_fail("it is damaged: its timings are invalid");
		key->context = decoder->contexts.items[key->context];
		const struct odb_image *image =
			&window->databases.items[window->stacks.nodes.items[key->site].image].image;

		if (filter && !filter->wants(filter->self, window, image, odb_window_context(window, key->context)))
			window->partial = true;
		else if (key->kind < ODB_TIMED_KINDS)
			odb_timing_add(odb_timings_entry(&window->timings, key), &timing);
	}
	return NULL;
}

static bool lists_too_many(const struct odb_window *window)
{
	OP_EACH(event, &window->events)
		if (event->tallies.count > MAX_LISTED)
			return true;
	return window->events.count > MAX_EVENTS || window->facts.count > MAX_LISTED ||
	       window->notes.count > MAX_LISTED;
}

struct op_error *odb_window_read(int fd, const struct odb_filter *filter, struct odb_window *window)
{
	ODB_READER struct odb_reader reader = { 0 };
	OP_BUFFER struct op_buffer manifest = { 0 };
	OP_AUTO(decoder_deinit) struct decoder decoder = { .window = window };

	OP_TRY(odb_reader_init(&reader, fd, ODB_WINDOW_FILE));
	OP_TRY(odb_reader_load(&reader, odb_reader_find(&reader, ODB_MANIFEST, 0), &manifest));

	struct op_cursor in = op_buffer_cursor(&manifest);
	for (struct odb_field field = { 0 }; odb_next_field(&in, &field);)
		decode_field(&field, &decoder);
	if (in.bad && lists_too_many(window))
		return op_fail(
			"it is damaged: its manifest lists more than %d events, facts, warnings or causes of loss",
			MAX_LISTED);
	if (in.bad)
		return op_fail("it is damaged: its manifest is invalid");

	bool whole = !window->partial;
	for (size_t image = 0; image < decoder.runs.count; image++)
		OP_TRY(read_database(&reader, &decoder, image, filter));
	OP_EACH(event, &window->events) {
		uint64_t samples = decoder.samples[event - window->events.items];

		if (samples > event->stored || (whole && samples < event->stored))
			return op_fail("it is damaged: the samples of %s do not add up", event->name);
	}
	OP_TRY(read_stacks(&reader, &decoder, filter));
	OP_TRY(read_arcs(&reader, &decoder, filter));
	return read_timings(&reader, &decoder, filter);
}
