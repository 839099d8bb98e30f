#include "libdb/container.h"
#include "libdb/head.h"
#include "libdb/window_file.h"

static void put_span(struct op_buffer *out, unsigned tag, struct odb_span span)
{
	OP_BUFFER struct op_buffer record = { 0 };

	op_write_varint(&record, span.start);
	op_write_varint(&record, span.end);
	odb_put_record(out, tag, &record);
}

static void put_event(struct op_buffer *out, const struct odb_event *event)
{
	OP_BUFFER struct op_buffer record = { 0 };
	OP_BUFFER struct op_buffer inner = { 0 };

	odb_put_text(&record, ODB_TAG_NAME, event->name);
	odb_put_text(&record, ODB_TAG_DESCRIPTION, event->description);
	odb_put_text(&record, ODB_TAG_MASK_DESCRIPTION, event->mask_description);
	odb_put_text(&record, ODB_TAG_UNIT, event->unit);
	odb_put_number(&record, ODB_TAG_UNIT_MASK, event->unit_mask);
	odb_put_number(&record, ODB_TAG_PERIOD, event->period);
	odb_put_number(&record, ODB_TAG_FREQUENCY, event->frequency);
	odb_put_number(&record, ODB_TAG_KERNEL, event->kernel);
	odb_put_number(&record, ODB_TAG_USER, event->user);
	odb_put_number(&record, ODB_TAG_STORED, event->stored);
	OP_EACH(tally, &event->tallies) {
		op_write_varint(&inner, tally->kind);
		op_write_varint(&inner, tally->count);
		op_write_bytes(&inner, tally->cause, strlen(tally->cause) + 1);
		odb_put_record(&record, ODB_TAG_TALLY, &inner);
	}
	odb_put_record(out, ODB_TAG_EVENT, &record);
}

static void put_head(struct op_buffer *out, const struct odb_window *window)
{
	OP_BUFFER struct op_buffer record = { 0 };

	odb_put_bytes(out, ODB_TAG_ID, window->id, sizeof(window->id));
	odb_put_number(out, ODB_TAG_SEQUENCE, window->sequence);
	odb_put_number(out, ODB_TAG_PARTIAL, window->partial);
	put_span(out, ODB_TAG_UTC, window->utc);
	put_span(out, ODB_TAG_BOOT_TIME, window->boot_time);
	odb_put_number(out, ODB_TAG_DURATION, window->duration);
	OP_EACH(fact, &window->facts) {
		op_write_bytes(&record, fact->name, strlen(fact->name) + 1);
		op_write_bytes(&record, fact->value, strlen(fact->value) + 1);
		odb_put_record(out, ODB_TAG_FACT, &record);
	}
	OP_EACH(note, &window->notes)
		odb_put_text(out, ODB_TAG_NOTE, *note);
	for (size_t i = 0; i < op_intern_count(&window->texts); i++)
		odb_put_text(out, ODB_TAG_TEXT, op_intern_key(&window->texts, i));
	OP_EACH(event, &window->events)
		put_event(out, event);
	for (size_t i = 0; i < op_intern_count(&window->contexts); i++) {
		for (unsigned label = 0; label < ODB_STORED_LABELS; label++)
			odb_put_number(&record, label + 1, odb_window_context(window, i)->labels[label]);
		odb_put_record(out, ODB_TAG_CONTEXT, &record);
	}
}

static void put_mappings(struct op_buffer *out, const struct odb_window *window)
{
	OP_BUFFER struct op_buffer record = { 0 };

	for (size_t i = 0; i < op_intern_count(&window->mappings); i++) {
		const struct odb_mapping *mapping = op_intern_key(&window->mappings, i);

		op_write_varint(&record, mapping->app);
		op_write_varint(&record, mapping->image);
		op_write_varint(&record, mapping->pid);
		op_write_varint(&record, mapping->start);
		op_write_varint(&record, mapping->size);
		op_write_varint(&record, mapping->offset);
		odb_put_record(out, ODB_TAG_MAPPING, &record);
	}
}

static void put_late_names(struct op_buffer *out, const struct odb_window *window)
{
	OP_BUFFER struct op_buffer record = { 0 };

	OP_EACH(late, &window->late_names) {
		op_write_varint(&record, late->ticket);
		op_write_varint(&record, late->address);
		op_write_varint(&record, late->start);
		op_write_varint(&record, late->name);
		odb_put_record(out, ODB_TAG_LATE_NAME, &record);
	}
}

