/* The formats that show call stacks, one file each. All escape every name. */
#ifndef LIBPP_FORMAT_GRAPH_H
#define LIBPP_FORMAT_GRAPH_H

#include "libpp/annotate/sources.h"
#include "libpp/calls.h"
#include "libpp/format/format.h"

/* The most bars of the page's timeline. */
enum { PP_PAGE_SLOTS = 120 };

struct pp_graph_options {
	const struct pp_layout *layout;
	const struct op_strings *include_symbols; /* the call graph has blocks only for these */
	struct pp_sources *sources;               /* for the page */
	const char *command_line;
	bool is_served; /* the page can ask for another span */
};

/* opreport -c: each function with its callers and callees. */
void pp_format_callgraph(FILE *out, struct pp_calls *calls, const struct pp_graph_options *options);
void pp_format_callgraph_json(FILE *out, struct pp_calls *calls, const struct pp_graph_options *options);
/* These two show the first column. */
void pp_format_folded(FILE *out, struct pp_calls *calls, const struct pp_graph_options *options);
void pp_format_svg(FILE *out, struct pp_calls *calls, const struct pp_graph_options *options);
/* These two show every column, and the columns are events. The page's profile has points and lines. */
void pp_format_pprof(FILE *out, struct pp_calls *calls, const struct pp_graph_options *options);
void pp_format_html(FILE *out, struct pp_calls *calls, const struct pp_graph_options *options);

#endif
