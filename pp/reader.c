#include "pp/reader.h"

#include "libop/file.h"

#include <errno.h>
#include <unistd.h>

void pp_reader_init(struct pp_reader *reader)
{
	const struct poptOption where[OP_COUNT(reader->where_options)] = {
		OP_OPTION("session-dir", 0, &reader->session_dir, "DIR",
		          "read DIR (default: ./oprofile_data, else /var/lib/oprofile)"),
		OP_OPTION("root", 'R', &reader->root, "DIR", "find the profiled machine's files under DIR"),
		OP_OPTION("image-path", 'p', &reader->image_path, "LIST",
		          "also look for binaries in these directories"),
		OP_OPTION("debug-dir", 0, &reader->debug_dir, "DIR", "one more root for debug files; repeatable"),
		OP_FLAG("exclude-dependent", 'x', &reader->exclude_dependent,
		        "leave out an application's libraries and kernel time"),
		OP_FLAG("oprofile-data", 0, &reader->oprofile_data,
		        "read OProfile's samples, even where opscope has some too"),
		OP_FLAG("ignore-mtime", 0, &reader->ignore_mtime,
		        "name OProfile's samples from files of another date, with a warning"),
		OP_OPTION("verbose", 'V', &reader->verbose, "LIST", "accepted for OProfile's sake; see opreport --why"),
	};
	const struct poptOption symbols[OP_COUNT(reader->symbol_options)] = {
		OP_OPTION("merge", 'm', &reader->merge, "LIST", "add up: cpu, lib, tid, tgid, unitmask or all"),
		OP_OPTION("include-symbols", 'i', &reader->include_symbols, "LIST",
		          "only these symbols (names or globs)"),
		OP_OPTION("exclude-symbols", 'e', &reader->exclude_symbols, "LIST", "all but these symbols"),
		OP_OPTION("threshold", 't', &reader->threshold, "PERCENT", "leave out what has a smaller share"),
		OP_OPTION("demangle", 'D', &reader->demangle, "STYLE", "none, normal (default) or smart"),
	};
	const struct poptOption sources[OP_COUNT(reader->source_options)] = {
		OP_OPTION("source-map", 0, &reader->source_map, "FROM=TO",
		          "sources built under FROM are now under TO; repeatable"),
		OP_OPTION("search-dirs", 'd', &reader->search_dirs, "LIST", "look for sources in these directories"),
		OP_OPTION("base-dirs", 'b', &reader->base_dirs, "LIST",
		          "strip these from source paths before searching"),
	};

	reader->now = op_now(CLOCK_REALTIME);
	memcpy(reader->where_options, where, sizeof(where));
	memcpy(reader->symbol_options, symbols, sizeof(symbols));
	memcpy(reader->source_options, sources, sizeof(sources));
}

static struct op_error *parse_merging(char *const *values, struct pp_merging *merging)
{
	static const char *const choices[] = { "cpu", "tid", "tgid", "unitmask", "lib", "library", "all", NULL };
	bool *flags[] = { &merging->cpu,       &merging->tid, &merging->tgid,
		          &merging->unit_mask, &merging->lib, &merging->lib };
	OP_STRINGS struct op_strings items = { 0 };
	unsigned choice = 0;

	op_option_list(values, &items);
	OP_EACH(item, &items) {
		OP_TRY(op_error_prefix(op_parse_choice(*item, choices, &choice), "--merge"));
		for (size_t i = 0; i < OP_COUNT(flags); i++)
			*flags[i] |= choice == i || choice == OP_COUNT(flags);
	}
	return NULL;
}

/* A pasted C++ name has commas of its own, so the whole value counts too. */
static void add_symbols(char *const *values, struct op_strings *patterns)
{
	op_option_list(values, patterns);
	for (; values && *values; values++)
		op_note(patterns, "%s", *values);
}

static struct op_error *parse_symbol_options(struct pp_reader *reader)
{
	static const char *const styles[] = { "normal", "none", "smart", NULL };
	struct pp_profile_options *options = &reader->profile_options;
	const char *threshold = op_option_last(reader->threshold);
	unsigned style = 0;
	char *end;

