/* What the page shows, as JSON. */
#include "libpp/difference.h"
#include "libpp/format/html.h"
#include "libpp/format/json.h"
#include "libpp/format/timed.h"

#include <inttypes.h>

struct visit {
	uint32_t node, depth, function;
};

struct writer {
	const struct pp_calls *calls;
	struct pp_page_functions functions;
	json_object *described;
	uint32_t *numbers; /* for each function of the calls, the page's index plus one */
	OP_VEC(struct visit) visits;
	uint32_t depth;
};

static char *key_of(const struct pp_profile *profile, const struct pp_function *function)
{
	const char *path = function->binary ? function->binary->image->path : function->app;
	const char *place = profile->baseline ? pp_matching_name(profile, path) : path;
	/* Rows do not tell these two kinds apart. */
	int kind = function->kind == PP_UNNAMED ? PP_FUNCTION : (int)function->kind;

	if (function->kind >= PP_APPLICATION)
		return op_format("%d %s", kind, place);
	if (profile->baseline)
		return op_format("%d %zu %s%s", kind, strlen(place), place, function->symbol);
	return op_format("%d %td %" PRIx64 " %s", kind, function->binary - profile->binaries,
	                 function->size ? function->address : 0, function->symbol);
}

static bool find(const struct pp_page_functions *functions, const struct pp_function *function, uint32_t *index)
{
	OP_FREE char *key = key_of(functions->profile, function);

	return op_intern_find(&functions->keys, key, strlen(key), index);
}

bool pp_page_find_function(const struct pp_page_functions *functions, const struct pp_row *row, uint32_t *index)
{
	struct pp_function function = { .symbol = row->symbol,
		                        .app = row->app,
		                        .binary = row->binary,
		                        .address = row->address,
		                        .size = row->size };

	return find(functions, &function, index);
}

bool pp_page_find_application(const struct pp_page_functions *functions, const char *path, uint32_t *index)
{
	return find(functions, &(struct pp_function){ .kind = PP_APPLICATION, .app = path }, index);
}

static void describe_function(json_object *object, const struct pp_function *function)
{
	static const char *const kinds[] = { [PP_FUNCTION] = "function",
		                             [PP_INLINED] = "inlined",
		                             [PP_UNNAMED] = "unnamed",
		                             [PP_APPLICATION] = "application",
		                             [PP_TRUNCATED] = "truncated" };
	enum odb_image_kind image = function->binary ? function->binary->image->kind : ODB_FILE;

	pp_json_text(object, "kind", kinds[function->kind]);
	pp_json_text(object, "label", function->label);
	if (strcmp(function->symbol, function->label) != 0)
		pp_json_text(object, "symbol", function->symbol);
	pp_json_text(object, "image", function->binary ? function->binary->image->path : function->app);
	pp_json_text(object, "origin",
	             image == ODB_KERNEL || image == ODB_MODULE ? "kernel"
	             : image == ODB_ANONYMOUS                   ? "generated"
	                                                        : "user");
}

static bool enter(void *self, uint32_t node)
{
	struct writer *writer = self;
	uint32_t *number = &writer->numbers[writer->calls->nodes.items[node - 1].function];

	if (!*number) {
		const struct pp_function *function = pp_node_function(writer->calls, node);
		OP_FREE char *key = key_of(writer->calls->profile, function);

		*number = op_intern(&writer->functions.keys, key, strlen(key)) + 1;
		if (*number > json_object_array_length(writer->described))
			describe_function(pp_json_item(writer->described), function);
	}
	*OP_PUSH(&writer->visits) = (struct visit){ node, writer->depth++, *number - 1 };
	return true;
}

static void leave(void *self, uint32_t node)
{
	((struct writer *)self)->depth--;
}

