/* opreport --databases: what each window holds, image by image. */
#ifndef LIBPP_FORMAT_DATABASES_H
#define LIBPP_FORMAT_DATABASES_H

#include "libpp/input.h"

struct op_error *pp_format_databases(FILE *out, struct pp_input *input, bool as_json);

#endif
