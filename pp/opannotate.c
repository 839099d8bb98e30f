/* opannotate: samples beside the source lines and instructions that they fell on. */
#include "libpp/annotate/annotate.h"
#include "libpp/sort.h"
#include "pp/reader.h"

#include <fcntl.h>

enum format { TEXT, JSON };

struct opannotate {
	struct pp_reader reader;
	int source, assembly, inlines;
	char **output_dir, **output_file, **format, **context, **include_file, **exclude_file, **objdump_params;
};

static void annotation_deinit(struct pp_annotation *annotation)
{
	pp_heat_deinit(&annotation->heat);
	free(annotation->disassembler_options);
	op_strings_deinit(&annotation->include_files);
	op_strings_deinit(&annotation->exclude_files);
}

static struct op_error *check_options(const struct opannotate *self, enum format format)
{
	if (!self->source && !self->assembly)
		return op_fail_usage("give --source (-s), --assembly (-a) or both");
	if (self->assembly && self->output_dir)
		return op_error_hint(op_fail_usage("--output-dir is for source alone"),
		                     "Use --output-file with --assembly.");
	if (self->assembly && (self->include_file || self->exclude_file))
		return op_error_hint(op_fail_usage("file filters are for source alone"),
		                     "Use --include-symbols with --assembly.");
	if (self->objdump_params && !self->assembly)
		return op_fail_usage("--objdump-params needs --assembly");
	if (self->output_dir && (self->output_file || format != TEXT))
		return op_fail_usage("--output-dir goes with neither --output-file nor --format");
	return NULL;
}

/* OProfile ran objdump. We call its disassembler, so only the options for that have a meaning. */
static void take_objdump_params(char *const *values, struct pp_annotation *annotation, struct op_strings *notes)
{
	OP_STRINGS struct op_strings items = { 0 };
	OP_STRINGS struct op_strings options = { 0 };
	bool is_option = false;

	op_option_list(values, &items);
	OP_EACH(item, &items) {
		for (char *rest = *item, *word; (word = op_next_word(&rest));) {
			const char *value = op_after(word, word[1] == '-' ? "--disassembler-options" : "-M");

			is_option = value || (is_option && *word != '-');
			value = value ? value + (*value == '=') : word;
			if (is_option && *value)
				op_strings_add(&options, value);
			else if (!is_option)
				op_note(notes,
				        "--objdump-params: %s has no effect, since objdump is not run; only -M has",
				        word);
		}
	}
	annotation->disassembler_options = options.count ? op_strings_join(&options, ",") : NULL;
}

static struct op_error *write_output(const struct opannotate *self, struct pp_annotation *annotation,
                                     enum format format)
{
	const char *path = op_option_last(self->output_file);
	FILE *out;

	if (self->output_dir)
		return pp_annotate_source_tree(op_option_last(self->output_dir), annotation);
	OP_EACH(file, &annotation->heat.files)
		if (path && pp_annotation_shows(annotation, file))
			pp_source_read(annotation->sources, file->source, file->image);
	if (path && pp_sources_include(annotation->sources, AT_FDCWD, path))
		return op_error_hint(op_fail("cannot write %s: it is the source itself", path),
		                     "Choose another --output-file.");
	OP_TRY(op_output_open(path, &out));
	(format == JSON   ? pp_annotate_json
	 : self->assembly ? pp_annotate_assembly
	                  : pp_annotate_source)(out, annotation);
	return op_output_close(path, out);
}

static struct op_error *run(struct op_tool *tool, void *context)
{
	static const char *const formats[] = { "text", "json", NULL };
	struct opannotate *self = context;
	struct pp_reader *reader = &self->reader;
	ODB_WINDOW struct odb_window merged = { 0 };
	PP_PROFILE struct pp_profile profile = { 0 };
	OP_AUTO(annotation_deinit)
	struct pp_annotation annotation = {
		.profile = &profile,
		.sources = &reader->sources,
		.source = self->source,
		.assembly = self->assembly,
		.inlines = self->inlines,
		.context = PP_ALL_LINES,
		.command_line = tool->command_line,
	};
	unsigned format;