	OP_TRY(parse_merging(reader->merge, &options->merging));
	OP_TRY(op_option_choice("demangle", reader->demangle, styles, &style));
	options->demangle = style;
	add_symbols(reader->include_symbols, &options->include_symbols);
	add_symbols(reader->exclude_symbols, &options->exclude_symbols);
	if (!threshold)
		return NULL;
	reader->threshold_percent = strtod(threshold, &end);
	if (end == threshold || end[*end == '%'] ||
	    !(reader->threshold_percent >= 0 && reader->threshold_percent <= 100))
		return op_fail_usage("--threshold: '%s' is not a percentage from 0 to 100, such as 0.5", threshold);
	return NULL;
}

static struct op_error *note_verbose(char *const *values, struct op_strings *notes)
{
	static const char *const topics[] = { "all", "debug", "bfd", "level1", "sfile", "stats", "xml", NULL };
	OP_STRINGS struct op_strings items = { 0 };
	unsigned topic;

	op_option_list(values, &items);
	OP_EACH(item, &items)
		OP_TRY(op_error_prefix(op_parse_choice(*item, topics, &topic), "--verbose"));
	if (values)
		op_note(notes, "--verbose has no effect; opreport --why shows which files were tried, and --databases "
		               "which samples were read");
	return NULL;
}

static void add_directories(const char *option, char *const *values, struct op_strings *directories,
                            struct op_strings *notes)
{
	OP_STRINGS struct op_strings items = { 0 };

	op_option_list(values, &items);
	OP_EACH(item, &items) {
		if (access(*item, F_OK))
			op_note(notes, "warning: --%s: %s: %s", option, *item, strerror(errno));
		op_strings_take(directories, op_absolute_path(*item));
	}
}

static struct op_error *open_side(const struct pp_reader *reader, struct op_tool *tool,
                                  const struct op_strings *arguments, struct pp_side *side)
{
	side->spec.now = reader->now;
	OP_TRY(pp_spec_init(&side->spec, arguments));
	side->spec.exclude_dependent = reader->exclude_dependent;
	OP_TRY(pp_input_init(&side->input, &side->spec, op_option_last(reader->session_dir), &tool->notes));
	OP_TRY(pp_search_init(&side->search, &side->input, op_option_last(reader->root)));
	side->input.only_inherited = reader->oprofile_data;
	side->input.places.ignores_mtime = reader->ignore_mtime;
	add_directories("image-path", reader->image_path, &side->search.image_paths, &tool->notes);
	add_directories("debug-dir", reader->debug_dir, &side->search.debug_dirs, &tool->notes);
	return NULL;
}

struct op_error *pp_reader_open_baseline(struct pp_reader *reader, struct op_tool *tool,
                                         const struct op_strings *arguments)
{
	return open_side(reader, tool, arguments, &reader->baseline);
}

struct op_error *pp_reader_open(struct pp_reader *reader, struct op_tool *tool, const struct op_strings *arguments)
{
	OP_TRY(parse_symbol_options(reader));
	OP_TRY(note_verbose(reader->verbose, &tool->notes));
	if (reader->base_dirs && !reader->search_dirs)
		return op_fail_usage("--base-dirs needs --search-dirs");
	for (char **mapping = reader->source_map; mapping && *mapping; mapping++)
		OP_TRY(pp_sources_map(&reader->sources, *mapping));
	OP_TRY(open_side(reader, tool, arguments, &reader->side));
	add_directories("search-dirs", reader->search_dirs, &reader->sources.search_dirs, &tool->notes);
	op_option_list(reader->base_dirs, &reader->sources.base_dirs);
	reader->sources.search = &reader->side.search;
	if (reader->is_quiet)
		op_strings_deinit(&tool->notes);
	op_tool_flush_notes(tool);
	return NULL;
}

static void side_deinit(struct pp_side *side)
{
	pp_search_deinit(&side->search);
	pp_input_deinit(&side->input);
	pp_spec_deinit(&side->spec);
}

void pp_reader_deinit(struct pp_reader *reader)
{
	pp_sources_deinit(&reader->sources);
	side_deinit(&reader->side);
	side_deinit(&reader->baseline);
	op_strings_deinit(&reader->profile_options.include_symbols);
	op_strings_deinit(&reader->profile_options.exclude_symbols);
}

struct op_error *pp_choose_format(char *const *format, const char *output, const char *const *formats, unsigned *index)
{
	const char *extension = output ? strrchr(output, '.') : NULL;

	*index = 0;
	if (extension && !format)
		op_failed(op_parse_choice(extension + 1, formats, index));
	return op_option_choice("format", format, formats, index);
}
