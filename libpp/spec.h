/* A profile specification: the tag:value arguments that say which samples a tool reads. */
#ifndef LIBPP_SPEC_H
#define LIBPP_SPEC_H

#include "libdb/window.h"

enum pp_tag {
	PP_ARCHIVE,
	PP_SESSION,
	PP_SESSION_EXCLUDE,
	PP_IMAGE,
	PP_IMAGE_EXCLUDE,
	PP_LIB_IMAGE,
	PP_EVENT,
	PP_COMM,
	PP_CGROUP,
	PP_HOST,
	PP_SINCE,
	PP_UNTIL,
	PP_COUNT,
	PP_UNIT_MASK,
	PP_TGID,
	PP_TID,
	PP_CPU,
	PP_PATH, /* an argument without a tag */
	PP_TAGS
};

struct pp_spec {
	struct op_strings texts[PP_TAGS];   /* for every tag that was given */
	struct op_numbers numbers[PP_TAGS]; /* for those that take numbers, unless "all" was given */
	uint64_t now;
	const struct op_strings *other; /* in a difference, the other side's arguments; only pp_spec_init reads them */
	struct odb_span span;           /* of since: and until:; from 0 to UINT64_MAX without them */
	bool exclude_dependent;         /* only samples in the application's own file */
};

/* Splits "COMMON { BEFORE } { AFTER }" into two lists of arguments. Without braces, they are alike. */
struct op_error *pp_spec_split(const struct op_strings *arguments, struct op_strings *before, struct op_strings *after,
                               bool *compares);
/* Times such as 15m count back from spec->now, which is set from the clock if it is 0. */
struct op_error *pp_spec_init(struct pp_spec *spec, const struct op_strings *arguments);
void pp_spec_deinit(struct pp_spec *spec);

bool pp_spec_has_span(const struct pp_spec *spec);
bool pp_spec_wants_host(const struct pp_spec *spec, const struct odb_window *window);
bool pp_spec_wants_event(const struct pp_spec *spec, const struct odb_event *event);
/* The span and the host are not looked at: they select whole windows. */
bool pp_spec_wants(const struct pp_spec *spec, const struct odb_window *window, const struct odb_image *image,
                   const struct odb_context *context);

#endif