	OP_TRY(pp_choose_format(self->format, op_option_last(self->output_file), formats, &format));
	OP_TRY(check_options(self, format));
	if (self->context)
		OP_TRY(op_error_prefix(op_parse_range(op_option_last(self->context), 0, INT32_MAX, &annotation.context),
		                       "--context"));
	take_objdump_params(self->objdump_params, &annotation, &tool->notes);
	op_option_list(self->include_file, &annotation.include_files);
	op_option_list(self->exclude_file, &annotation.exclude_files);
	OP_TRY(pp_reader_open(reader, tool, &tool->arguments));

	reader->profile_options.grain = PP_BY_SYMBOL;
	reader->profile_options.merging.lib = reader->profile_options.points = true;
	reader->profile_options.lines = self->source;
	OP_TRY(pp_input_merge(&reader->side.input, &merged));
	OP_TRY(pp_profile_init(&profile, &merged, &reader->side.search, &reader->profile_options));
	pp_profile_cut(&profile, reader->threshold_percent);
	pp_sort_rows(&profile, &(struct pp_order){ 0 });
	if (self->source)
		pp_heat_init(&annotation.heat, &profile, &reader->sources, self->inlines);
	if (self->source && !self->assembly && !annotation.heat.files.count && profile.rows.count)
		return op_error_hint(op_fail("none of the selected samples has a source line; most are in %s",
		                             profile.rows.items[0].binary->image->path),
		                     profile.rows.items[0].binary->image->kind == ODB_KERNEL
		                             ? "The kernel's lines need its vmlinux. opreport -c shows who called it."
		                             : "Build with -g or install the debug files, or use --assembly.");
	OP_TRY(write_output(self, &annotation, format));
	pp_profile_advise(&profile, &tool->notes);
	return pp_input_damage(&reader->side.input);
}

int main(int argc, const char **argv)
{
	struct opannotate self = { 0 };
	struct poptOption output[] = {
		OP_FLAG("source", 's', &self.source, "annotate source lines"),
		OP_FLAG("assembly", 'a', &self.assembly,
		        "annotate instructions; with --source, show the lines between them"),
		OP_FLAG("inline", 0, &self.inlines, "show inlined calls"),
		OP_OPTION("objdump-params", 0, &self.objdump_params, "PARAMS",
		          "with --assembly: objdump's -M options, such as -Mintel"),
		OP_OPTION("context", 0, &self.context, "N", "show only N lines around the sampled ones"),
		OP_OPTION("include-file", 0, &self.include_file, "LIST", "only these source files (names or globs)"),
		OP_OPTION("exclude-file", 0, &self.exclude_file, "LIST", "all but these source files"),
		OP_OPTION("format", 0, &self.format, "FORMAT",
		          "text or json (default: the output file's extension, else text)"),
		OP_OPTION("output-file", 0, &self.output_file, "FILE", "write to FILE"),
		OP_OPTION("output-dir", 'o', &self.output_dir, "DIR",
		          "write an annotated copy of each source file under DIR"),
		POPT_TABLEEND,
	};
	struct poptOption options[] = {
		OP_OPTION_GROUP(output, "Output:"),
		OP_OPTION_GROUP(self.reader.symbol_options, "Filters:"),
		OP_OPTION_GROUP(self.reader.where_options, "Samples and files:"),
		OP_OPTION_GROUP(self.reader.source_options, "Sources:"),
		POPT_TABLEEND,
	};
	struct op_tool tool = {
		.name = "opannotate",
		.synopsis = "-s|-a [OPTION...] [PROFILE SPECIFICATION]",
		.epilogue = PP_SPEC_HELP "Example:\n  opannotate -s --context=3 ./my-program\n",
		.options = options,
	};

	pp_reader_init(&self.reader);
	int status = op_tool_main(&tool, argc, argv, run, &self);
	pp_reader_deinit(&self.reader);
	return status;
}
