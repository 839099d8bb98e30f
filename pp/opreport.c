/* opreport: where the samples are, by application, image, symbol, file, line or address. */
#include "libop/when.h"
#include "libpp/difference.h"
#include "libpp/format/databases.h"
#include "libpp/format/graph.h"
#include "libpp/format/timed.h"
#include "libpp/format/xml.h"
#include "libpp/sort.h"
#include "pp/reader.h"

#include <malloc.h>
#include <unistd.h>

enum format { TEXT, JSON, CSV, XML, FOLDED, SVG, PPROF, HTML };
enum { MOST_TIME_ROWS = 60 };

struct opreport {
	struct pp_reader reader;
	int symbols, details, debug_info, show_address, accumulated, global_percent, long_filenames, no_header;
	int reverse_sort, inlines, why, databases, callgraph, calls, locks, xml;
	char **output, **sort, **format, **by;

	enum format chosen_format;
	struct pp_order order;
	bool compares;
	uint64_t step; /* of --by=time:STEP */
};

static struct op_error *parse_order(const struct opreport *self, struct pp_order *order)
{
	static const char *const keys[] = { "sample", "image", "app-name", "symbol", "debug", "vma", NULL };
	OP_STRINGS struct op_strings items = { 0 };
	unsigned key = 0;

	*order = (struct pp_order){ .reverse = self->reverse_sort };
	op_option_list(self->sort, &items);
	OP_EACH(item, &items) {
		OP_TRY(op_error_prefix(op_parse_choice(*item, keys, &key), "--sort"));
		pp_order_add(order, key);
	}
	return NULL;
}

static bool sorts_by(const struct pp_order *order, enum pp_sort_key key)
{
	for (size_t i = 0; i < order->count; i++)
		if (order->keys[i] == key)
			return true;
	return false;
}

static bool shows_stacks(const struct opreport *self)
{
	return self->callgraph || self->chosen_format >= FOLDED;
}

static bool is_timed(const struct opreport *self)
{
	return self->calls || self->locks;
}

static struct op_error *check_modes(const struct opreport *self)
{
	enum format format = self->chosen_format;
	const struct {
		bool refused;
		const char *why;
	} rules[] = {
		{ self->why && (format != TEXT || self->databases || self->callgraph || self->compares),
		  "--why is a text report of its own" },
		{ self->databases && (format > JSON || self->callgraph || self->compares),
		  "--databases is a report of its own, in text or JSON" },
		{ self->calls && self->locks, "--calls and --locks are two reports; the page has both" },
		{ is_timed(self) &&
		          (format > CSV || self->symbols || self->details || self->callgraph || self->by ||
		           self->sort || self->reverse_sort || self->why || self->databases || self->compares),
		  "--calls and --locks are reports of their own, in text, JSON or CSV, without another report's "
		  "options, an order or a difference" },
		{ shows_stacks(self) && (self->details || self->by || (self->sort && format >= FOLDED)),
		  "call stacks go with none of --details, --by and --sort, though --callgraph can be sorted" },
		{ self->xml && format != XML, "--xml is a format, and --format names another" },
		{ format == XML && (self->accumulated || self->global_percent || self->by || self->compares),
		  "XML has counts of symbols, and goes with none of --accumulated, --global-percent, --by and a "
		  "difference" },
		{ self->reader.threshold && (format == FOLDED || format == PPROF),
		  "folded and pprof hold every stack, and take no --threshold" },
		{ self->callgraph && format == CSV, "a call graph has no CSV form; use --format=json or folded" },
		{ self->compares && self->details,
		  "a difference has no --details, since the builds' addresses differ" },
		{ self->compares && (format == PPROF || (self->callgraph && format < FOLDED)),
		  "a difference of stacks needs --format=svg, html or folded" },
		{ format == PPROF && !self->output && isatty(STDOUT_FILENO), "pprof's format is binary; give -o FILE" },
	};

	for (size_t i = 0; i < OP_COUNT(rules); i++)
		if (rules[i].refused)
			return op_fail_usage("%s", rules[i].why);
	return NULL;
}

static struct op_error *parse_grain(struct opreport *self, unsigned *grain)
{
	static const char *const grains[] = {
		"app", "image", "symbol", "file", "line", "cgroup", "host", "time", NULL
	};
	const char *step = self->by ? op_after(op_option_last(self->by), "time:") : NULL;

