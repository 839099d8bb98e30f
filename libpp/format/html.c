#include "libpp/format/graph.h"

void pp_format_html(FILE *out, struct pp_calls *calls, const struct pp_graph_options *options)
{
}
