#include "libop/naming.h"
#include "libpp/annotate/annotate.h"
#include "libpp/format/format.h"

#include <inttypes.h>

enum { COLUMN_WIDTH = 15 };

bool pp_annotation_shows(const struct pp_annotation *annotation, const struct pp_hot_file *file)
{
	const char *path = file->source->path;

	return (!annotation->include_files.count || op_path_matches(&annotation->include_files, path)) &&
	       !op_path_matches(&annotation->exclude_files, path);
}

void pp_print_preamble(FILE *out, const struct pp_annotation *annotation)
{
	fputs("/* \n", out);
	op_print_line(out, " * Command line: %s ", annotation->command_line);
	fputs(" * \n * Interpretation of command line:\n", out);
	if (annotation->assembly)
		fputs(" * Output annotated assembly listing with samples\n", out);
	else
		fprintf(out, " * Output annotated source file with samples\n * Output %s\n",
		        annotation->include_files.count || annotation->exclude_files.count ? "the selected files"
		                                                                           : "all files");
	fputs(" * \n", out);
	pp_print_header(out, annotation->profile, " * ");
	fputs(" */\n", out);
}

void pp_print_figures(FILE *out, const struct pp_columns *columns, const struct pp_cell *cells)
{
	for (size_t i = 0; i < columns->count; i++)
		fprintf(out, "%s%6" PRIu64 " %s", i ? " " : "", cells[i].samples,
		        pp_format_percent(pp_percent(cells[i], columns->items[i].total)).text);
}

void pp_print_margin(FILE *out, const struct pp_columns *columns, const struct pp_cell *cells, const char *text)
{
	OP_FREE char *escaped = op_escape(text, true);

	if (cells)
		pp_print_figures(out, columns, cells);
	fprintf(out, "%*s:%s", cells ? 1 : COLUMN_WIDTH * (int)columns->count, "", escaped);
}

void pp_print_total(FILE *out, const struct pp_columns *columns, const struct pp_remark *remark)
{
	op_print(out, " /* %s %s: ", remark->name, remark->is_inlined ? "inlined" : "total");
	pp_print_figures(out, columns, remark->cells);
	fputs(" */", out);
}