/* There may be millions of nodes, and json-c would allocate each number. */
static void put_tree(FILE *out, const struct writer *writer)
{
	fputs("{\"nodes\":[", out);
	OP_EACH(visit, &writer->visits)
		fprintf(out, "%s%" PRIu32 ",%" PRIu32, visit == writer->visits.items ? "" : ",", visit->depth,
		        visit->function);
	fputs("],\"columns\":[", out);
	for (size_t column = 0; column < writer->calls->columns; column++) {
		const char *comma = "";

		fputs(column ? ",[" : "[", out);
		OP_EACH(visit, &writer->visits) {
			struct pp_cell cell = pp_node_self(writer->calls, visit->node)[column];

			if (!cell.samples)
				continue;
			fprintf(out, "%s%td,%" PRIu64 ",%" PRIu64, comma, visit - writer->visits.items, cell.samples,
			        cell.weight);
			comma = ",";
		}
		fputc(']', out);
	}
	fputs("]}", out);
}

static void add_texts(json_object *object, const char *key, const struct op_strings *texts)
{
	json_object *array = pp_json_array(object, key);

	OP_EACH(text, texts) {
		OP_FREE char *escaped = op_escape(*text, false);

		json_object_array_add(array, json_object_new_string(escaped));
	}
}

static json_object *describe(const struct pp_profile *profile, const struct pp_graph_options *options)
{
	OP_STRINGS struct op_strings header = { 0 };
	OP_STRINGS struct op_strings notes = { 0 };
	OP_STRINGS struct op_strings events = { 0 };
	json_object *about = json_object_new_object();

	if (options->layout->header) {
		op_strings_add(&header, options->command_line);
		pp_header_lines(profile, &header);
	}
	/* Whoever is sent the page does not see what the terminal said. */
	pp_header_notes(profile, &notes);
	OP_EACH(note, options->sources->search->input->notes)
		op_note(&notes, "%s", *note);
	pp_profile_advise(profile, &notes);
	for (size_t i = 0; i < profile->columns.count; i++)
		op_strings_take(&events, pp_column_name(&profile->columns, i));
	add_texts(about, "header", &header);
	add_texts(about, "notes", &notes);
	add_texts(about, "events", &events);
	json_object_object_add(about, "compares", json_object_new_boolean(profile->baseline != NULL));
	json_object_object_add(about, "served", json_object_new_boolean(options->is_served));
	json_object_object_add(about, "threshold", json_object_new_double(options->layout->threshold));
	return about;
}

/* Frees the value. */
static void put_member(FILE *out, const char *key, json_object *value)
{
	const char *text =
		json_object_to_json_string_ext(value, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);

	fprintf(out, "\"%s\":", key);
	for (; *text; text++)
		if (*text == '<')
			fputs("\\u003c", out);
		else
			fputc(*text, out);
	fputs(",\n", out);
	json_object_put(value);
}

void pp_page_data(FILE *out, struct pp_calls *calls, const struct pp_graph_options *options)
{
	OP_FREE uint32_t *numbers = xcalloc(calls->functions.count, sizeof(*numbers));
	OP_FREE uint32_t *places = xcalloc(calls->nodes.count, sizeof(*places));
	struct writer writer = { calls, { calls->profile }, json_object_new_array(), numbers };

	pp_calls_walk(calls, &(struct pp_walker){ enter, leave, &writer });
	fputc('{', out);
	put_member(out, "functions", writer.described);
	put_member(out, "code", pp_page_code(calls->profile, &writer.functions, options->sources));
	put_member(out, "timed", pp_page_timed(calls->profile));
	/* After the code, since reading sources may leave notes. */
	put_member(out, "about", describe(calls->profile, options));
	fputs("\"tree\":", out);
	put_tree(out, &writer);
	OP_EACH(visit, &writer.visits)
		places[visit->node - 1] = visit - writer.visits.items;
	fputs(",\n\"timeline\":", out);
	pp_page_timeline(out, calls, places);
	fputc('}', out);
	op_intern_deinit(&writer.functions.keys);
	free(writer.visits.items);
}
