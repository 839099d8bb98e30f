#include "libpp/inherited.h"

#include "libop/file.h"

#include <errno.h>

static void look_in(struct pp_inherited *inherited, const struct odb_origin *origin, const char *samples)
{
	if (inherited->sessions.count || inherited->refusal)
		return;
	op_replace(&inherited->samples, xstrdup(samples));
	inherited->refusal =
		odb_oprofile_sessions(&(struct odb_oprofile){ origin->tree, samples }, &inherited->sessions);
	if (inherited->refusal && inherited->refusal->errnum != EACCES)
		op_error_clear(&inherited->refusal);
}

void pp_inherited_init(struct pp_inherited *inherited, const struct odb_origin *origin, const char *session_dir)
{
	*inherited = (struct pp_inherited){ 0 };
	if (origin->is_archive) {
		/* A copy of a machine's files has the session at the place that it came from. */
		OP_FREE char *given = session_dir ? op_format("%s/samples", session_dir) : NULL;

		look_in(inherited, origin, PP_OPROFILE_SAMPLES);
		if (given)
			look_in(inherited, origin, given);
		look_in(inherited, origin, "oprofile_data/samples");
	}
	look_in(inherited, origin, "samples");
	inherited->windows = xcalloc(inherited->sessions.count, sizeof(*inherited->windows));
	for (size_t i = 0; i < inherited->sessions.count; i++)
		inherited->windows[i].fd = -1;
}

void pp_inherited_deinit(struct pp_inherited *inherited)
{
	for (size_t i = 0; i < inherited->sessions.count; i++) {
		op_cleanup_close(&inherited->windows[i].fd);
		op_strings_deinit(&inherited->windows[i].skipped);
	}
	free(inherited->windows);
	free(inherited->samples);
	op_strings_deinit(&inherited->sessions);
	op_error_destroy(inherited->refusal);
}

static struct op_error *read_session(const struct odb_oprofile *source, const char *session,
                                     struct pp_inherited_window *result)
{
	ODB_WINDOW struct odb_window window = { 0 };

	OP_TRY(odb_oprofile_read(source, session, &window, &result->skipped));
	result->is_read = true;
	if (!window.events.count)
		return NULL;
	OP_TRY(op_memory_file(NULL, 0, &result->fd));
	return odb_window_write(&window, result->fd);
}

struct op_error *pp_inherited_scan(const struct pp_inherited *inherited, const struct odb_origin *origin,
                                   const struct odb_places *places, const char *session, struct odb_scan *scan)
{
	const struct odb_oprofile source = { origin->tree, inherited->samples, origin->is_archive, places };
	OP_FREE char *path = op_format("%s/%s", inherited->samples, session);
	OP_FREE char *shown = op_tree_name(origin->tree, path);
	struct pp_inherited_window *window = inherited->windows;

	while (strcmp(inherited->sessions.items[window - inherited->windows], session) != 0)
		window++;
	if (!window->is_read)
		OP_TRY(op_error_prefix(read_session(&source, session, window), "cannot read %s", shown));
	op_note(&scan->warnings, "reading OProfile's samples in %s", shown);
	OP_EACH(message, &window->skipped)
		op_strings_add(&scan->skipped, *message);
	return window->fd < 0 ? NULL : odb_scan_file(scan, origin, path, window->fd);
}
