/* opreport: where the samples are, by application, image, symbol, file, line or address. */
#include "libpp/format/databases.h"
#include "libpp/format/format.h"
#include "libpp/sort.h"
#include "pp/reader.h"

enum format { TEXT, JSON, CSV };

struct opreport {
	struct pp_reader reader;
	int symbols, details, debug_info, show_address, accumulated, global_percent, long_filenames, no_header;
	int reverse_sort, inlines, why, databases;
	char **output, **sort, **format, **by;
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

static struct op_error *choose_rows(struct opreport *self, const struct pp_order *order)
{
	static const char *const grains[] = { "app", "image", "symbol", "file", "line", NULL };
	struct pp_profile_options *options = &self->reader.profile_options;
	unsigned grain = self->symbols || self->details || self->inlines || self->why ? PP_BY_SYMBOL : PP_SUMMARY;

	OP_TRY(op_option_choice("by", self->by, grains, &grain));
	bool has_names = grain == PP_BY_SYMBOL || grain == PP_BY_LINE || grain == PP_BY_FILE;
	const struct {
		bool refused;
		const char *what;
	} rules[] = {
		{ self->details && (!has_names || grain == PP_BY_FILE), "--details" },
		{ self->show_address && (!has_names || grain == PP_BY_FILE), "--show-address" },
		{ self->debug_info && !has_names, "--debug-info" },
		{ self->accumulated && grain == PP_SUMMARY, "--accumulated" },
		{ self->reader.include_symbols && !has_names, "--include-symbols" },
		{ self->reader.exclude_symbols && !has_names, "--exclude-symbols" },
		{ sorts_by(order, PP_SORT_VMA) && !has_names, "--sort=vma" },
		{ self->inlines && !has_names, "--inline" },
		{ self->why && !has_names, "--why" },
	};

	for (size_t i = 0; i < OP_COUNT(rules); i++)
		if (rules[i].refused)
			return op_error_hint(op_fail_usage("%s needs rows of symbols", rules[i].what),
			                     self->by ? "Use --by=symbol." : "Add --symbols (-l).");
	if (self->global_percent && grain != PP_SUMMARY && !self->details)
		return op_fail_usage(
			"--global-percent is for the summary and --details; a symbol's percentage is global already");
	options->grain = grain;
	options->points = self->details;
	options->lines = self->debug_info || sorts_by(order, PP_SORT_DEBUG);
	options->inlines = self->inlines;
	return NULL;
}

static struct op_error *report(struct opreport *self, struct op_tool *tool, const struct pp_order *order,
                               enum format format)
{
	struct pp_reader *reader = &self->reader;
	const char *path = op_option_last(self->output);
	ODB_WINDOW struct odb_window merged = { 0 };
	PP_PROFILE struct pp_profile profile = { 0 };
	bool is_summary = reader->profile_options.grain == PP_SUMMARY && format == TEXT;
	struct pp_layout layout = {
		.header = !self->no_header,
		.addresses = self->show_address || self->details,
		.accumulated = self->accumulated,
		.details = self->details,
		.lines = self->debug_info,
		.long_names = self->long_filenames,
		.global_percent = self->global_percent,
		.reverse = self->reverse_sort,
		.keep_order = order->count && order->keys[0] == PP_SORT_APP,
		.threshold = reader->threshold_percent,
	};
	FILE *out;

	OP_TRY(pp_input_merge(&reader->input, &merged));
	OP_TRY(pp_profile_init(&profile, &merged, &reader->search, &reader->profile_options));
	if (!is_summary)
		pp_profile_cut(&profile, layout.threshold);
	pp_sort_rows(&profile, order);

	OP_TRY(op_output_open(path, &out));
	(self->why        ? pp_format_why
	 : format == JSON ? pp_format_json
	 : format == CSV  ? pp_format_csv
	 : is_summary     ? pp_format_summary
	                  : pp_format_table)(out, &profile, &layout);
	if (format == CSV || (format == TEXT && self->no_header))
		pp_header_notes(&profile, &tool->notes);
	if (!self->why)
		pp_profile_advise(&profile, &tool->notes);
	return op_output_close(path, out);
}

static struct op_error *list_databases(struct opreport *self, enum format format)
{
	const char *path = op_option_last(self->output);
	FILE *out;

	OP_TRY(op_output_open(path, &out));
	struct op_error *error = pp_format_databases(out, &self->reader.input, format == JSON);
	struct op_error *unwritten = op_output_close(path, out);

	if (error)
		op_error_clear(&unwritten);
	return error ? error : unwritten;
}

static struct op_error *run(struct op_tool *tool, void *context)
{
	static const char *const formats[] = { "text", "json", "csv", NULL };
	struct opreport *self = context;
	struct pp_order order;
	unsigned format;

	OP_TRY(pp_choose_format(self->format, op_option_last(self->output), formats, &format));
	OP_TRY(parse_order(self, &order));
	OP_TRY(choose_rows(self, &order));
	if ((self->why && (format != TEXT || self->databases)) || (self->databases && format == CSV))
		return op_fail_usage("--why is a text report of its own, and --databases is one in text or JSON");
	OP_TRY(pp_reader_open(&self->reader, tool));
	if (self->reader.exclude_dependent && self->reader.profile_options.merging.lib &&
	    !self->reader.profile_options.merging.cpu)
		return op_fail_usage("--exclude-dependent leaves no libraries for --merge=lib");
	OP_TRY(self->databases ? list_databases(self, format) : report(self, tool, &order, format));
	return pp_input_damage(&self->reader.input);
}

int main(int argc, const char **argv)
{
	struct opreport self = { 0 };
	struct poptOption rows[] = {
		OP_FLAG("symbols", 'l', &self.symbols, "a row for each symbol"),
		OP_FLAG("details", 'd', &self.details, "and one for each sampled address"),
		OP_OPTION("by", 0, &self.by, "WHAT", "a row for each app, image, symbol, file or line"),
		OP_FLAG("inline", 0, &self.inlines, "inlined functions get their own rows"),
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
		          "text, json or csv (default: the output file's extension, else text)"),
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
		.synopsis = "[OPTION...] [PROFILE SPECIFICATION]",
		.epilogue = PP_SPEC_HELP "Example:\n  opreport -l -t 1 ./my-program\n",
		.options = options,
	};

	pp_reader_init(&self.reader);
	int status = op_tool_main(&tool, argc, argv, run, &self);
	pp_reader_deinit(&self.reader);
	return status;
}
