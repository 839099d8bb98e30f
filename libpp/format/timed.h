/* The reports of calls and locks. Each takes the tables that it is to show, one after the other. */
#ifndef LIBPP_FORMAT_TIMED_H
#define LIBPP_FORMAT_TIMED_H

#include "libpp/format/format.h"
#include "libpp/timed.h"

#include <json-c/json_object.h>

void pp_format_timed(FILE *out, const struct pp_profile *profile, const struct pp_timed *tables, size_t count,
                     const struct pp_layout *layout);
void pp_format_timed_json(FILE *out, const struct pp_profile *profile, const struct pp_timed *tables, size_t count,
                          const struct pp_layout *layout);
/* Only the first table. */
void pp_format_timed_csv(FILE *out, const struct pp_profile *profile, const struct pp_timed *tables, size_t count,
                         const struct pp_layout *layout);
/* All three for the page, as the text has them. The caller frees the result. */
json_object *pp_page_timed(struct pp_profile *profile);

/* Three digits and a unit, such as "1.25ms". */
struct op_short_text pp_format_duration(uint64_t nanoseconds);
struct op_short_text pp_format_figure(const struct pp_figure *figure, const struct pp_timed_row *row);
/* What the row is, for people. The caller frees it. */
char *pp_timed_title(const struct pp_timed_row *row, bool long_names);

#endif