	if (!step)
		return op_option_choice("by", self->by, grains, grain);
	*grain = PP_BY_TIME;
	if (!op_parse_interval(step, &self->step) || self->step < OP_SECOND)
		return op_fail_usage("--by=time: '%s' is not a step of a second or more, such as 10m or 1h", step);
	return NULL;
}

static struct op_error *choose_rows(struct opreport *self, const struct pp_order *order)
{
	struct pp_profile_options *options = &self->reader.profile_options;
	unsigned grain = self->symbols || self->details || self->inlines || self->why || shows_stacks(self) ||
	                                 is_timed(self) || self->chosen_format == XML
	                         ? PP_BY_SYMBOL
	                         : PP_SUMMARY;

	OP_TRY(parse_grain(self, &grain));
	if (grain == PP_BY_TIME && self->compares)
		return op_error_hint(op_fail_usage("a difference has no rows of time"),
		                     "Compare two spans with -l { until:TIME } { since:TIME }.");
	bool has_names = grain == PP_BY_SYMBOL || grain == PP_BY_LINE || grain == PP_BY_FILE;
	const struct {
		bool refused;
		const char *what;
	} rules[] = {
		{ self->details && (!has_names || grain == PP_BY_FILE), "--details" },
		{ self->show_address && (!has_names || grain == PP_BY_FILE), "--show-address" },
		{ self->debug_info && !has_names, "--debug-info" },
		{ self->accumulated && grain == PP_SUMMARY, "--accumulated" },
		{ self->reader.include_symbols && !has_names && !pp_is_by_label(grain), "--include-symbols" },
		{ self->reader.exclude_symbols && !has_names && !pp_is_by_label(grain), "--exclude-symbols" },
		{ sorts_by(order, PP_SORT_VMA) && !has_names, "--sort=vma" },
		{ self->inlines && !has_names, "--inline" },
		{ self->why && !has_names, "--why" },
		{ self->compares && grain == PP_SUMMARY, "a difference" },
	};

	for (size_t i = 0; i < OP_COUNT(rules); i++)
		if (rules[i].refused)
			return op_error_hint(op_fail_usage("%s needs rows of symbols", rules[i].what),
			                     self->by ? "Use --by=symbol." : "Add --symbols (-l).");
	if (self->global_percent && grain != PP_SUMMARY && !self->details && !self->callgraph)
		return op_fail_usage(
			"--global-percent is for the summary and --details; a symbol's percentage is global already");
	options->grain = grain;
	options->points = self->details || self->chosen_format == HTML;
	options->lines = self->debug_info || sorts_by(order, PP_SORT_DEBUG) || self->chosen_format == HTML;
	options->inlines = self->inlines && self->chosen_format < FOLDED;
	options->merging.all_axes = self->chosen_format == XML;
	/* A graph, or --why, has no room for a column per thread or CPU. */
	if (self->chosen_format >= FOLDED || self->why || is_timed(self))
		options->merging.cpu = options->merging.tgid = true;
	return NULL;
}

static void add_xml_list(struct op_facts *options, const char *name, char *const *values)
{
	OP_FREE char *list =
		values ? op_strings_join(&(struct op_strings){ (char **)values, countargv(values) }, ",") : NULL;

	op_facts_set(options, name, list);
}

/* `calls` is NULL without --callgraph. */
static struct op_error *write_xml(const struct opreport *self, struct op_tool *tool, struct pp_profile *profile,
                                  const struct pp_calls *calls, const struct pp_layout *layout)
{
	const struct pp_reader *reader = &self->reader;
	const char *path = op_option_last(self->output);
	OP_FREE char *selection = op_strings_join(&tool->arguments, ",");
	OP_AUTO(op_facts_deinit) struct op_facts options = { 0 };
	FILE *out;

	op_facts_set(&options, "session", *selection ? selection : NULL);
	op_facts_set(&options, "debuginfo", self->debug_info ? "true" : NULL);
	op_facts_set(&options, "details", self->details ? "true" : NULL);
	op_facts_set(&options, "excludedependent", reader->exclude_dependent ? "true" : NULL);
	add_xml_list(&options, "excludesymbols", reader->exclude_symbols);
	add_xml_list(&options, "imagepath", reader->image_path);
	add_xml_list(&options, "includesymbols", reader->include_symbols);
	add_xml_list(&options, "merge", reader->merge);
	if (self->sort || self->reverse_sort)
		op_note(&tool->notes, "XML has one order, so --sort and --reverse-sort have no effect");
	if (!calls)
		pp_profile_cut(profile, layout->threshold);
	OP_TRY(op_output_open(path, &out));
	pp_format_xml(out, &(struct pp_xml){ profile, calls, layout, &reader->profile_options.include_symbols, &options,
	                                     tool->command_line });
	return op_output_close(path, out);
}

