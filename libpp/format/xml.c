/* The blanks and line breaks are OProfile's too, since scripts read its XML by the line. */
#include "libpp/format/xml.h"

#include "libdb/oprofile_events.h"
#include "libop/file.h"
#include "libpp/arcs.h"

#include <ctype.h>
#include <inttypes.h>

enum { TGID, TID, CPU, MAX_BYTES = 1 << 20 };

struct item {
	struct pp_row row; /* borrowed */
	const struct pp_block *block;
	size_t place; /* by samples */
};

/* A thread, or all of a report: those of the columns, and those of the items. */
struct scope {
	size_t first_column, end_column;
	const struct item *first, *end;
};

struct detail {
	uint64_t address, samples;
	size_t class;
};

struct symbol {
	struct pp_row row;
	OP_VEC(struct detail) details;
};

struct writer {
	FILE *out;
	const struct pp_xml *xml;
	const struct pp_columns *columns;
	struct op_intern classes; /* (CPU, event) */
	uint32_t *class_of;       /* each column's */
	uint64_t *sums;           /* for each class, until they are written */
	uint64_t cpus;
	bool has_masks, has_classes;
	struct op_intern symbol_keys; /* parallel to the symbols */
	OP_VEC(struct symbol) symbols;
};

static void put_text(FILE *out, const char *name, const char *value)
{
	OP_FREE char *escaped = op_escape(value, false);

	fprintf(out, " %s=\"", name);
	for (const char *c = escaped; *c; c++) {
		const char *entity = *c == '&'   ? "&amp;"
		                     : *c == '<' ? "&lt;"
		                     : *c == '>' ? "&gt;"
		                     : *c == '"' ? "&quot;"
		                                 : NULL;

		if (entity)
			fputs(entity, out);
		else
			fputc(*c, out);
	}
	fputc('"', out);
}

static void put_number(FILE *out, const char *name, uint64_t value)
{
	fprintf(out, " %s=\"%" PRIu64 "\"", name, value);
}

static void put_address(FILE *out, const char *name, uint64_t address)
{
	fprintf(out, "  %s=\"%0*" PRIx64 "\"", name, address > UINT32_MAX ? 16 : 8, address);
}

static void open_named(FILE *out, const char *element, const char *name)
{
	fprintf(out, "<%s ", element);
	put_text(out, "name", name);
	fputs(">\n", out);
}

static void find_classes(struct writer *writer)
{
	OP_EACH(column, writer->columns) {
		uint64_t key[] = { column->ids[CPU], column->event };

		writer->class_of[column - writer->columns->items] = op_intern(&writer->classes, key, sizeof(key));
		writer->cpus = OP_MAX(writer->cpus, column->ids[CPU]);
	}
	OP_EACH(event, &writer->columns->events)
		writer->has_masks |= event->first->unit_mask != 0;
	writer->has_classes = writer->cpus > 1 || writer->columns->events.count > 1 || writer->has_masks ||
	                      op_intern_count(&writer->classes) > 1;
}

static void put_machine(const struct writer *writer)
{
	const struct op_facts *facts = &writer->xml->profile->window->facts;
	const char *type = op_facts_get(facts, "cpu-type"), *mhz = op_facts_get(facts, "mhz");
	const char *architecture = type ? type : op_facts_get(facts, "architecture");
	const char *processor = type ? lbasename(type) : op_facts_get(facts, "cpu");
	OP_FREE char *family = architecture ? xstrndup(architecture, strcspn(architecture, "/")) : xstrdup("unknown");
	OP_FREE char *word = xstrdup(processor ? processor : "unknown");

	/* The schema takes only a name there. */
	for (char *c = word; *c; c++)
		if (!isalnum((unsigned char)*c) && !strchr("-.", *c))
			*c = '_';
	put_text(writer->out, "cputype", family);
	fputc('\n', writer->out);
	put_text(writer->out, "processor", word);
	fputc('\n', writer->out);
	if (writer->cpus > 1) {
		put_number(writer->out, "separatedcpus", writer->cpus);
		fputc('\n', writer->out);
	}
	put_text(writer->out, "mhz", mhz ? mhz : "0");
	fputc('\n', writer->out);
}

