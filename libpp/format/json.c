#include "libpp/format/json.h"

#include "libpp/difference.h"
#include "libpp/format/format.h"

#include <inttypes.h>

static json_object *new_text(const char *text)
{
	OP_FREE char *escaped = text ? op_escape(text, true) : NULL;

	return text ? json_object_new_string(escaped) : NULL;
}

void pp_json_text(json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key, new_text(text));
}

void pp_json_number(json_object *object, const char *key, uint64_t number)
{
	json_object_object_add(object, key, json_object_new_uint64(number));
}

void pp_json_address(json_object *object, const char *key, uint64_t address)
{
	OP_FREE char *text = op_format("0x%" PRIx64, address);

	pp_json_text(object, key, text);
}

static json_object *attach(json_object *object, const char *key, json_object *value)
{
	json_object_object_add(object, key, value);
	return value;
}

json_object *pp_json_array(json_object *object, const char *key)
{
	return attach(object, key, json_object_new_array_ext(1));
}

json_object *pp_json_object(json_object *object, const char *key)
{
	return attach(object, key, json_object_new_object());
}

json_object *pp_json_item(json_object *array)
{
	json_object *item = json_object_new_object();

	json_object_array_add(array, item);
	return item;
}

static json_object *new_fraction(double value)
{
	OP_FREE char *text = op_format("%.4f", value);

	return json_object_new_double_s(value, text);
}

void pp_json_cells(json_object *object, const struct pp_columns *columns, const struct pp_cell *cells,
                   const struct pp_cell *wholes)
{
	json_object *samples = pp_json_array(object, "samples"), *weight = pp_json_array(object, "weight");
	json_object *percent = pp_json_array(object, "percent");

	for (size_t i = 0; i < columns->count; i++) {
		json_object_array_add(samples, json_object_new_uint64(cells[i].samples));
		json_object_array_add(weight, json_object_new_uint64(cells[i].weight));
		json_object_array_add(percent,
		                      new_fraction(pp_percent(cells[i], wholes ? wholes[i] : columns->items[i].total)));
	}
}

void pp_json_line(json_object *object, const char *file, uint64_t line)
{
	pp_json_text(object, "file", *file ? file : NULL);
	attach(object, "line", line ? json_object_new_uint64(line) : NULL);
}

static void add_tallies(json_object *object, const char *key, const struct odb_event *event, enum odb_tally_kind kind)
{
	json_object *causes = pp_json_object(object, key);

	OP_EACH(tally, &event->tallies) {
		OP_FREE char *cause = op_escape(tally->cause, false);

		if (tally->kind == kind && tally->count)
			pp_json_number(causes, cause, tally->count);
	}
}

static void add_event(json_object *object, const struct pp_event *event)
{
	const struct odb_event *first = event->first;

	pp_json_text(object, "name", first->name);
	pp_json_text(object, "description", first->description);
	pp_json_number(object, "count", pp_event_count(event));
	attach(object, "frequency",
	       first->frequency && !event->rates_differ ? json_object_new_uint64(first->frequency) : NULL);
	pp_json_number(object, "unit_mask", first->unit_mask);
	attach(object, "kernel", json_object_new_boolean(first->kernel));
	attach(object, "user", json_object_new_boolean(first->user));
	pp_json_text(object, "unit", first->unit ? first->unit : "events");
	pp_json_number(object, "samples", event->selected.samples);
	pp_json_number(object, "weight", event->selected.weight);
	pp_json_number(object, "stored", event->sum.stored);
	pp_json_number(object, "lost", odb_event_total(&event->sum, ODB_LOST));
	add_tallies(object, "lost_by_cause", &event->sum, ODB_LOST);
	add_tallies(object, "set_aside", &event->sum, ODB_SET_ASIDE);
	add_tallies(object, "incidents", &event->sum, ODB_INCIDENT);
}

static void add_column(json_object *object, const struct pp_columns *columns, size_t index)
{
	const struct pp_column *column = &columns->items[index];
	OP_FREE char *name = pp_column_name(columns, index);

	pp_json_text(object, "name", name);
	pp_json_number(object, "event", column->event);
	if (columns->axis != ODB_EVENT)
		attach(object,
		       columns->axis == ODB_CPU   ? "cpu"
		       : columns->axis == ODB_TID ? "tid"
		                                  : "tgid",
		       column->label ? json_object_new_uint64(column->label - 1) : NULL);
	pp_json_number(object, "samples", column->total.samples);
}

static void add_span(json_object *object, struct odb_span utc, uint64_t duration)
{
	pp_json_text(object, "start", op_format_time(utc.start).text);
	pp_json_text(object, "end", op_format_time(utc.end).text);
	attach(object, "seconds", new_fraction((double)duration / 1e9));
}

static void add_recording(json_object *object, const struct odb_window *window)
{
	json_object *machine = pp_json_object(object, "machine");

	OP_EACH(fact, &window->facts) {
		OP_FREE char *name = op_escape(fact->name, false);

		pp_json_text(machine, name, fact->value);
	}
	add_span(object, window->utc, window->duration);
}

