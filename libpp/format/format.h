/* opreport's output formats, one file each. All take a sorted profile, and escape every name. */
#ifndef LIBPP_FORMAT_FORMAT_H
#define LIBPP_FORMAT_FORMAT_H

#include "libpp/sort.h"

struct pp_layout {
	bool header;
	bool addresses, accumulated, details, lines;
	bool long_names;
	bool global_percent;   /* indented rows are shares of the total, not of the row above */
	bool reverse;          /* the summary sorts its applications itself */
	bool keep_order;       /* unless they are to stay in the order of their first rows */
	double threshold;      /* it also applies the threshold itself */
	struct pp_order order; /* for the call graph, which sorts its blocks itself */
};

void pp_format_summary(FILE *out, struct pp_profile *profile, const struct pp_layout *layout);
void pp_format_table(FILE *out, struct pp_profile *profile, const struct pp_layout *layout);
void pp_format_json(FILE *out, struct pp_profile *profile, const struct pp_layout *layout);
void pp_format_csv(FILE *out, struct pp_profile *profile, const struct pp_layout *layout);
/* For each image with unnamed samples: every place searched, why it failed, and what to install. */
void pp_format_why(FILE *out, struct pp_profile *profile, const struct pp_layout *layout);

/* Appends the lines on the machine, the events, the losses and the columns. They are not escaped. */
void pp_header_lines(const struct pp_profile *profile, struct op_strings *lines);
/* Prints them, each after `prefix`. */
void pp_print_header(FILE *out, const struct pp_profile *profile, const char *prefix);
/* For formats without a header: the losses and warnings as notes. */
void pp_header_notes(const struct pp_profile *profile, struct op_strings *notes);
/* One cell of CSV, quoted as it needs. */
void pp_csv_text(FILE *out, const char *raw);
/* Seven characters wide, as OProfile has it. */
struct op_short_text pp_format_percent(double percent);
/* The innermost line at an address; the file is "" if there is none. */
struct odb_frame pp_line_at(struct pp_binary *binary, uint64_t address);

#endif
