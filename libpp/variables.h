/* Names for addresses in an image's data. */
#ifndef LIBPP_VARIABLES_H
#define LIBPP_VARIABLES_H

#include "libpp/locate.h"

/* Disjoint, each with its own size; of several at one place, the name that a person would use. */
void pp_variables_read(const struct pp_files *files, struct odb_names *names);

#endif
