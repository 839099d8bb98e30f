/* What a running daemon samples between two moments: the difference of two snapshots. */
#ifndef LIBPP_SERVE_LIVE_H
#define LIBPP_SERVE_LIVE_H

#include "libpp/input.h"

/* The daemon's open window, with the samples that `filter` wants. `running` is false if there is no daemon. */
struct op_error *pp_live_snapshot(const struct odb_origin *origin, const struct odb_filter *filter, bool *running,
                                  struct odb_window *window);

struct pp_live {
	struct pp_input *input;
	struct odb_window first;
	uint64_t began; /* CLOCK_MONOTONIC */
};

#define PP_LIVE OP_AUTO(pp_live_deinit)

struct op_error *pp_live_init(struct pp_live *live, struct pp_input *input);
/* The selected samples since then, of which there may be none. */
struct op_error *pp_live_finish(struct pp_live *live, struct odb_window *result);
void pp_live_deinit(struct pp_live *live);

#endif
