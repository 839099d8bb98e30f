/* opreport --xml, in version 3.1 of OProfile's schema. */
#ifndef LIBPP_FORMAT_XML_H
#define LIBPP_FORMAT_XML_H

#include "libpp/calls.h"
#include "libpp/format/format.h"

struct pp_xml {
	struct pp_profile *profile;   /* of symbols, with a column for each combination of labels */
	const struct pp_calls *calls; /* NULL without a call graph */
	const struct pp_layout *layout;
	const struct op_strings *include_symbols;
	const struct op_facts *options; /* the attributes of <options> */
	const char *command_line;
};

void pp_format_xml(FILE *out, const struct pp_xml *xml);

#endif