static void put_head(const struct writer *writer)
{
	const struct pp_columns *columns = writer->columns;
	OP_FREE char *title = op_format("%s ", writer->xml->command_line);
	FILE *out = writer->out;

	fputs("<?xml version=\"1.0\" ?>\n<profile  schemaversion=\"3.1\"", out);
	put_machine(writer);
	put_text(out, "title", title);
	fputs(">\n<options ", out);
	OP_EACH(option, writer->xml->options)
		put_text(out, option->name, option->value);
	fputs("/>\n<setup>\n", out);
	OP_EACH(event, &columns->events) {
		if (columns->events.count == 1 && strcmp(event->first->name, ODB_OPROFILE_TIMER) == 0) {
			fputs("<timersetup ", out);
			put_number(out, "rtcinterrupts", pp_event_count(event));
		} else {
			fputs("<eventsetup ", out);
			put_number(out, "id", event - columns->events.items);
			put_text(out, "eventname", event->first->name);
			put_number(out, "unitmask", event->first->unit_mask);
			put_number(out, "setupcount", pp_event_count(event));
		}
		fputs("/>\n", out);
	}
	fputs("</setup>\n\n", out);
}

static void put_classes(const struct writer *writer)
{
	fputs("<classes>\n", writer->out);
	for (size_t i = 0; i < op_intern_count(&writer->classes); i++) {
		const uint64_t *key = op_intern_key(&writer->classes, i);

		fprintf(writer->out, "<class  name=\"c%zu\"", i);
		if (writer->cpus > 1 && key[0])
			put_number(writer->out, "cpu", key[0] - 1);
		if (writer->columns->events.count > 1)
			put_number(writer->out, "event", key[1]);
		if (writer->has_masks)
			put_number(writer->out, "mask", writer->columns->events.items[key[1]].first->unit_mask);
		fputs("/>\n", writer->out);
	}
	fputs("</classes>\n", writer->out);
}

static void put_count(const struct writer *writer, size_t class, uint64_t samples, bool is_detail)
{
	if (writer->has_classes)
		fprintf(writer->out, "<count  class=\"c%zu\">\n", class);
	else
		fputs(is_detail ? "<count  class=\"\">\n" : "<count>\n", writer->out);
	fprintf(writer->out, "%" PRIu64 "</count>\n", samples);
}

static bool has_samples(const struct scope *scope, const struct pp_cell *cells)
{
	for (size_t i = scope->first_column; i < scope->end_column; i++)
		if (cells[i].samples)
			return true;
	return false;
}

static bool is_shown(const struct scope *scope, const struct item *item)
{
	return has_samples(scope, item->block ? item->block->inclusive : item->row.cells);
}

static bool shows_any(const struct scope *scope)
{
	for (const struct item *item = scope->first; item < scope->end; item++)
		if (is_shown(scope, item))
			return true;
	return false;
}

static void add_up(struct writer *writer, const struct scope *scope, const struct pp_cell *cells)
{
	for (size_t i = scope->first_column; i < scope->end_column; i++)
		writer->sums[writer->class_of[i]] =
			odb_saturating_add(writer->sums[writer->class_of[i]], cells[i].samples);
}

/* The schema asks for one count at least. */
static void put_sums(struct writer *writer, const struct scope *scope)
{
	bool any = false;

	for (size_t i = 0; i < op_intern_count(&writer->classes); i++) {
		if (writer->sums[i])
			put_count(writer, i, writer->sums[i], false);
		any |= writer->sums[i] != 0;
		writer->sums[i] = 0;
	}
	if (!any)
		put_count(writer, writer->class_of[scope->first_column], 0, false);
}

static void put_total(struct writer *writer, const struct scope *scope)
{
	for (const struct item *item = scope->first; item < scope->end; item++)
		add_up(writer, scope, item->row.cells);
	put_sums(writer, scope);
}

/* Leaves the tag open. */
static struct symbol *begin_symbol(struct writer *writer, const struct pp_row *row)
{
	uint64_t key[] = { (uintptr_t)row->binary, (uintptr_t)row->symbol, row->address, row->is_inlined };
	uint32_t id = op_intern(&writer->symbol_keys, key, sizeof(key));