static struct op_error *write_stacks(struct opreport *self, struct op_tool *tool, struct pp_profile *profile,
                                     const struct pp_layout *layout)
{
	static void (*const writers[])(FILE *, struct pp_calls *, const struct pp_graph_options *) = {
		[TEXT] = pp_format_callgraph, [JSON] = pp_format_callgraph_json, [FOLDED] = pp_format_folded,
		[SVG] = pp_format_svg,        [PPROF] = pp_format_pprof,         [HTML] = pp_format_html,
	};
	const struct pp_profile_options *typed = &self->reader.profile_options;
	const char *path = op_option_last(self->output);
	enum format format = self->chosen_format;
	const struct odb_stacks *stacks = &profile->window->stacks;
	PP_CALLS struct pp_calls calls = { 0 };
	FILE *out;

	if (!stacks->counts.used && !stacks->arcs.used && format < FOLDED)
		return op_error_hint(op_fail("the selected samples have no call stacks"),
		                     "Record with opctl --start --callgraph.");
	if (stacks->arcs.used && format >= FOLDED)
		op_note(&tool->notes,
		        "OProfile kept single calls and no stacks, so each of its samples shows only its own "
		        "function; opreport --callgraph shows the calls");
	else if (!stacks->counts.used && format >= FOLDED)
		op_note(&tool->notes, "the samples have no call stacks, so each shows only its own function; record "
		                      "with --callgraph");
	if ((format == FOLDED || format == SVG) && profile->columns.count > 1)
		op_note(&tool->notes, "showing %s, the first of several events; event:NAME selects another",
		        profile->columns.events.items[0].first->name);
	OP_TRY(pp_calls_init(&calls, profile,
	                     &(struct pp_calls_options){ self->inlines || format >= FOLDED, typed->merging.lib,
	                                                 &typed->include_symbols, &typed->exclude_symbols,
	                                                 format < FOLDED }));
	if (format == XML)
		return write_xml(self, tool, profile, &calls, layout);
	OP_TRY(op_output_open(path, &out));
	writers[format](out, &calls,
	                &(struct pp_graph_options){ layout, &typed->include_symbols, &self->reader.sources,
	                                            tool->command_line });
	return op_output_close(path, out);
}

static struct op_error *write_rows(struct opreport *self, struct pp_profile *profile, const struct pp_layout *layout)
{
	const char *path = op_option_last(self->output);
	enum format format = self->chosen_format;
	bool is_summary = profile->options->grain == PP_SUMMARY && format == TEXT;
	FILE *out;

	if (!is_summary)
		pp_profile_cut(profile, layout->threshold);
	OP_TRY(op_output_open(path, &out));
	(self->why        ? pp_format_why
	 : format == JSON ? pp_format_json
	 : format == CSV  ? pp_format_csv
	 : is_summary     ? pp_format_summary
	                  : pp_format_table)(out, profile, layout);
	return op_output_close(path, out);
}

static struct op_error *write_timed(struct opreport *self, struct pp_profile *profile, const struct pp_layout *layout)
{
	const struct pp_profile_options *typed = &self->reader.profile_options;
	const struct pp_timed_filter filter = { &typed->include_symbols, &typed->exclude_symbols, layout->threshold };
	const char *path = op_option_last(self->output);
	PP_TIMED struct pp_timed rows = { 0 };
	PP_TIMED struct pp_timed tree = { 0 };
	struct pp_probe_cost cost;
	FILE *out;

	pp_timed_init(&rows, profile, self->locks ? PP_LOCKS : PP_FUNCTIONS, &filter);
	if (self->calls)
		pp_timed_init(&tree, profile, PP_CALL_TREE, &filter);
	if (!rows.rows.count)
		return op_error_hint(
			op_fail("the selection has no %s", self->locks ? "locks" : "calls of probed functions"),
			"%s with %s.",
			pp_probe_cost(profile->window, &cost) ? "Widen it, or run the workload" : "Record",
			self->locks ? "--locks" : "--probe=IMAGE:FUNCTION");
	OP_TRY(op_output_open(path, &out));
	(self->chosen_format == JSON ? pp_format_timed_json
	 : self->chosen_format == CSV
	         ? pp_format_timed_csv
	         : pp_format_timed)(out, profile, (struct pp_timed[]){ rows, tree }, 1 + self->calls, layout);
	return op_output_close(path, out);
}

