/* Finds the sessions that a specification names, and reads the samples that it selects. */
#ifndef LIBPP_INPUT_H
#define LIBPP_INPUT_H

#include "libdb/session.h"
#include "libpp/hosts.h"
#include "libpp/inherited.h"
#include "libpp/spec.h"
#include "libpp/timeline.h"

/* Where an archive has its store: at the place that it has on a machine. */
#define PP_ARCHIVE_STORE "var/lib/oprofile/opscope"

struct pp_input {
	const struct pp_spec *spec;
	OP_VEC(struct odb_origin) origins;     /* one session directory, or any number of archives */
	OP_VEC(struct pp_inherited) inherited; /* parallel to the origins */
	struct odb_places places;              /* of their images */
	bool only_inherited; /* else one of OProfile's sessions is read only where we have none of its name */
	struct op_strings *notes;
	/* What the reader needs; set these before the scan. */
	bool stacks;
	bool sums; /* no addresses or names: a merge has one entry for each image and context */
	bool by_cgroup;
	bool by_host;      /* a merge sets ODB_HOST */
	size_t most_slots; /* a merge sets ODB_TIME if this or the timeline's step is not 0 */

	struct pp_timeline timeline;
	struct pp_hosts hosts; /* of the selected windows */
	struct op_strings
		skipped; /* windows that could not be read; the tool should fail once it has reported the rest */
};

typedef struct op_error *pp_window_visitor(void *self, const struct odb_origin *origin,
                                           const struct odb_window *window);

/* `session_dir` may be NULL. `spec` and `notes` are borrowed. */
struct op_error *pp_input_init(struct pp_input *input, const struct pp_spec *spec, const char *session_dir,
                               struct op_strings *notes);
void pp_input_deinit(struct pp_input *input);

/*
 * Shows each selected window, with only the selected samples. It is an error if there are none. The last one may have
 * no events, and only late names.
 */
struct op_error *pp_input_scan(struct pp_input *input, pp_window_visitor *visit, void *self);
struct op_error *pp_input_merge(struct pp_input *input, struct odb_window *merged);
/* The error for the skipped windows, or NULL. */
struct op_error *pp_input_damage(const struct pp_input *input);

#endif
