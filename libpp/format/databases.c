#include "libpp/format/databases.h"

#include "libdb/store.h"
#include "libpp/format/json.h"

#include <inttypes.h>

struct listing {
	FILE *out;
	json_object *windows; /* NULL for text */
};

static uint64_t samples_in(const struct odb_database *database)
{
	uint64_t samples = 0;

	OP_EACH(entry, &database->counts)
		samples += entry->count;
	return samples;
}

static void add_window(json_object *object, const struct odb_window *window)
{
	pp_json_text(object, "name", odb_window_name(window).text);
	pp_json_text(object, "start", op_format_time(window->utc.start).text);
	pp_json_text(object, "end", op_format_time(window->utc.end).text);
	json_object *databases = pp_json_array(object, "databases");

	OP_EACH(database, &window->databases) {
		if (!database->counts.used)
			continue;
		json_object *item = pp_json_item(databases);

		pp_json_text(item, "image", database->image.path);
		pp_json_text(item, "image_id",
		             database->image.identity.kind ? op_identity_hex(&database->image.identity).text : NULL);
		pp_json_number(item, "samples", samples_in(database));
		pp_json_number(item, "entries", database->counts.used);
		pp_json_number(item, "bytes", database->stored_bytes);
	}
}

static void print_window(FILE *out, const struct odb_window *window)
{
	op_print_line(out, "Window %s, from %s to %s", odb_window_name(window).text,
	              op_format_time(window->utc.start).text, op_format_time(window->utc.end).text);
	op_print_line(out, "%10s %9s %9s  %-40s %s", "samples", "entries", "bytes", "identity", "image");
	OP_EACH(database, &window->databases)
		if (database->counts.used)
			op_print_line(out, "%10" PRIu64 " %9zu %9" PRIu64 "  %-40s %s", samples_in(database),
			              database->counts.used, database->stored_bytes,
			              database->image.identity.kind ? op_identity_hex(&database->image.identity).text
			                                            : "-",
			              database->image.path);
}

static struct op_error *list_window(void *self, const struct odb_origin *origin, const struct odb_window *window)
{
	const struct listing *listing = self;

	if (!window->events.count)
		return NULL;
	if (listing->windows)
		add_window(pp_json_item(listing->windows), window);
	else
		print_window(listing->out, window);
	return NULL;
}

struct op_error *pp_format_databases(FILE *out, struct pp_input *input, bool as_json)
{
	json_object *document = as_json ? pp_json_document(NULL) : NULL;
	struct listing listing = { out, as_json ? pp_json_array(document, "windows") : NULL };
	struct op_error *error = pp_input_scan(input, list_window, &listing);

	if (document && !error)
		pp_json_finish(out, document);
	else
		json_object_put(document);
	return error;
}