	if (id >= writer->symbols.count)
		OP_PUSH(&writer->symbols)->row = *row;
	fputs("<symbol ", writer->out);
	put_number(writer->out, "idref", id);
	return &writer->symbols.items[id];
}

static void put_member(struct writer *writer, const struct scope *scope, const struct pp_function *function,
                       struct pp_cell *cells, bool is_self)
{
	struct pp_row row = pp_function_row(writer->xml->profile, function, cells);

	if (function->kind == PP_TRUNCATED || (!is_self && !has_samples(scope, cells)))
		return;
	open_named(writer->out, "module", row.binary->image->path);
	add_up(writer, scope, cells);
	put_sums(writer, scope);
	begin_symbol(writer, &row);
	fputs(is_self ? " self=\"true\">\n" : ">\n", writer->out);
	add_up(writer, scope, cells);
	put_sums(writer, scope);
	fputs("</symbol>\n</module>\n", writer->out);
}

static void put_calls(struct writer *writer, const struct scope *scope, const struct pp_block *block)
{
	const struct pp_function *functions = writer->xml->calls->functions.items;

	fputs("<callers>\n", writer->out);
	OP_EACH(arc, &block->callers)
		put_member(writer, scope, &functions[(*arc)->caller], (*arc)->cells, false);
	fputs("</callers>\n<callees>\n", writer->out);
	OP_EACH(arc, &block->callees)
		put_member(writer, scope, &functions[(*arc)->callee], (*arc)->cells, false);
	put_member(writer, scope, block->function, block->self, true);
	fputs("</callees>\n", writer->out);
}

static void put_symbol(struct writer *writer, const struct scope *scope, const struct item *item)
{
	struct symbol *symbol = begin_symbol(writer, &item->row);
	size_t first = symbol->details.count;

	for (size_t i = scope->first_column; i < scope->end_column; i++)
		OP_EACH(point, &item->row.points)
			if (point->cells[i].samples)
				*OP_PUSH(&symbol->details) =
					(struct detail){ point->address, point->cells[i].samples, writer->class_of[i] };
	if (symbol->details.count > first) {
		put_number(writer->out, "detaillo", first);
		put_number(writer->out, "detailhi", symbol->details.count - 1);
	}
	fputs(">\n", writer->out);
	add_up(writer, scope, item->row.cells);
	put_sums(writer, scope);
	if (item->block)
		put_calls(writer, scope, item->block);
	fputs("</symbol>\n", writer->out);
}

static void put_symbols(struct writer *writer, const struct scope *scope)
{
	put_total(writer, scope);
	for (const struct item *item = scope->first; item < scope->end; item++)
		if (is_shown(scope, item))
			put_symbol(writer, scope, item);
}

static const char *image_of(const struct item *item)
{
	return item->row.binary->image->path;
}

static void put_modules(struct writer *writer, const struct scope *scope)
{
	for (struct scope module = *scope; module.first < scope->end; module.first = module.end) {
		for (module.end = module.first;
		     module.end < scope->end && strcmp(image_of(module.end), image_of(module.first)) == 0;)
			module.end++;
		if (!shows_any(&module))
			continue;
		open_named(writer->out, "module", image_of(module.first));
		put_symbols(writer, &module);
		fputs("</module>\n", writer->out);
	}
}

static bool is_own(const struct item *item)
{
	return strcmp(item->row.app, image_of(item)) == 0;
}

/* Its count leaves out its modules. */
static void put_binary(struct writer *writer, const struct scope *app)
{
	struct scope own = *app, rest = *app;

	while (rest.first < rest.end && is_own(rest.first))
		rest.first++;
	own.end = rest.first;
	open_named(writer->out, "binary", app->first->row.app);
	put_symbols(writer, &own);
	put_modules(writer, &rest);
	fputs("</binary>\n", writer->out);
}

