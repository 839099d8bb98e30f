/* opannotate's outputs. */
#ifndef LIBPP_ANNOTATE_ANNOTATE_H
#define LIBPP_ANNOTATE_ANNOTATE_H

#include "libpp/annotate/heat.h"

#define PP_ALL_LINES UINT32_MAX

struct pp_annotation {
	struct pp_profile *profile; /* sorted, with points */
	struct pp_sources *sources;
	struct pp_heat heat; /* if `source` */
	bool source, assembly, inlines;
	uint64_t context; /* lines shown around a sampled one */
	struct op_strings include_files, exclude_files;
	const char *command_line;
	char *disassembler_options; /* as objdump -M has them, or NULL */
};

void pp_annotate_source(FILE *out, struct pp_annotation *annotation);
/* One annotated copy of each source file, at its own path below `directory`. */
struct op_error *pp_annotate_source_tree(const char *directory, struct pp_annotation *annotation);
void pp_annotate_assembly(FILE *out, struct pp_annotation *annotation);
void pp_annotate_json(FILE *out, struct pp_annotation *annotation);

/* What the text outputs share. */
bool pp_annotation_shows(const struct pp_annotation *annotation, const struct pp_hot_file *file);
void pp_print_preamble(FILE *out, const struct pp_annotation *annotation);
/* "  1097 27.1333" for each column. */
void pp_print_figures(FILE *out, const struct pp_columns *columns, const struct pp_cell *cells);
/* The figures, or blanks for NULL, then " :" and the text, in which tabs survive. No newline. */
void pp_print_margin(FILE *out, const struct pp_columns *columns, const struct pp_cell *cells, const char *text);
void pp_print_total(FILE *out, const struct pp_columns *columns, const struct pp_remark *remark);

#endif
