#include "libdb/session.h"

#include "libdb/store.h"
#include "libop/control.h"
#include "libop/file.h"

#include <errno.h>
#include <fcntl.h>

enum { MAX_LISTINGS = 8 };

/* A window of which we may yet find more, or the whole. */
struct odb_part {
	const struct odb_origin *origin;
	struct odb_window window;
};

struct op_error *odb_origin_sessions(const struct odb_origin *origin, struct op_strings *names)
{
	OP_FREE char *path = op_format("%s/" ODB_SAMPLES, origin->store);
	OP_STRINGS struct op_strings all = { 0 };

	OP_TRY(origin->tree->list(origin->tree, path, &all));
	OP_EACH(name, &all)
		if (**name != '.')
			op_strings_add(names, *name);
	return NULL;
}

char *odb_origin_kept_path(const struct odb_origin *origin, const struct odb_image *image, enum odb_kept_kind kind)
{
	return op_format("%s/" ODB_IMAGES "/%s", origin->store, odb_kept_name(image, kind).text);
}

static void skip(struct odb_scan *scan, const char *what, struct op_error *error)
{
	if (!error->hint && !error->errnum)
		op_error_hint(error, "Restore it from a copy, or remove it.");
	OP_FREE char *why = op_error_text(error);

	op_strings_take(&scan->skipped, op_format("skipped %s: %s", what, why));
	op_error_destroy(error);
}

static struct op_error *take_window(struct odb_scan *scan, const struct odb_origin *origin, const char *what, int fd)
{
	ODB_WINDOW struct odb_window window = { 0 };
	struct op_error *error = odb_window_read(fd, scan->filter.wants ? &scan->filter : NULL, &window);

	if (error) {
		skip(scan, what, error);
		return NULL;
	}
	if (op_intern_find(&scan->seen, window.id, ODB_ID_SIZE, NULL))
		return NULL;
	if (!window.partial) {
		op_intern(&scan->seen, window.id, ODB_ID_SIZE);
		return scan->visit(scan->self, origin, &window);
	}
	uint32_t index = op_intern(&scan->part_ids, window.id, ODB_ID_SIZE);
	if (index == scan->parts.count)
		OP_PUSH(&scan->parts)->origin = origin;
	odb_window_merge(&scan->parts.items[index].window, &window, ODB_UNION);
	return NULL;
}

static struct op_error *take_open_window(struct odb_scan *scan, const struct odb_origin *origin)
{
	OP_FREE char *path = op_tree_name(origin->tree, origin->store);
	OP_CLOSE int store = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	OP_BUFFER struct op_buffer snapshot = { 0 };
	OP_CLOSE int fd = -1;
	bool answered = false;
	struct op_error *error = store < 0 ? NULL : op_control_ask(store, "snapshot", &answered, &snapshot);

	/* A daemon that ends instead of answering has sealed what it could. */
	if (error && error->errnum == ECONNRESET)
		op_error_clear(&error);
	if (error)
		skip(scan, "the running daemon's newest samples", error);
	if (!snapshot.count)
		return NULL;
	OP_TRY(op_memory_file(snapshot.items, snapshot.count, &fd));
	return take_window(scan, origin, "the running daemon's newest samples", fd);
}

static struct op_error *take_listed(struct odb_scan *scan, const struct odb_origin *origin, const char *directory,
                                    struct op_intern *done, bool *vanished)
{
	OP_STRINGS struct op_strings names = { 0 };
	OP_ERROR struct op_error *unlisted = origin->tree->list(origin->tree, directory, &names);

	if (unlisted && unlisted->errnum != ENOENT) {
		OP_FREE char *shown = op_tree_name(origin->tree, directory);

		return op_fail("cannot read %s: %s", shown, unlisted->message);
	}
	OP_EACH(name, &names) {
		size_t before = op_intern_count(done);

		if (!op_ends_with(*name, ODB_WINDOW_SUFFIX) || op_intern_text(done, *name) < before)
			continue;
		OP_FREE char *path = op_format("%s/%s", directory, *name);
		OP_FREE char *shown = op_tree_name(origin->tree, path);
		OP_CLOSE int fd = -1;
		struct op_error *error = origin->tree->open(origin->tree, path, &fd);

		if (!error)
			OP_TRY(take_window(scan, origin, shown, fd));
		else if (error->errnum == ENOENT)
			*vanished = op_failed(error);
		else
			skip(scan, shown, error);
	}
	return NULL;
}

struct op_error *odb_scan_session(struct odb_scan *scan, const struct odb_origin *origin, const char *session)
{
	OP_FREE char *directory = op_format("%s/" ODB_SAMPLES "/%s", origin->store, session);
	OP_INTERN struct op_intern done = { 0 };
	bool vanished = true;

	/* The open window first: if it is sealed meanwhile, the listing has it whole. */
	if (!origin->is_archive && strcmp(session, ODB_CURRENT) == 0)
		OP_TRY(take_open_window(scan, origin));
	for (unsigned listings = 0; vanished && listings < MAX_LISTINGS; listings++) {
		vanished = false;
		OP_TRY(take_listed(scan, origin, directory, &done, &vanished));
	}
	return NULL;
}

struct op_error *odb_scan_finish(struct odb_scan *scan)
{
	OP_EACH(part, &scan->parts)
		if (!op_intern_find(&scan->seen, part->window.id, ODB_ID_SIZE, NULL))
			OP_TRY(scan->visit(scan->self, part->origin, &part->window));
	return NULL;
}

void odb_scan_deinit(struct odb_scan *scan)
{
	OP_EACH(part, &scan->parts)
		odb_window_deinit(&part->window);
	free(scan->parts.items);
	op_intern_deinit(&scan->seen);
	op_intern_deinit(&scan->part_ids);
	op_strings_deinit(&scan->skipped);
}
