#include "libpp/tickets.h"

static void owe(struct pp_tickets *tickets, const struct odb_window *window, uint64_t symbol, uint64_t address)
{
	const char *text = symbol ? op_intern_key(&window->texts, symbol - 1) : "";

	if (*text != 1)
		return;
	uint64_t key[] = { strtoull(text + 1, NULL, 16), address };
	size_t known = op_intern_count(&tickets->owed);

	tickets->unredeemed += op_intern(&tickets->owed, key, sizeof(key)) == known &&
	                       !op_intern_find(&tickets->names.late_keys, key, sizeof(key), NULL);
}

void pp_tickets_add(struct pp_tickets *tickets, const struct odb_window *window)
{
	OP_EACH(database, &window->databases) {
		if (database->image.kind != ODB_ANONYMOUS)
			continue;
		OP_EACH(entry, &database->counts)
			if (entry->count)
				owe(tickets, window, odb_window_context(window, entry->context)->labels[ODB_SYMBOL],
				    entry->offset);
	}
	OP_EACH(node, &window->stacks.nodes)
		owe(tickets, window, node->symbol, node->offset);
}

void pp_tickets_redeem(struct pp_tickets *tickets, const struct odb_window *window)
{
	struct odb_window *names = &tickets->names;

	OP_EACH(late, &window->late_names) {
		uint64_t key[] = { late->ticket, late->address };
		uint32_t name = op_intern_text(&names->texts, op_intern_key(&window->texts, late->name));
		size_t known = names->late_names.count;

		odb_window_add_late_name(names,
		                         (struct odb_late_name){ late->ticket, late->address, late->start, name });
		tickets->unredeemed -=
			names->late_names.count > known && op_intern_find(&tickets->owed, key, sizeof(key), NULL);
	}
}

void pp_tickets_deinit(struct pp_tickets *tickets)
{
	op_intern_deinit(&tickets->owed);
	odb_window_deinit(&tickets->names);
}
