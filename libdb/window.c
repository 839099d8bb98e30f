#include "libdb/window.h"

#include <inttypes.h>

static bool same_event(const struct odb_event *a, const struct odb_event *b)
{
	return strcmp(a->name, b->name) == 0 && a->unit_mask == b->unit_mask && a->period == b->period &&
	       a->frequency == b->frequency && a->kernel == b->kernel && a->user == b->user;
}

uint32_t odb_window_add_event(struct odb_window *window, const struct odb_event *event)
{
	OP_EACH(known, &window->events)
		if (same_event(known, event))
			return known - window->events.items;
	*OP_PUSH(&window->events) = (struct odb_event){
		.name = xstrdup(event->name),
		.description = xstrdup(event->description ? event->description : ""),
		.mask_description = xstrdup(event->mask_description ? event->mask_description : ""),
		.unit = op_copy(event->unit),
		.unit_mask = event->unit_mask,
		.period = event->period,
		.frequency = event->frequency,
		.kernel = event->kernel,
		.user = event->user,
	};
	return window->events.count - 1;
}

uint32_t odb_window_add_image(struct odb_window *window, const struct odb_image *image)
{
	OP_BUFFER struct op_buffer key = { 0 };

	odb_image_encode(image, false, &key);
	uint32_t index = op_intern(&window->image_keys, key.items, key.count);
	if (index == window->databases.count)
		odb_image_copy(&OP_PUSH(&window->databases)->image, image);
	return index;
}

uint32_t odb_window_add_context(struct odb_window *window, const struct odb_context *context)
{
	return op_intern(&window->contexts, context, sizeof(*context));
}

void odb_window_add_mapping(struct odb_window *window, struct odb_mapping mapping)
{
	if (op_intern_count(&window->mappings) >= ODB_MAX_MAPPINGS &&
	    !op_intern_find(&window->mappings, &mapping, sizeof(mapping), NULL))
		mapping.pid = mapping.start = 0;
	op_intern(&window->mappings, &mapping, sizeof(mapping));
}

void odb_window_add_late_name(struct odb_window *window, struct odb_late_name name)
{
	if (op_intern(&window->late_keys, (uint64_t[]){ name.ticket, name.address }, 2 * sizeof(uint64_t)) >=
	    window->late_names.count)
		*OP_PUSH(&window->late_names) = name;
}

static struct op_short_text ticket_text(uint64_t number)
{
	struct op_short_text ticket;

	snprintf(ticket.text, sizeof(ticket.text), "\1%" PRIx64, number);
	return ticket;
}

uint32_t odb_window_ticket(struct odb_window *window, uint64_t number)
{
	return op_intern_text(&window->texts, ticket_text(number).text) + 1;
}

bool odb_window_has_ticket(const struct odb_window *window, uint64_t number)
{
	struct op_short_text ticket = ticket_text(number);

	return op_intern_find(&window->texts, ticket.text, strlen(ticket.text), NULL);
}

const char *odb_window_symbol(const struct odb_window *window, uint64_t symbol, uint64_t offset, uint64_t *start)
{
	const char *text = symbol ? op_intern_key(&window->texts, symbol - 1) : NULL;
	uint32_t index;

	if (!text || *text != 1)
		return text;
	if (!op_intern_find(&window->late_keys, (uint64_t[]){ strtoull(text + 1, NULL, 16), offset },
	                    2 * sizeof(uint64_t), &index))
		return NULL;
	*start = window->late_names.items[index].start;
	return op_intern_key(&window->texts, window->late_names.items[index].name);
}

uint64_t *odb_event_tally(struct odb_event *event, enum odb_tally_kind kind, const char *cause)
{
	OP_EACH(tally, &event->tallies)
		if (tally->kind == kind && strcmp(tally->cause, cause) == 0)
			return &tally->count;
	struct odb_tally *added = OP_PUSH(&event->tallies);

	*added = (struct odb_tally){ kind, xstrdup(cause), 0 };
	return &added->count;
}

void odb_event_deinit(struct odb_event *event)
{
	OP_EACH(tally, &event->tallies)
		free(tally->cause);
	free(event->tallies.items);
	free(event->name);
	free(event->description);
	free(event->mask_description);
	free(event->unit);
}

uint64_t odb_window_memory(const struct odb_window *window)
{
	uint64_t slots = window->stacks.counts.count;

	OP_EACH(database, &window->databases)
		slots += database->counts.count;
	return slots * sizeof(struct odb_entry) + window->stacks.nodes.room * sizeof(struct odb_node) +
	       op_intern_count(&window->contexts) * sizeof(struct odb_context);
}

void odb_window_deinit(struct odb_window *window)
{
	OP_EACH(event, &window->events)
		odb_event_deinit(event);
	OP_EACH(database, &window->databases) {
		odb_image_deinit(&database->image);
		odb_counts_deinit(&database->counts);
	}
	free(window->events.items);
	free(window->databases.items);
	odb_stacks_deinit(&window->stacks);
	free(window->late_names.items);
	op_intern_deinit(&window->late_keys);
	op_buffer_deinit(&window->replaces);
	op_facts_deinit(&window->facts);
	op_strings_deinit(&window->notes);
	op_intern_deinit(&window->image_keys);
	op_intern_deinit(&window->texts);
	op_intern_deinit(&window->contexts);
	op_intern_deinit(&window->mappings);
	*window = (struct odb_window){ 0 };
}

void odb_context_set_text(struct odb_window *window, struct odb_context *context, enum odb_label label,
                          const char *text)
{
	odb_context_set(context, label, op_intern_text(&window->texts, text));
}

const char *odb_context_text(const struct odb_window *window, const struct odb_context *context, enum odb_label label)
{
	return odb_context_has(context, label) ? op_intern_key(&window->texts, odb_context_get(context, label)) : "";
}

uint64_t odb_event_total(const struct odb_event *event, enum odb_tally_kind kind)
{
	uint64_t total = 0;

	OP_EACH(tally, &event->tallies)
		if (tally->kind == kind)
			total = odb_saturating_add(total, tally->count);
	return total;
}

static char *list_tallies(const struct odb_event *event, enum odb_tally_kind kind)
{
	OP_STRINGS struct op_strings parts = { 0 };

	OP_EACH(tally, &event->tallies) {
		if (tally->kind != kind || !tally->count)
			continue;
		op_strings_take(&parts, kind == ODB_INCIDENT ? op_format("%s %" PRIu64 " time%s", tally->cause,
		                                                         tally->count, tally->count > 1 ? "s" : "")
		                                             : op_format("%" PRIu64 " %s", tally->count, tally->cause));
	}
	return op_strings_join(&parts, ", ");
}

char *odb_event_account(const struct odb_event *event)
{
	OP_FREE char *lost = list_tallies(event, ODB_LOST);
	OP_FREE char *aside = list_tallies(event, ODB_SET_ASIDE);
	OP_FREE char *incidents = list_tallies(event, ODB_INCIDENT);

	return op_format("%" PRIu64 " stored, %" PRIu64 " lost%s%s%s%s%s%s%s", event->stored,
	                 odb_event_total(event, ODB_LOST), *lost ? " (" : "", lost, *lost ? ")" : "",
	                 *aside ? ", " : "", aside, *incidents ? "; " : "", incidents);
}
