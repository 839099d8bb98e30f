/* The one merge, for the daemon's batches, reports and archives. */
#include "libdb/window.h"

/* The index tables map `from` to `into`, plus one; 0 is not carried over yet. */
struct merge {
	struct odb_window *into;
	const struct odb_window *from;
	enum odb_merge how;
	uint32_t *events, *contexts, *texts, *images;
	uint64_t host, time; /* as contexts hold them */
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
		into->grain = from->grain;
		op_write_bytes(&into->replaces, from->replaces.items, from->replaces.count);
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

/* Takes and returns a text's index plus one, or 0. */
static uint32_t carry_text(struct merge *merge, uint64_t text)
{
	if (text && !merge->texts[text - 1])
		merge->texts[text - 1] =
			op_intern_text(&merge->into->texts, op_intern_key(&merge->from->texts, text - 1)) + 1;
	return text ? merge->texts[text - 1] : 0;
}

static uint32_t carry_context(struct merge *merge, uint32_t index)
{
	if (merge->contexts[index])
		return merge->contexts[index] - 1;
	struct odb_context context = *odb_window_context(merge->from, index);

	for (enum odb_label label = 0; label < ODB_LABELS; label++)
		if (odb_label_is_text(label))
			context.labels[label] = carry_text(merge, context.labels[label]);
	context.labels[ODB_EVENT] = merge->events[odb_context_get(&context, ODB_EVENT)];
	context.labels[ODB_HOST] = merge->host ? merge->host : context.labels[ODB_HOST];
	context.labels[ODB_TIME] = merge->time ? merge->time : context.labels[ODB_TIME];
	merge->contexts[index] = odb_window_add_context(merge->into, &context) + 1;
	return merge->contexts[index] - 1;
}

static uint32_t carry_image(struct merge *merge, size_t index)
{
	if (!merge->images[index])
		merge->images[index] =
			odb_window_add_image(merge->into, &merge->from->databases.items[index].image) + 1;
	return merge->images[index] - 1;
}

/* `nodes` maps the offsets of a table of stacks, plus one; NULL leaves offsets as they are. */
static void merge_counts(struct merge *merge, struct odb_counts *into, const struct odb_counts *from,
                         const uint32_t *nodes)
{
	/* Entries come in hash order, which would pile up in a smaller table that grows as they arrive. */
	odb_counts_reserve(into, from->count / 2);
	OP_EACH(entry, from) {
		if (!entry->count)
			continue;
		struct odb_entry *sum = odb_counts_entry(into, nodes ? nodes[entry->offset] - 1 : entry->offset,
		                                         carry_context(merge, entry->context));

		combine(merge, &sum->count, entry->count);
		combine(merge, &sum->weight, entry->weight);
	}
}

static void merge_database(struct merge *merge, const struct odb_database *database)
{
	uint32_t index = carry_image(merge, database - merge->from->databases.items);
	struct odb_database *sum = &merge->into->databases.items[index];

	combine(merge, &sum->stored_bytes, database->stored_bytes);
	merge_counts(merge, &sum->counts, &database->counts, NULL);
}

static void mark_path(const struct odb_stacks *stacks, uint32_t *nodes, uint64_t innermost)
{
	for (uint32_t node = innermost + 1; node && !nodes[node - 1]; node = stacks->nodes.items[node - 1].parent)
		nodes[node - 1] = true;
}

static void merge_timings(struct merge *merge, const uint32_t *nodes)
{
	OP_EACH(timing, &merge->from->timings) {
		struct odb_timing_key key = timing->key;

		key.context = carry_context(merge, key.context);
		key.node = nodes[key.node] - 1;
		key.site = nodes[key.site] - 1;
		struct odb_timing *sum = odb_timings_entry(&merge->into->timings, &key);

		/* Of two parts of one window, the later has all that the earlier has. */
		if (merge->how == ODB_UNION && odb_timing_events(sum) >= odb_timing_events(timing))
			continue;
		if (merge->how == ODB_UNION)
			odb_timing_deinit(sum);
		odb_timing_add(sum, timing);
	}
}

static void merge_stacks(struct merge *merge)
{
	const struct odb_stacks *from = &merge->from->stacks;
	OP_FREE uint32_t *nodes = xcalloc(from->nodes.count, sizeof(*nodes));

	OP_EACH(entry, &from->counts)
		if (entry->count)
			mark_path(from, nodes, entry->offset);
	OP_EACH(entry, &from->arcs)
		if (entry->count)
			mark_path(from, nodes, entry->offset);
	OP_EACH(timing, &merge->from->timings) {
		mark_path(from, nodes, timing->key.node);
		mark_path(from, nodes, timing->key.site);
	}
	for (size_t i = 0; i < from->nodes.count; i++) {
		struct odb_node node = from->nodes.items[i];

		if (!nodes[i])
			continue;
		node.parent = node.parent ? nodes[node.parent - 1] : 0;
		node.image = carry_image(merge, node.image);
		node.symbol = carry_text(merge, node.symbol);
		nodes[i] = odb_stacks_node(&merge->into->stacks, node);
	}
	merge_counts(merge, &merge->into->stacks.counts, &from->counts, nodes);
	merge_counts(merge, &merge->into->stacks.arcs, &from->arcs, nodes);
	merge_timings(merge, nodes);
}

void odb_window_merge_head(struct odb_window *into, const struct odb_window *from)
{
	OP_FREE uint32_t *events = xcalloc(from->events.count, sizeof(*events));

	merge_manifest(&(struct merge){ into, from, ODB_SUM, events });
}

static void merge_all(struct odb_window *into, const struct odb_window *from, enum odb_merge how, uint64_t host,
                      uint64_t time)
{
	OP_FREE uint32_t *events = xcalloc(from->events.count, sizeof(*events));
	OP_FREE uint32_t *contexts = xcalloc(op_intern_count(&from->contexts), sizeof(*contexts));
	OP_FREE uint32_t *texts = xcalloc(op_intern_count(&from->texts), sizeof(*texts));
	OP_FREE uint32_t *images = xcalloc(from->databases.count, sizeof(*images));
	struct merge merge = { into, from, how, events, contexts, texts, images, host, time };

	merge_manifest(&merge);
	OP_EACH(database, &from->databases)
		if (database->counts.used)
			merge_database(&merge, database);
	merge_stacks(&merge);
	OP_EACH(late, &from->late_names)
		odb_window_add_late_name(into, (struct odb_late_name){ late->ticket, late->address, late->start,
		                                                       carry_text(&merge, late->name + 1) - 1 });
	for (size_t i = 0; i < op_intern_count(&from->mappings); i++) {
		struct odb_mapping mapping = *(const struct odb_mapping *)op_intern_key(&from->mappings, i);

		if (!texts[mapping.app] || !images[mapping.image])
			continue;
		mapping.app = texts[mapping.app] - 1;
		mapping.image = images[mapping.image] - 1;
		odb_window_add_mapping(into, mapping);
	}
}

void odb_window_merge(struct odb_window *into, const struct odb_window *from, enum odb_merge how)
{
	merge_all(into, from, how, 0, 0);
}

void odb_window_merge_as(struct odb_window *into, const struct odb_window *from, const char *host, uint64_t time)
{
	merge_all(into, from, ODB_SUM, host ? op_intern_text(&into->texts, host) + 1 : 0, time + 1);
}
