/* opgprof: one binary's samples as a gmon.out for gprof. */
#include "libop/naming.h"
#include "libpp/format/format.h"
#include "libpp/format/gmon.h"
#include "pp/reader.h"

#include <inttypes.h>

enum { MAX_LISTED = 6 };

struct opgprof {
	struct pp_reader reader;
	char **output;
};

static bool is_named(const struct pp_spec *spec, const struct odb_image *image)
{
	static const enum pp_tag tags[] = { PP_LIB_IMAGE, PP_PATH, PP_IMAGE };

	for (size_t i = 0; i < OP_COUNT(tags); i++)
		if (spec->texts[tags[i]].count)
			return op_path_matches(&spec->texts[tags[i]], image->path) ||
			       (image->kind == ODB_KERNEL && op_kernel_matches(&spec->texts[tags[i]]));
	return false;
}

static bool is_application(const struct odb_window *window, const struct odb_image *image)
{
	for (size_t i = 0; i < op_intern_count(&window->contexts); i++)
		if (strcmp(odb_context_text(window, odb_window_context(window, i), ODB_APP), image->path) == 0)
			return true;
	return false;
}

/* A program's name selects its libraries too, but means the program. So does no name, if only one was sampled. */
static struct op_error *choose_binary(const struct pp_profile *profile, size_t *chosen)
{
	const struct pp_spec *spec = profile->input->spec;
	bool has_names = spec->texts[PP_LIB_IMAGE].count || spec->texts[PP_PATH].count || spec->texts[PP_IMAGE].count;
	OP_STRINGS struct op_strings paths = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < profile->window->databases.count; i++) {
		const struct odb_image *image = profile->binaries[i].image;

		if (!profile->coverage[i].samples ||
		    !(has_names ? is_named(spec, image) : is_application(profile->window, image)))
			continue;
		*chosen = i;
		if (count++ < MAX_LISTED)
			op_note(&paths, "%s", image->path);
	}
	OP_FREE char *list = op_strings_join(&paths, ", ");

	if (!count)
		return op_fail(
			"the selected program has no samples in its own code; opreport lists the images that have");
	if (count > 1 && paths.count == 1)
		return op_error_hint(op_fail("several builds of %s were sampled, and gmon.out is for one", list),
		                     "Select one with since:, until: or session:.");
	if (count > 1)
		return op_error_hint(op_fail("gmon.out is for one binary, and %zu are selected: %s%s", count, list,
		                             count > MAX_LISTED ? ", ..." : ""),
		                     "Name one of them.");
	return NULL;
}

static struct op_error *check_events(const struct pp_columns *columns)
{
	if (columns->count == 1)
		return NULL;
	return op_error_hint(op_fail("gmon.out is for one event, and %zu are selected", columns->count),
	                     "Select one, as with event:%s or unit-mask:.", columns->events.items[0].first->name);
}

static struct op_error *write_gmon(const struct opgprof *self, struct op_tool *tool, const struct pp_profile *profile,
                                   struct pp_binary *binary)
{
	const char *path = self->output ? op_option_last(self->output) : "gmon.out";
	struct pp_gmon gmon = { 0 };
	FILE *out = NULL;
	struct op_error *error = pp_format_gmon(profile, binary, self->reader.threshold_percent, &gmon);

	if (!error && !(error = op_output_open(path, &out))) {
		fwrite(gmon.content.items, 1, gmon.content.count, out);
		error = op_output_close(path, out);
	}
	op_buffer_deinit(&gmon.content);
	OP_TRY(error);
	if (binary->image->caveat)
		op_note(&tool->notes, "warning: %s", binary->image->caveat);
	if (gmon.left_out)
		op_note(&tool->notes, "left out %" PRIu64 " samples in code without a symbol, such as PLT stubs",
		        gmon.left_out);
	op_note(&tool->notes, "wrote %" PRIu64 " samples and %" PRIu64 " arcs; read them with: gprof %s%s %s",
	        gmon.samples, gmon.arcs, gmon.arcs ? "" : "-p ",
	        binary->files.code.is_original ? binary->files.code.place : binary->image->path, path);
	return NULL;
}

static struct op_error *run(struct op_tool *tool, void *context)
{
	struct opgprof *self = context;
	struct pp_reader *reader = &self->reader;
	struct pp_profile_options *options = &reader->profile_options;
	ODB_WINDOW struct odb_window merged = { 0 };
	PP_PROFILE struct pp_profile profile = { 0 };
	size_t chosen = 0;

	OP_TRY(pp_reader_open(reader, tool, &tool->arguments));
	options->grain = PP_BY_SYMBOL;
	options->merging = (struct pp_merging){ .cpu = true, .tgid = true, .lib = true };
	options->points = reader->side.input.stacks = true;
	OP_TRY(pp_input_merge(&reader->side.input, &merged));
	OP_TRY(pp_profile_init(&profile, &merged, &reader->side.search, options));
	OP_TRY(check_events(&profile.columns));
	OP_TRY(choose_binary(&profile, &chosen));
	pp_header_notes(&profile, &tool->notes);
	OP_TRY(write_gmon(self, tool, &profile, &profile.binaries[chosen]));
	return pp_input_damage(&reader->side.input);
}

int main(int argc, const char **argv)
{
	struct opgprof self = { 0 };
	struct poptOption output[] = {
		OP_OPTION("output-filename", 'o', &self.output, "FILE", "write to FILE (default: gmon.out)"),
		OP_OPTION("threshold", 't', &self.reader.threshold, "PERCENT",
		          "leave out the functions that have a smaller share"),
		POPT_TABLEEND,
	};
	struct poptOption options[] = {
		OP_OPTION_GROUP(output, "Output:"),
		OP_OPTION_GROUP(self.reader.where_options, "Samples and files:"),
		POPT_TABLEEND,
	};
	struct op_tool tool = {
		.name = "opgprof",
		.synopsis = "[OPTION...] [PROFILE SPECIFICATION]",
		.epilogue = PP_SPEC_HELP "Example:\n  opgprof ./my-program; gprof ./my-program\n",
		.options = options,
	};

	pp_reader_init(&self.reader);
	int status = op_tool_main(&tool, argc, argv, run, &self);
	pp_reader_deinit(&self.reader);
	return status;
}
