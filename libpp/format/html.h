/* The parts of the page. libpp/page/data.js describes the data that they write. */
#ifndef LIBPP_FORMAT_HTML_H
#define LIBPP_FORMAT_HTML_H

#include "libpp/format/graph.h"

#include <json-c/json_object.h>

/* The files of libpp/page/, which page.am embeds. */
extern const unsigned char pp_page_template[], pp_page_style[], pp_page_script[];

/* The page filters by application itself, so its functions are one whichever application ran them. */
struct pp_page_functions {
	const struct pp_profile *profile;
	struct op_intern keys; /* their indices are the page's */
};

/* Both are false for what is on no stack. */
bool pp_page_find_function(const struct pp_page_functions *functions, const struct pp_row *row, uint32_t *index);
bool pp_page_find_application(const struct pp_page_functions *functions, const char *path, uint32_t *index);

/* The hottest functions' instructions and source lines. The caller frees the result. */
json_object *pp_page_code(struct pp_profile *profile, const struct pp_page_functions *functions,
                          struct pp_sources *sources);
/* The timeline as JSON, or null. `places` has, for each node of the calls, its index in the page's tree. */
void pp_page_timeline(FILE *out, const struct pp_calls *calls, const uint32_t *places);
/* One JSON document, without any '<', so that it can stand in a script element. */
void pp_page_data(FILE *out, struct pp_calls *calls, const struct pp_graph_options *options);

#endif
