/* One page that needs no other file: the template, with the style, the data and the script in their places. */
#include "libpp/format/html.h"

/* Writes the template up to `mark`, and returns what follows the mark. */
static const char *put_until(FILE *out, const char *template, const char *mark)
{
	const char *at = strstr(template, mark);

	fwrite(template, 1, at - template, out);
	return at + strlen(mark);
}

void pp_format_html(FILE *out, struct pp_calls *calls, const struct pp_graph_options *options)
{
	const char *rest = put_until(out, (const char *)pp_page_template, "@STYLE@");

	fputs((const char *)pp_page_style, out);
	rest = put_until(out, rest, "@DATA@");
	pp_page_data(out, calls, options);
	rest = put_until(out, rest, "@SCRIPT@");
	fputs((const char *)pp_page_script, out);
	fputs(rest, out);
}