/* Narrows `part` to the next columns of `whole` that have the same ID. False at the end. */
static bool next_part(const struct writer *writer, const struct scope *whole, size_t id, struct scope *part)
{
	const struct pp_column *columns = writer->columns->items;

	part->first_column = part->end_column;
	while (part->end_column < whole->end_column &&
	       columns[part->end_column].ids[id] == columns[part->first_column].ids[id])
		part->end_column++;
	return part->first_column < whole->end_column;
}

/* What was recorded without an ID has 0. */
static uint64_t id_of(const struct writer *writer, const struct scope *scope, size_t id)
{
	return OP_MAX(writer->columns->items[scope->first_column].ids[id], 1) - 1;
}

static void put_process(struct writer *writer, const struct scope *process)
{
	struct scope thread = *process;

	fputs("<process ", writer->out);
	put_number(writer->out, "pid", id_of(writer, process, TGID));
	put_text(writer->out, "name", process->first->row.app);
	fputs(">\n", writer->out);
	put_total(writer, process);
	for (thread.end_column = process->first_column; next_part(writer, process, TID, &thread);) {
		if (!shows_any(&thread))
			continue;
		fprintf(writer->out, "<thread  tid=\"%" PRIu64 "\">\n", id_of(writer, &thread, TID));
		put_total(writer, &thread);
		put_modules(writer, &thread);
		fputs("</thread>\n", writer->out);
	}
	fputs("</process>\n", writer->out);
}

static void put_applications(struct writer *writer, const struct item *items, size_t count)
{
	bool has_threads = false;

	OP_EACH(column, writer->columns)
		has_threads |= column->ids[TID] != 0;
	for (struct scope app = { 0, writer->columns->count, items }; app.first < items + count; app.first = app.end) {
		for (app.end = app.first; app.end < items + count && strcmp(app.end->row.app, app.first->row.app) == 0;)
			app.end++;
		struct scope process = { 0, 0, app.first, app.end };

		if (!has_threads)
			put_binary(writer, &app);
		while (has_threads && next_part(writer, &app, TGID, &process))
			if (shows_any(&process))
				put_process(writer, &process);
	}
}

static void put_symbol_table(const struct writer *writer)
{
	const struct pp_layout *layout = writer->xml->layout;

	fputs("<symboltable>\n", writer->out);
	OP_EACH(symbol, &writer->symbols) {
		const struct pp_row *row = &symbol->row;

		fprintf(writer->out, "<symboldata  id=\"%td\" ", symbol - writer->symbols.items);
		put_text(writer->out, "name", row->symbol);
		if (layout->lines && row->line) {
			put_text(writer->out, "file", row->file);
			put_number(writer->out, "line", row->line);
		}
		if (layout->addresses)
			put_address(writer->out, "startingaddr",
			            row->has_address ? pp_binary_shown(row->binary, row->address) : 0);
		fputs("/>\n", writer->out);
	}
	fputs("</symboltable>\n", writer->out);
}

static void put_details(const struct writer *writer, const struct symbol *symbol)
{
	const struct pp_row *row = &symbol->row;

	fprintf(writer->out, "<symboldetails  id=\"%td\">\n", symbol - writer->symbols.items);
	OP_EACH(detail, &symbol->details) {
		struct odb_frame frame = writer->xml->layout->lines ? pp_line_at(row->binary, detail->address)
		                                                    : (struct odb_frame){ .file = "" };

		fprintf(writer->out, "<detaildata  id=\"%td\"", detail - symbol->details.items);
		put_address(writer->out, "vmaoffset", pp_binary_shown(row->binary, detail->address));
		if (frame.line && strcmp(frame.file, row->file) != 0)
			put_text(writer->out, "file", frame.file);
		if (frame.line)
			put_number(writer->out, "line", frame.line);
		fputs(">\n", writer->out);
		put_count(writer, detail->class, detail->samples, true);
		fputs("</detaildata>\n", writer->out);
	}
	fputs("</symboldetails>\n", writer->out);
}

