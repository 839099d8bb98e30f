#include "libdb/session.h"

#include "libdb/store.h"
#include "libop/control.h"
#include "libop/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { MAX_LISTINGS = 8 };

struct odb_found {
	const struct odb_origin *origin;
	char *path; /* in its tree; NULL for a daemon's open window */
	int fd;     /* held, since a roll-up may remove the file; or -1 */
	struct odb_head head;
	size_t next_copy; /* the index of another file with the same ID; 0 if there is none */
	bool is_replaced;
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

static void skip(struct odb_scan *scan, const struct odb_origin *origin, const char *path, struct op_error *error)
{
	if (!error->hint && !error->errnum)
		op_error_hint(error, "Restore it from a copy, or remove it.");
	OP_FREE char *why = op_error_text(error);
	OP_FREE char *what = path ? op_tree_name(origin->tree, path) : xstrdup("the running daemon's newest samples");

	op_strings_take(&scan->skipped, op_format("skipped %s: %s", what, why));
	op_error_destroy(error);
}

static void add_found(struct odb_scan *scan, const struct odb_origin *origin, const char *path, int *fd)
{
	struct odb_head head = { 0 };
	struct op_error *error = odb_head_read(*fd, &head);
	bool holds = !path || (!origin->is_archive && scan->held < (size_t)sysconf(_SC_OPEN_MAX) / 2);

	if (error) {
		odb_head_deinit(&head);
		skip(scan, origin, path, error);
		return;
	}
	scan->held += holds;
	*OP_PUSH(&scan->found) = (struct odb_found){ origin, op_copy(path), holds ? op_take_fd(fd) : -1, head };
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
		skip(scan, origin, NULL, error);
	if (!snapshot.count)
		return NULL;
	OP_TRY(op_memory_file(snapshot.items, snapshot.count, &fd));
	add_found(scan, origin, NULL, &fd);
	return NULL;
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
		OP_CLOSE int fd = -1;
		struct op_error *error = origin->tree->open(origin->tree, path, &fd);

		if (!error)
			add_found(scan, origin, path, &fd);
		else if (error->errnum == ENOENT)
			*vanished = op_failed(error);
		else
			skip(scan, origin, path, error);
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

struct op_error *odb_scan_file(struct odb_scan *scan, const struct odb_origin *origin, const char *path, int fd)
{
	ODB_HEAD struct odb_head head = { 0 };

	OP_TRY(odb_head_read(fd, &head));
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (copy < 0)
		return op_fail_errno(errno, "cannot read %s", path);
	*OP_PUSH(&scan->found) = (struct odb_found){ origin, xstrdup(path), copy, head };
	head = (struct odb_head){ 0 };
	return NULL;
}

static void date_all(struct odb_scan *scan)
{
	OP_AUTO(odb_counts_deinit) struct odb_counts dated = { 0 }; /* from a boot to an index plus one */

	OP_EACH(found, &scan->found)
		if (found->head.boot && !odb_is_undated(&found->head))
			odb_counts_entry(&dated, found->head.boot, 0)->count = found - scan->found.items + 1;
	OP_EACH(found, &scan->found) {
		const struct odb_entry *other =
			odb_is_undated(&found->head) ? odb_counts_find(&dated, found->head.boot, 0) : NULL;

		if (other)
			odb_head_redate(&found->head, &scan->found.items[other->count - 1].head);
	}
}

/* Chains the files of each ID to the first, and marks those that a roll-up holds. */
static void relate_all(struct odb_scan *scan, struct op_intern *ids, struct op_numbers *firsts)
{
	struct odb_found *all = scan->found.items;

	for (size_t i = 0; i < scan->found.count; i++) {
		uint32_t index = op_intern(ids, all[i].head.id, ODB_ID_SIZE);

		if (index >= firsts->count) {
			*OP_PUSH(firsts) = i;
			continue;
		}
		all[i].next_copy = all[firsts->items[index]].next_copy;
		all[firsts->items[index]].next_copy = i;
	}
	OP_EACH(found, &scan->found) {
		for (size_t at = 0; at < found->head.replaces.count; at += ODB_ID_SIZE) {
			uint32_t index;

			if (!op_intern_find(ids, found->head.replaces.items + at, ODB_ID_SIZE, &index) ||
			    memcmp(found->head.replaces.items + at, found->head.id, ODB_ID_SIZE) == 0)
				continue;
			all[firsts->items[index]].is_replaced = true;
			if (found->head.partial)
				op_note(&scan->warnings, "warning: where the archives overlap, one has a selection of "
				                         "rolled-up samples; only those are shown");
		}
	}
}

static bool read_found(struct odb_scan *scan, struct odb_found *found, struct odb_window *window)
{
	OP_CLOSE int fd = op_take_fd(&found->fd);
	struct op_error *error = fd < 0 ? found->origin->tree->open(found->origin->tree, found->path, &fd) : NULL;

	if (error && error->errnum == ENOENT)
		op_error_hint(error, "It was rolled up meanwhile: try again, with a higher ulimit -n.");
	if (error || (error = odb_window_read(fd, scan->filter.wants ? &scan->filter : NULL, window))) {
		skip(scan, found->origin, found->path, error);
		return false;
	}
	window->utc = found->head.utc;
	window->grain = found->head.grain;
	op_write_bytes(&window->replaces, found->head.replaces.items, found->head.replaces.count);
	return true;
}

static struct odb_found *next_copy(const struct odb_scan *scan, const struct odb_found *found)
{
	return found->next_copy ? &scan->found.items[found->next_copy] : NULL;
}

/* A whole file will do; else the parts unite. */
static struct op_error *show(struct odb_scan *scan, struct odb_found *first)
{
	ODB_WINDOW struct odb_window parts = { 0 };
	bool has_parts = false;

	for (int partial = 0; partial < 2; partial++) {
		for (struct odb_found *found = first; found; found = next_copy(scan, found)) {
			ODB_WINDOW struct odb_window window = { 0 };

			if (found->head.partial != partial || !read_found(scan, found, &window))
				continue;
			if (!partial)
				return scan->visit(scan->self, found->origin, &window);
			odb_window_merge(&parts, &window, ODB_UNION);
			has_parts = true;
		}
	}
	return has_parts ? scan->visit(scan->self, first->origin, &parts) : NULL;
}

struct op_error *odb_scan_finish(struct odb_scan *scan)
{
	OP_INTERN struct op_intern ids = { 0 };
	OP_FREE_ITEMS struct op_numbers firsts = { 0 };

	date_all(scan);
	relate_all(scan, &ids, &firsts);
	/* A daemon's open window was found first, and is the newest. */
	for (int is_open = 0; is_open < 2; is_open++) {
		OP_EACH(index, &firsts) {
			struct odb_found *found = &scan->found.items[*index], *fullest = found;

			for (struct odb_found *copy = found; (copy = next_copy(scan, copy));)
				fullest = copy->head.utc.end > fullest->head.utc.end ? copy : fullest;
			if ((found->path == NULL) == is_open && !found->is_replaced &&
			    (!scan->wants_window || scan->wants_window(scan->self, &fullest->head)))
				OP_TRY(show(scan, found));
		}
	}
	return NULL;
}

void odb_scan_deinit(struct odb_scan *scan)
{
	OP_EACH(found, &scan->found) {
		free(found->path);
		op_cleanup_close(&found->fd);
		odb_head_deinit(&found->head);
	}
	free(scan->found.items);
	op_strings_deinit(&scan->skipped);
	op_strings_deinit(&scan->warnings);
}
