/* A profile's samples by source file and line. Those without a line are kept apart, so that all add up. */
#ifndef LIBPP_ANNOTATE_HEAT_H
#define LIBPP_ANNOTATE_HEAT_H

#include "libpp/annotate/sources.h"
#include "libpp/profile.h"

/* A total that is shown beside a line: of a function that begins there, or of a call inlined there. */
struct pp_remark {
	const char *name;
	bool is_inlined;
	struct pp_cell *cells;
};

struct pp_hot_line {
	uint64_t number;
	struct pp_cell *cells; /* NULL if the line has only remarks */
	OP_VEC(struct pp_remark) remarks;
};

struct pp_hot_file {
	struct pp_source *source;
	const struct odb_image *image; /* the hottest that was built from it */
	struct pp_cell *cells;
	OP_VEC(struct pp_hot_line) lines; /* by number */
};

struct pp_lineless {
	const struct pp_row *row;
	struct pp_cell *cells;
};

struct pp_heat {
	OP_VEC(struct pp_hot_file) files; /* hottest first */
	OP_VEC(struct pp_lineless) lineless;
};

#define PP_HEAT OP_AUTO(pp_heat_deinit)

/* The profile needs points and lines. The files are named to `sources`, but not read. */
void pp_heat_init(struct pp_heat *heat, struct pp_profile *profile, struct pp_sources *sources, bool inlines);
/* Appends the files that have no samples, but lines in a function that has. Annotated assembly shows those. */
void pp_heat_add_cold_files(struct pp_heat *heat, struct pp_profile *profile, struct pp_sources *sources);
void pp_heat_deinit(struct pp_heat *heat);

#endif
