/* OProfile's sessions in a session directory or an archive. Each is read once, however often it is scanned. */
#ifndef LIBPP_INHERITED_H
#define LIBPP_INHERITED_H

#include "libdb/oprofile.h"
#include "libdb/session.h"

#define PP_OPROFILE_SAMPLES "var/lib/oprofile/samples"

struct pp_inherited_window {
	bool is_read;
	int fd; /* -1 if no file could be read */
	struct op_strings skipped;
};

struct pp_inherited {
	char *samples; /* the path in the origin's tree */
	struct op_strings sessions;
	struct pp_inherited_window *windows; /* parallel to the sessions */
	struct op_error *refusal;            /* why they could not be listed, or NULL */
};

/* In an archive, `session_dir` is one more place to look, unless it is NULL. */
void pp_inherited_init(struct pp_inherited *inherited, const struct odb_origin *origin, const char *session_dir);
void pp_inherited_deinit(struct pp_inherited *inherited);

/* `session` must be one of its sessions. */
struct op_error *pp_inherited_scan(const struct pp_inherited *inherited, const struct odb_origin *origin,
                                   const struct odb_places *places, const char *session, struct odb_scan *scan);

#endif
