/* The one merge, for the daemon's batches, reports and archives. */
#include "libdb/window.h"

/* The index tables map `from` to `into`, plus one; 0 is not carried over yet. */
struct merge {
	struct odb_window *into;
	const struct odb_window *from;
	enum odb_merge how;
	uint32_t *events, *contexts, *texts, *images;
};

static void combine(const struct merge *merge, uint64_t *total, uint64_t value)
{
	*total = merge->how == ODB_SUM ? odb_saturating_add(*total, value) : OP_MAX(*total, value);
}

static void widen(struct odb_span *span, struct odb_span other)
{
	span->start = OP_MIN(span->start, other.start);
	span->end = OP_MAX(span->end, other.end);
}

static void merge_manifest(struct merge *merge)
{
	struct odb_window *into = merge->into;
	const struct odb_window *from = merge->from;

	if (!into->events.count) {
		memcpy(into->id, from->id, sizeof(into->id));
		into->sequence = from->sequence;
		into->partial = from->partial;
		into->utc = from->utc;
		into->boot_time = from->boot_time;
	}
	widen(&into->utc, from->utc);
	widen(&into->boot_time, from->boot_time);
	combine(merge, &into->duration, from->duration);
	OP_EACH(fact, &from->facts)
		op_facts_set(&into->facts, fact->name, fact->value);
	OP_EACH(note, &from->notes)
		op_note(&into->notes, "%s", *note);
	OP_EACH(event, &from->events) {
		uint32_t index = odb_window_add_event(into, event);
		struct odb_event *sum = &into->events.items[index];

		merge->events[event - from->events.items] = index + 1;
		combine(merge, &sum->stored, event->stored);
		OP_EACH(tally, &event->tallies)
			combine(merge, odb_event_tally(sum, tally->kind, tally->cause), tally->count);
	}
}

static uint32_t carry_context(struct merge *merge, uint32_t index)
{
	if (merge->contexts[index])
		return merge->contexts[index] - 1;
	struct odb_context context = *odb_window_context(merge->from, index);

	for (enum odb_label label = 0; label < ODB_LABELS; label++) {
		if (!odb_label_is_text(label) || !odb_context_has(&context, label))
			continue;
		uint64_t text = odb_context_get(&context, label);

		if (!merge->texts[text])
			merge->texts[text] =
				op_intern_text(&merge->into->texts, op_intern_key(&merge->from->texts, text)) + 1;
		context.labels[label] = merge->texts[text];
	}
	context.labels[ODB_EVENT] = merge->events[odb_context_get(&context, ODB_EVENT)];
	merge->contexts[index] = odb_window_add_context(merge->into, &context) + 1;
	return merge->contexts[index] - 1;
}

static void merge_database(struct merge *merge, const struct odb_database *database)
{
	uint32_t index = odb_window_add_image(merge->into, &database->image);
	struct odb_counts *counts = &merge->into->databases.items[index].counts;

	merge->images[database - merge->from->databases.items] = index + 1;
	combine(merge, &merge->into->databases.items[index].stored_bytes, database->stored_bytes);
	/* Entries come in hash order, which would pile up in a smaller table that grows as they arrive. */
	while (counts->count < database->counts.count)
		odb_counts_grow(counts);
	OP_EACH(entry, &database->counts) {
		if (!entry->count)
			continue;
		struct odb_entry *sum = odb_counts_entry(counts, entry->offset, carry_context(merge, entry->context));

		combine(merge, &sum->count, entry->count);
		combine(merge, &sum->weight, entry->weight);
	}
}

void odb_window_merge_head(struct odb_window *into, const struct odb_window *from)
{
	OP_FREE uint32_t *events = xcalloc(from->events.count, sizeof(*events));

	merge_manifest(&(struct merge){ into, from, ODB_SUM, events });
}

void odb_window_merge(struct odb_window *into, const struct odb_window *from, enum odb_merge how)
{
	OP_FREE uint32_t *events = xcalloc(from->events.count, sizeof(*events));
	OP_FREE uint32_t *contexts = xcalloc(op_intern_count(&from->contexts), sizeof(*contexts));
	OP_FREE uint32_t *texts = xcalloc(op_intern_count(&from->texts), sizeof(*texts));
	OP_FREE uint32_t *images = xcalloc(from->databases.count, sizeof(*images));
	struct merge merge = { into, from, how, events, contexts, texts, images };

	merge_manifest(&merge);
	OP_EACH(database, &from->databases)
		if (database->counts.used)
			merge_database(&merge, database);
	for (size_t i = 0; i < op_intern_count(&from->mappings); i++) {
		struct odb_mapping mapping = *(const struct odb_mapping *)op_intern_key(&from->mappings, i);

		if (!texts[mapping.app] || !images[mapping.image])
			continue;
		mapping.app = texts[mapping.app] - 1;
		mapping.image = images[mapping.image] - 1;
		odb_window_add_mapping(into, mapping);
	}
}