static void add_selection(json_object *document, const struct pp_profile *profile)
{
	const struct pp_spec *spec = profile->input->spec;

	if (spec->texts[PP_SINCE].count)
		pp_json_text(document, "since", op_format_time(spec->span.start).text);
	if (spec->texts[PP_UNTIL].count)
		pp_json_text(document, "until", op_format_time(spec->span.end).text);
	if (pp_spec_has_span(spec))
		attach(document, "widened",
		       json_object_new_boolean(pp_span_is_widened(spec->span, profile->window->utc)));
	if (profile->input->hosts.count < 2)
		return;
	json_object *hosts = pp_json_array(document, "hosts");

	OP_EACH(host, &profile->input->hosts)
		add_recording(pp_json_item(hosts), host);
}

json_object *pp_json_document(const struct pp_profile *profile)
{
	json_object *document = json_object_new_object();

	pp_json_number(document, "version", 1);
	if (!profile)
		return document;
	const struct odb_window *window = profile->window;

	add_recording(document, window);
	add_selection(document, profile);

	json_object *warnings = pp_json_array(document, "warnings"), *events = pp_json_array(document, "events");
	json_object *columns = pp_json_array(document, "columns");

	OP_EACH(note, &window->notes)
		json_object_array_add(warnings, new_text(*note));
	OP_EACH(event, &profile->columns.events)
		add_event(pp_json_item(events), event);
	for (size_t i = 0; i < profile->columns.count; i++)
		add_column(pp_json_item(columns), &profile->columns, i);
	if (profile->baseline)
		attach(document, "baseline", pp_json_document(profile->baseline));
	return document;
}

void pp_json_finish(FILE *out, json_object *document)
{
	fprintf(out, "%s\n",
	        json_object_to_json_string_ext(document, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(document);
}

static void add_change(json_object *object, const struct pp_profile *profile, const struct pp_row *row)
{
	pp_json_cells(pp_json_object(object, "baseline"), &profile->baseline->columns, row->before, NULL);
	json_object *changes = pp_json_array(object, "diff_percent"), *noise = pp_json_array(object, "within_noise");

	for (size_t i = 0; i < profile->columns.count; i++) {
		struct pp_change change = pp_row_change(profile, row, i);

		json_object_array_add(changes, change.kind == PP_NEW ? NULL : new_fraction(change.relative));
		json_object_array_add(noise, json_object_new_boolean(change.is_noise));
	}
}

void pp_json_row(json_object *object, const struct pp_profile *profile, const struct pp_row *row,
                 const struct pp_cell *wholes)
{
	enum pp_grain grain = profile->options->grain;

	if (grain == PP_BY_CGROUP) {
		OP_FREE char *name = *row->label ? pp_row_cgroup(row) : NULL;

		pp_json_text(object, "cgroup", name);
		pp_json_text(object, "cgroup_path", name ? row->label : NULL);
	}
	if (grain == PP_BY_HOST)
		pp_json_text(object, "host", row->label);
	if (row->slot)
		add_span(object, row->slot->utc, row->slot->duration);
	if (row->binary) {
		const struct odb_image *image = row->binary->image;

		pp_json_text(object, "image", image->path);
		pp_json_text(object, "image_id", image->identity.kind ? op_identity_hex(&image->identity).text : NULL);
	}
	if (row->symbol)
		pp_json_text(object, "symbol", row->symbol);
	if (row->has_address)
		pp_json_address(object, "vma", pp_binary_shown(row->binary, row->address));
	else if (row->symbol)
		pp_json_text(object, "vma", NULL);
	if (profile->options->inlines && row->symbol)
		attach(object, "inlined", json_object_new_boolean(row->is_inlined));
	if (profile->options->lines || grain == PP_BY_FILE || grain == PP_BY_LINE)
		pp_json_line(object, row->file, row->line);
	pp_json_cells(object, &profile->columns, row->cells, wholes);
	if (row->before)
		add_change(object, profile, row);
}

void pp_json_inlined(json_object *object, struct pp_profile *profile, struct pp_binary *binary, uint64_t address)
{
	const struct pp_frames *frames = pp_binary_frames(binary, address, true);
	json_object *calls = pp_json_array(object, "inlined_calls");

	for (size_t i = 1; i < frames->count; i++) {
		json_object *call = pp_json_item(calls);

		pp_json_text(call, "symbol", pp_profile_name(profile, frames->items[i - 1].function));
		pp_json_line(call, frames->items[i].file, frames->items[i].line);
	}
}

static void add_details(json_object *details, struct pp_profile *profile, const struct pp_row *row,
                        const struct pp_layout *layout)
{
	OP_EACH(point, &row->points) {
		json_object *detail = pp_json_item(details);

		pp_json_address(detail, "vma", pp_binary_shown(row->binary, point->address));
		if (layout->lines) {
			struct odb_frame frame = pp_line_at(row->binary, point->address);

			pp_json_line(detail, frame.file, frame.line);
			pp_json_inlined(detail, profile, row->binary, point->address);
		}
		pp_json_cells(detail, &profile->columns, point->cells, layout->global_percent ? NULL : row->cells);
	}
}

void pp_format_json(FILE *out, struct pp_profile *profile, const struct pp_layout *layout)
{
	json_object *document = pp_json_document(profile), *rows = pp_json_array(document, "rows");

	OP_EACH(row, &profile->rows) {
		json_object *object = pp_json_item(rows);

		if (row->app)
			pp_json_text(object, "app", row->app);
		pp_json_row(object, profile, row, NULL);
		if (layout->details)
			add_details(pp_json_array(object, "details"), profile, row, layout);
	}
	pp_json_finish(out, document);
}