/* Leaves the three columns in `section`, and the runs in `runs`. */
static void encode_counts(const struct odb_counts *table, struct op_buffer *section, struct op_buffer *runs)
{
	OP_FREE struct odb_entry *entries = odb_counts_sorted(table);
	OP_BUFFER struct op_buffer counts = { 0 };
	OP_BUFFER struct op_buffer weights = { 0 };

	for (size_t first = 0, at = 0; first < table->used; first = at) {
		uint64_t unit = entries[first].weight / entries[first].count, samples = 0, previous = 0;

		for (; at < table->used && entries[at].context == entries[first].context; at++) {
			uint64_t excess = entries[at].weight - entries[at].count * unit;

			op_write_varint(section, entries[at].offset - previous);
			op_write_varint(&counts, entries[at].count);
			op_write_varint(&weights, op_zigzag(excess));
			previous = entries[at].offset;
			samples = odb_saturating_add(samples, entries[at].count);
		}
		op_write_varint(runs, entries[first].context);
		op_write_varint(runs, at - first);
		op_write_varint(runs, samples);
		op_write_varint(runs, unit);
	}
	op_write_bytes(section, counts.items, counts.count);
	op_write_bytes(section, weights.items, weights.count);
}

static void put_node_counts(struct op_buffer *out, const struct odb_counts *counts)
{
	OP_FREE struct odb_entry *entries = odb_counts_sorted(counts);

	op_write_varint(out, counts->used);
	for (size_t column = 0; column < 4; column++) {
		for (size_t i = 0; i < counts->used; i++) {
			const struct odb_entry *entry = &entries[i];
			uint64_t values[] = { entry->context, op_zigzag(entry->offset - (i ? entry[-1].offset : 0)),
				              entry->count, entry->weight };

			op_write_varint(out, values[column]);
		}
	}
}

static struct op_error *write_stacks(struct odb_writer *writer, const struct odb_stacks *stacks)
{
	OP_BUFFER struct op_buffer out = { 0 };

	op_write_varint(&out, stacks->nodes.count);
	for (size_t column = 0; column < 4; column++) {
		OP_EACH(node, &stacks->nodes) {
			uint64_t values[] = { node->parent ? node - stacks->nodes.items + 1 - node->parent : 0,
				              node->image, node->offset, node->symbol };

			op_write_varint(&out, values[column]);
		}
	}
	put_node_counts(&out, &stacks->counts);
	OP_TRY(odb_writer_add(writer, ODB_STACKS, 0, out.items, out.count));
	if (!stacks->arcs.used)
		return NULL;
	out.count = 0;
	put_node_counts(&out, &stacks->arcs);
	return odb_writer_add(writer, ODB_ARCS, 0, out.items, out.count);
}

struct op_error *odb_window_write(const struct odb_window *window, int fd)
{
	ODB_WRITER struct odb_writer writer = { 0 };
	OP_BUFFER struct op_buffer manifest = { 0 };
	OP_BUFFER struct op_buffer entry = { 0 };
	OP_BUFFER struct op_buffer field = { 0 };
	ODB_HEAD struct odb_head head = { 0 };

	OP_TRY(odb_writer_init(&writer, fd, ODB_WINDOW_FILE));
	put_head(&manifest, window);
	OP_EACH(database, &window->databases) {
		OP_BUFFER struct op_buffer section = { 0 };

		odb_image_encode(&database->image, true, &field);
		odb_put_record(&entry, ODB_TAG_RECORD, &field);
		encode_counts(&database->counts, &section, &field);
		odb_put_record(&entry, ODB_TAG_RUNS, &field);
		odb_put_record(&manifest, ODB_TAG_IMAGE, &entry);
		OP_TRY(odb_writer_add(&writer, ODB_DATABASE, database - window->databases.items, section.items,
		                      section.count));
	}
	if (window->stacks.counts.used || window->stacks.arcs.used || window->timings.count)
		OP_TRY(write_stacks(&writer, &window->stacks));
	odb_timings_encode(&window->timings, &field);
	OP_TRY(field.count ? odb_writer_add(&writer, ODB_TIMINGS, 0, field.items, field.count) : NULL);
	field.count = 0;
	put_mappings(&manifest, window);
	put_late_names(&manifest, window);
	OP_TRY(odb_writer_add(&writer, ODB_MANIFEST, 0, manifest.items, manifest.count));
	odb_head_of(window, &head);
	odb_head_encode(&head, &field);
	OP_TRY(odb_writer_add(&writer, ODB_WINDOW_HEAD, 0, field.items, field.count));
	return odb_writer_finish(&writer);
}
