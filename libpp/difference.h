/* Two profiles side by side. They may be of different builds in different places, so rows are matched by name. */
#ifndef LIBPP_DIFFERENCE_H
#define LIBPP_DIFFERENCE_H

#include "libpp/profile.h"

/* Makes `baseline`, which must outlast it, the profile's "before": each row gets its figures, and gone rows are added.
 */
struct op_error *pp_profile_compare(struct pp_profile *profile, struct pp_profile *baseline);
/* What a path is matched by: its file name, or nothing at all if it is the one application of both profiles. */
const char *pp_matching_name(const struct pp_profile *profile, const char *path);

enum pp_change_kind { PP_CHANGED, PP_NEW, PP_GONE };

struct pp_change {
	enum pp_change_kind kind;
	double before, after; /* shares, in percent */
	double relative;      /* of the share, in percent; for PP_CHANGED */
	bool is_noise;        /* two samplings of the same work would differ this much one time in twenty or more */
};

struct pp_change pp_change_of(struct pp_cell before, struct pp_cell before_whole, struct pp_cell after,
                              struct pp_cell after_whole);
struct pp_change pp_row_change(const struct pp_profile *profile, const struct pp_row *row, size_t column);

#endif
