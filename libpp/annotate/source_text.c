/* Annotated source. A line whose text is not to be had is still shown, by its number, so that all add up. */
#include "libop/file.h"
#include "libpp/annotate/annotate.h"

#include <errno.h>
#include <inttypes.h>

static void print_line(FILE *out, const struct pp_columns *columns, const struct pp_source *source, uint64_t number,
                       const struct pp_hot_line *hot)
{
	OP_FREE char *text = pp_source_line(source, number);

	if (!text)
		text = op_format("/* line %" PRIu64 "%s */", number, source->place ? ", past the end of the file" : "");
	pp_print_margin(out, columns, hot ? hot->cells : NULL, text);
	for (size_t i = 0; hot && i < hot->remarks.count; i++)
		pp_print_total(out, columns, &hot->remarks.items[i]);
	fputc('\n', out);
}

/* Prints the lines from `first` to `last`, which have no samples, less those too far from a hot one. */
static void print_cold(FILE *out, const struct pp_annotation *annotation, const struct pp_source *source,
                       uint64_t first, uint64_t last, bool hot_follows)
{
	const struct pp_columns *columns = &annotation->profile->columns;
	uint64_t skip_from = first == 1 && annotation->context != PP_ALL_LINES ? 1 : first + annotation->context;
	uint64_t after = hot_follows ? annotation->context : 0;

	last = OP_MIN(last, pp_source_line_count(source));
	for (uint64_t number = first; number <= last; number++) {
		if (number == skip_from && last - number >= after) {
			OP_FREE char *note = op_format("/* lines %" PRIu64 " to %" PRIu64 " have no samples */", number,
			                               last - after);

			pp_print_margin(out, columns, NULL, note);
			fputc('\n', out);
			number = last - after;
		} else {
			print_line(out, columns, source, number, NULL);
		}
	}
}

static void print_total(FILE *out, const struct pp_annotation *annotation, const struct pp_hot_file *file)
{
	const struct pp_source *source = file->source;

	fputs("/* \n", out);
	op_print_line(out, " * Total samples for file : \"%s\"", source->path);
	fputs(" * \n * ", out);
	pp_print_figures(out, &annotation->profile->columns, file->cells);
	fputc('\n', out);
	if (!source->place)
		op_print_line(out, " * The source is not available: %s",
		              source->problem ? source->problem : "it was not found");
	fputs(" */\n\n\n", out);
}

static void print_lines(FILE *out, const struct pp_annotation *annotation, const struct pp_hot_file *file)
{
	const struct pp_columns *columns = &annotation->profile->columns;
	const struct pp_source *source = file->source;
	uint64_t next = 1;

	OP_EACH(line, &file->lines) {
		print_cold(out, annotation, source, next, line->number - 1, true);
		print_line(out, columns, source, line->number, line);
		next = line->number + 1;
	}
	print_cold(out, annotation, source, next, UINT64_MAX, false);
}

static void print_lineless(FILE *out, const struct pp_annotation *annotation)
{
	const struct pp_columns *columns = &annotation->profile->columns;
	OP_FREE struct pp_cell *total = pp_cells_create(columns);

	if (!annotation->heat.lineless.count || annotation->include_files.count)
		return;
	OP_EACH(lineless, &annotation->heat.lineless)
		pp_cells_add(columns, total, lineless->cells);
	fputs("/* \n * Total samples without a source line\n * \n * ", out);
	pp_print_figures(out, columns, total);
	fputs("\n */\n\n\n", out);
	OP_EACH(lineless, &annotation->heat.lineless) {
		OP_FREE char *text = op_format("/* %s in %s */", lineless->row->symbol,
		                               lbasename(lineless->row->binary->image->path));

		pp_print_margin(out, columns, lineless->cells, text);
		fputc('\n', out);
	}
}

static void note_missing(const struct pp_annotation *annotation)
{
	const struct pp_source *first = NULL;
	size_t missing = 0;

	OP_EACH(file, &annotation->heat.files)
		if (file->source->looked && !file->source->place && !missing++)
			first = file->source;
	if (first)
		op_note(annotation->sources->search->input->notes,
		        "%zu of the source files were not found, such as %s; --source-map=FROM=TO or --search-dirs "
		        "says where they are",
		        missing, first->path);
}

void pp_annotate_source(FILE *out, struct pp_annotation *annotation)
{
	pp_print_preamble(out, annotation);
	OP_EACH(file, &annotation->heat.files) {
		if (!pp_annotation_shows(annotation, file))
			continue;
		pp_source_read(annotation->sources, file->source, file->image);
		print_total(out, annotation, file);
		print_lines(out, annotation, file);
	}
	print_lineless(out, annotation);
	note_missing(annotation);
}

static struct op_error *write_copy(int top, struct pp_annotation *annotation, const struct pp_hot_file *file)
{
	OP_FREE char *rooted = op_format("/%s", file->source->path);
	OP_FREE char *path = op_normal_path(rooted);
	OP_CLOSE int parent = -1;

	OP_TRY(op_open_parent(top, path, 0777, &parent));
	if (pp_sources_include(annotation->sources, parent, lbasename(path)))
		return op_error_hint(op_fail("it would overwrite the source itself"), "Choose another --output-dir.");

	OP_NEW_FILE struct op_new_file copy = { 0 };
	OP_FREE char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return op_fail_errno(errno, "%s", "");
	/* The figures go last, so that the lines keep their numbers. */
	print_lines(out, annotation, file);
	print_total(out, annotation, file);
	pp_print_preamble(out, annotation);
	fclose(out);
	OP_TRY(op_new_file_init(&copy, parent, file->source->status.st_mode & 0666));
	OP_TRY(op_write_all(copy.fd, text, size));
	return op_new_file_commit(&copy, lbasename(path));
}

struct op_error *pp_annotate_source_tree(const char *directory, struct pp_annotation *annotation)
{
	OP_CLOSE int top = -1;
	size_t written = 0;

	OP_TRY(op_error_prefix(op_make_directory(directory, 0777, &top), "cannot write to %s", directory));
	OP_EACH(file, &annotation->heat.files)
		if (pp_annotation_shows(annotation, file))
			pp_source_read(annotation->sources, file->source, file->image);
	OP_EACH(file, &annotation->heat.files) {
		if (!file->source->place)
			continue;
		OP_TRY(op_error_prefix(write_copy(top, annotation, file), "cannot write the copy of %s in %s",
		                       file->source->path, directory));
		written++;
	}
	note_missing(annotation);
	if (!written)
		return op_fail("no source file was found, so nothing was written to %s", directory);
	op_note(annotation->sources->search->input->notes, "annotated source files in %s: %zu", directory, written);
	return NULL;
}