static struct op_error *load(const struct opreport *self, struct pp_side *side,
                             const struct pp_profile_options *options, struct odb_window *merged,
                             struct pp_profile *profile)
{
	side->input.stacks = shows_stacks(self) || is_timed(self);
	side->input.sums =
		options->grain == PP_SUMMARY || options->grain <= PP_BY_IMAGE ||
		(pp_is_by_label(options->grain) && !options->include_symbols.count && !options->exclude_symbols.count);
	side->input.by_cgroup = options->grain == PP_BY_CGROUP;
	side->input.by_host = options->grain == PP_BY_HOST;
	side->input.timeline.step = self->step;
	side->input.most_slots = options->grain == PP_BY_TIME                     ? MOST_TIME_ROWS
	                         : self->chosen_format == HTML && !self->compares ? PP_PAGE_SLOTS
	                                                                          : 0;
	OP_TRY(pp_input_merge(&side->input, merged));
	return pp_profile_init(profile, merged, &side->search, options);
}

static struct op_error *report(struct opreport *self, struct op_tool *tool)
{
	struct pp_profile_options options = self->reader.profile_options;
	enum format format = self->chosen_format;
	ODB_WINDOW struct odb_window earlier = { 0 };
	ODB_WINDOW struct odb_window merged = { 0 };
	PP_PROFILE struct pp_profile baseline = { 0 };
	PP_PROFILE struct pp_profile profile = { 0 };
	struct pp_layout layout = {
		.header = !self->no_header,
		.addresses = self->show_address || self->details,
		.accumulated = self->accumulated,
		.details = self->details,
		.lines = self->debug_info,
		.long_names = self->long_filenames,
		.global_percent = self->global_percent,
		.reverse = self->reverse_sort,
		.keep_order = self->order.count && self->order.keys[0] == PP_SORT_APP,
		.threshold = self->reader.threshold_percent,
		.order = self->order,
	};

	/* The symbol filters then choose whole stacks, by any of their functions. */
	if (shows_stacks(self) || is_timed(self))
		options.include_symbols = options.exclude_symbols = (struct op_strings){ 0 };
	if (self->compares)
		OP_TRY(op_error_prefix(load(self, &self->reader.baseline, &options, &earlier, &baseline),
		                       "the first profile"));
	OP_TRY(load(self, &self->reader.side, &options, &merged, &profile));
	if (self->compares)
		OP_TRY(pp_profile_compare(&profile, &baseline));
	pp_sort_rows(&profile, &self->order);
	OP_TRY(is_timed(self)       ? write_timed(self, &profile, &layout)
	       : shows_stacks(self) ? write_stacks(self, tool, &profile, &layout)
	       : format == XML      ? write_xml(self, tool, &profile, NULL, &layout)
	                            : write_rows(self, &profile, &layout));
	if (format == CSV || format == XML || format == FOLDED || (format != JSON && self->no_header))
		pp_header_notes(&profile, &tool->notes);
	if (!self->why && !is_timed(self))
		pp_profile_advise(&profile, &tool->notes);
	return NULL;
}

static struct op_error *list_databases(struct opreport *self, enum format format)
{
	const char *path = op_option_last(self->output);
	FILE *out;

	OP_TRY(op_output_open(path, &out));
	struct op_error *error = pp_format_databases(out, &self->reader.side.input, format == JSON);
	struct op_error *unwritten = op_output_close(path, out);

	if (error)
		op_error_clear(&unwritten);
	return error ? error : unwritten;
}

static struct op_error *run(struct op_tool *tool, void *context)
{
	static const char *const formats[] = { "text", "json", "csv", "xml", "folded", "svg", "pprof", "html", NULL };
	struct opreport *self = context;
	const struct pp_merging *merging = &self->reader.profile_options.merging;
	const char *output = op_option_last(self->output);
	OP_STRINGS struct op_strings before = { 0 };
	OP_STRINGS struct op_strings after = { 0 };
	unsigned format;