/* The function's machine code, or NULL. */
static uint8_t *code_of(const struct pp_row *row)
{
	const struct pp_file *code = row->size && row->size <= MAX_BYTES ? pp_binary_code(row->binary) : NULL;
	OP_FREE_ITEMS struct op_segments segments = { 0 };

	if (!code)
		return NULL;
	op_elf_segments(code->elf, &segments);
	OP_EACH(segment, &segments) {
		uint64_t at = row->address + code->bias - segment->vma;

		if (at >= segment->size || row->size > segment->size - at)
			continue;
		uint8_t *bytes = xmalloc(row->size);

		if (!op_failed(op_read_at(code->elf->fd, segment->offset + at, bytes, row->size)))
			return bytes;
		free(bytes);
	}
	return NULL;
}

/* The schema has no empty tables. */
static void put_detail_tables(const struct writer *writer)
{
	size_t count = 0;

	OP_EACH(symbol, &writer->symbols) {
		if (!symbol->details.count)
			continue;
		fputs(count++ ? "" : "<detailtable>\n", writer->out);
		put_details(writer, symbol);
	}
	fputs(count ? "</detailtable>\n" : "", writer->out);
	count = 0;
	OP_EACH(symbol, &writer->symbols) {
		OP_FREE uint8_t *bytes = code_of(&symbol->row);

		if (!bytes)
			continue;
		fprintf(writer->out, "%s<bytes  id=\"%td\">\n", count++ ? "" : "<bytestable>\n",
		        symbol - writer->symbols.items);
		for (uint64_t i = 0; i < symbol->row.size; i++)
			fprintf(writer->out, "%02X", bytes[i]);
		fputs("</bytes>\n", writer->out);
	}
	fputs(count ? "</bytestable>\n" : "", writer->out);
}

static int compare_items(const void *first, const void *second)
{
	const struct item *a = first, *b = second;
	int order = strcmp(a->row.app, b->row.app);

	order = order ? order : is_own(b) - is_own(a);
	order = order ? order : strcmp(image_of(a), image_of(b));
	return order ? order : OP_COMPARE(a->place, b->place);
}

static void put_profile(FILE *out, const struct pp_xml *xml, struct item *items, size_t count)
{
	const struct pp_columns *columns = &xml->profile->columns;
	OP_FREE uint32_t *class_of = xcalloc(columns->count, sizeof(*class_of));
	OP_FREE uint64_t *sums = xcalloc(columns->count, sizeof(*sums));
	struct writer writer = { .out = out, .xml = xml, .columns = columns, .class_of = class_of, .sums = sums };

	op_sort(items, count, sizeof(*items), compare_items);
	find_classes(&writer);
	put_head(&writer);
	if (writer.has_classes)
		put_classes(&writer);
	put_applications(&writer, items, count);
	put_symbol_table(&writer);
	if (xml->layout->details)
		put_detail_tables(&writer);
	fputs("</profile>\n", out);
	OP_EACH(symbol, &writer.symbols)
		free(symbol->details.items);
	free(writer.symbols.items);
	op_intern_deinit(&writer.symbol_keys);
	op_intern_deinit(&writer.classes);
}

static void put_graph(FILE *out, const struct pp_xml *xml)
{
	PP_ARCS struct pp_arcs arcs;
	size_t count = 0;

	pp_arcs_init(&arcs, xml->calls);
	OP_FREE struct item *items = xcalloc(arcs.sorted.count, sizeof(*items));

	OP_EACH(block, &arcs.sorted)
		if (pp_block_is_shown(&arcs, *block, xml->include_symbols, xml->layout->threshold))
			items[count++] =
				(struct item){ pp_function_row(xml->profile, (*block)->function, (*block)->self),
				               *block, block - arcs.sorted.items };
	put_profile(out, xml, items, count);
}

void pp_format_xml(FILE *out, const struct pp_xml *xml)
{
	if (xml->calls) {
		put_graph(out, xml);
		return;
	}
	OP_FREE struct item *items = xcalloc(xml->profile->rows.count, sizeof(*items));

	pp_sort_rows(xml->profile, &(struct pp_order){ 0 });
	for (size_t i = 0; i < xml->profile->rows.count; i++)
		items[i] = (struct item){ xml->profile->rows.items[i], NULL, i };
	put_profile(out, xml, items, xml->profile->rows.count);
}
