/* The parts of an archive that are for people to read. */
#ifndef LIBPP_ARCHIVE_DESCRIBE_H
#define LIBPP_ARCHIVE_DESCRIBE_H

#include "libpp/profile.h"

void pp_describe_machine(FILE *out, const struct pp_profile *profile);
void pp_describe_images(FILE *out, const struct pp_profile *profile);
void pp_describe_maps(FILE *out, const struct pp_profile *profile);
void pp_describe_kernel(FILE *out, const struct pp_profile *profile);

#endif