	OP_TRY(pp_choose_format(self->format, output, formats, &format));
	self->chosen_format = !self->format && output && op_ends_with(output, ".pb.gz") ? PPROF : format;
	if (format == XML && !self->format) /* only -X asks for it; a file's name does not */
		self->chosen_format = TEXT;
	if (self->xml && !self->format)
		self->chosen_format = XML;
	OP_TRY(pp_spec_split(&tool->arguments, &before, &after, &self->compares));
	OP_TRY(check_modes(self));
	OP_TRY(parse_order(self, &self->order));
	OP_TRY(choose_rows(self, &self->order));
	if (self->compares) {
		self->reader.baseline.spec.other = &after;
		self->reader.side.spec.other = &before;
		OP_TRY(pp_reader_open_baseline(&self->reader, tool, &before));
	}
	OP_TRY(pp_reader_open(&self->reader, tool, &after));
	if (self->reader.exclude_dependent && merging->lib && !merging->cpu)
		return op_fail_usage("--exclude-dependent leaves no libraries for --merge=lib");
	OP_TRY(self->databases ? list_databases(self, self->chosen_format) : report(self, tool));
	OP_TRY(pp_input_damage(&self->reader.baseline.input));
	return pp_input_damage(&self->reader.side.input);
}

int main(int argc, const char **argv)
{
	struct opreport self = { 0 };
	struct poptOption rows[] = {
		OP_FLAG("symbols", 'l', &self.symbols, "a row for each symbol"),
		OP_FLAG("details", 'd', &self.details, "and one for each sampled address"),
		OP_FLAG("callgraph", 'c', &self.callgraph, "each symbol with its callers and callees"),
		OP_OPTION("by", 0, &self.by, "WHAT",
		          "a row for each app, image, symbol, file, line, cgroup, host or time[:STEP]"),
		OP_FLAG("inline", 0, &self.inlines, "inlined functions get their own rows"),
		OP_FLAG("calls", 0, &self.calls, "counts and times of the functions that --probe named"),
		OP_FLAG("locks", 0, &self.locks, "waits and holds of each lock, by thread and call site"),
		OP_FLAG("why", 0, &self.why, "explain the samples that have no name"),
		OP_FLAG("databases", 0, &self.databases, "list each window's per-image databases"),
		POPT_TABLEEND,
	};
	struct poptOption layout[] = {
		OP_FLAG("debug-info", 'g', &self.debug_info, "show source files and lines"),
		OP_FLAG("show-address", 'w', &self.show_address, "show link-time addresses"),
		OP_FLAG("accumulated", 'a', &self.accumulated, "show running totals"),
		OP_FLAG("global-percent", '%', &self.global_percent, "indented rows show their share of the whole"),
		OP_FLAG("long-filenames", 'f', &self.long_filenames, "show whole paths"),
		OP_FLAG("no-header", 'n', &self.no_header, "print only the rows"),
		OP_OPTION("sort", 's', &self.sort, "LIST",
		          "by sample (default), image, app-name, symbol, debug or vma"),
		OP_FLAG("reverse-sort", 'r', &self.reverse_sort, "reverse the order"),
		OP_OPTION("format", 0, &self.format, "FORMAT",
		          "text, json, csv, xml, folded, svg, pprof or html (default: by the output file's extension)"),
		OP_FLAG("xml", 'X', &self.xml, "the same as --format=xml, in OProfile's schema"),
		OP_OPTION("source-map", 0, &self.reader.source_map, "FROM=TO",
		          "for html: sources built under FROM are now under TO"),
		OP_OPTION("output-file", 'o', &self.output, "FILE", "write to FILE"),
		POPT_TABLEEND,
	};
	struct poptOption options[] = {
		OP_OPTION_GROUP(rows, "Rows (default: each application, with its images):"),
		OP_OPTION_GROUP(layout, "Layout:"),
		OP_OPTION_GROUP(self.reader.symbol_options, "Filters:"),
		OP_OPTION_GROUP(self.reader.where_options, "Samples and files:"),
		POPT_TABLEEND,
	};
	struct op_tool tool = {
		.name = "opreport",
		.synopsis = "[OPTION...] [PROFILE SPECIFICATION] [{ BEFORE } { AFTER }]",
		.epilogue = PP_SPEC_HELP
		"Example:\n  opreport -l -t 1 ./my-program\n  opreport -o profile.html\n  "
		"opreport --by=cgroup since:02:00 until:02:10\n  opreport -l since:2h { until:1h } { since:1h }\n",
		.options = options,
	};

	/* Each image's tables then reuse the memory of the last, and not fresh pages. */
	mallopt(M_MMAP_THRESHOLD, 16 << 20);
	mallopt(M_TRIM_THRESHOLD, 64 << 20);
	pp_reader_init(&self.reader);
	int status = op_tool_main(&tool, argc, argv, run, &self);
	pp_reader_deinit(&self.reader);
	return status;
}
