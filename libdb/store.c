#include "libdb/store.h"

#include "libdb/sharing.h"
#include "libdb/window_file.h"
#include "libop/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A reset renames the session first, so that a crash leaves all of it or none. */
#define DROPPED ".dropped"

struct odb_window_name odb_window_name(const struct odb_window *window)
{
	struct odb_window_name name;
	char id[2 * ODB_ID_SIZE + 1];

	snprintf(name.text, sizeof(name.text), "%016" PRIx64 "-%s" ODB_WINDOW_SUFFIX, window->sequence,
	         op_hex(window->id, ODB_ID_SIZE, id));
	return name;
}

struct op_error *odb_check_session_name(const char *name)
{
	OP_FREE char *printable = op_escape(name, false);

	if (!*name || *name == '.' || strpbrk(name, "/,") || strlen(name) > NAME_MAX || strcmp(name, printable) != 0)
		return op_error_hint(op_fail_usage("'%s' cannot name a session", name),
		                     "Use a plain name, without '/', ',' or a leading '.'.");
	return NULL;
}

static struct op_error *open_private(int parent, const char *parent_path, const char *name, bool create, int *fd)
{
	struct stat status;
	/* Within a store that has a group, a directory inherits that. */
	bool is_shared = strcmp(name, ODB_STORE) != 0 && fstat(parent, &status) == 0 && status.st_mode & S_ISGID;

	if (create && mkdirat(parent, name, is_shared ? 0700 | (status.st_mode & 0050) : 0700) && errno != EEXIST)
		return op_error_hint(op_fail_errno(errno, "cannot create %s/%s", parent_path, name),
		                     "Run as root, or choose a writable place with --session-dir.");
	*fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (*fd < 0 && (errno == ELOOP || errno == ENOTDIR))
		return op_error_hint(op_fail("%s/%s is a link or a file, not a directory", parent_path, name),
		                     "Remove it, or choose another --session-dir.");
	if (*fd < 0 || fstat(*fd, &status))
		return op_error_hint(op_fail_errno(errno, "cannot open %s/%s", parent_path, name), "Run as root.");
	if (status.st_uid != geteuid())
		return op_error_hint(op_fail("%s/%s belongs to user %u", parent_path, name, (unsigned)status.st_uid),
		                     "Run as that user, or choose another --session-dir.");
	if (status.st_mode & (S_IWGRP | S_IWOTH))
		return op_error_hint(op_fail("other users can write to %s/%s", parent_path, name),
		                     "Run chmod go-w on it, or choose another --session-dir.");
	return NULL;
}

struct op_error *odb_store_open(const char *session_dir, bool create, struct odb_store **store)
{
	ODB_STORE_AUTO struct odb_store *made = xmalloc(sizeof(*made));
	OP_CLOSE int dir = -1;

	*made = (struct odb_store){ op_format("%s/" ODB_STORE, session_dir), -1, -1, -1, -1, 0 };
	*store = NULL;
	if (!create && access(made->path, F_OK) && errno == ENOENT)
		return NULL;
	OP_TRY(op_error_hint(op_error_prefix(op_make_directory(session_dir, 0755, &dir),
	                                     "cannot use %s as the session directory", session_dir),
	                     "Run as root, or choose a writable place with --session-dir."));
	OP_TRY(open_private(dir, session_dir, ODB_STORE, create, &made->top));
	OP_TRY(open_private(made->top, made->path, ODB_SAMPLES, true, &made->samples));
	OP_TRY(open_private(made->top, made->path, ODB_IMAGES, true, &made->images));
	*store = made;
	made = NULL;
	return NULL;
}

void odb_store_destroy(struct odb_store *store)
{
	if (!store)
		return;
	op_cleanup_close(&store->top);
	op_cleanup_close(&store->samples);
	op_cleanup_close(&store->images);
	op_cleanup_close(&store->lock);
	free(store->path);
	free(store);
}

void odb_store_clear(struct odb_store **store)
{
	odb_store_destroy(*store);
	*store = NULL;
}

struct op_error *odb_store_try_lock(struct odb_store *store, bool *taken)
{
	OP_CLOSE int fd = openat(store->top, ODB_LOCK, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (fd < 0)
		return op_error_hint(op_fail_errno(errno, "cannot open %s/lock", store->path),
		                     "Make the directory writable, or choose another --session-dir.");
	*taken = flock(fd, LOCK_EX | LOCK_NB) == 0;
	if (*taken)
		store->lock = op_take_fd(&fd);
	return *taken || errno == EWOULDBLOCK ? NULL : op_fail_errno(errno, "cannot lock %s/lock", store->path);
}

struct op_error *odb_store_open_session(const struct odb_store *store, const char *name, bool create, int *fd)
{
	OP_FREE char *samples = op_format("%s/" ODB_SAMPLES, store->path);

	return open_private(store->samples, samples, name, create, fd);
}

static struct op_error *remove_files(int dir, const char *prefix)
{
	OP_STRINGS struct op_strings names = { 0 };

	OP_TRY(op_list_directory(dir, &names));
	OP_EACH(name, &names)
		if (op_after(*name, prefix) && unlinkat(dir, *name, 0))
			return op_fail_errno(errno, "cannot remove %s", *name);
	return NULL;
}

static struct op_error *remove_dropped(const struct odb_store *store)
{
	OP_CLOSE int dir = -1;

	if (faccessat(store->samples, DROPPED, F_OK, 0))
		return NULL;
	OP_TRY(odb_store_open_session(store, DROPPED, false, &dir));
	OP_TRY(remove_files(dir, ""));
	return unlinkat(store->samples, DROPPED, AT_REMOVEDIR) ? op_fail_errno(errno, "cannot remove " DROPPED) : NULL;
}

struct op_error *odb_store_prepare(struct odb_store *store)
{
	OP_CLOSE int current = -1;
	OP_NEW_FILE struct op_new_file probe = { 0 };

	OP_TRY(odb_store_open_session(store, ODB_CURRENT, true, &current));
	struct op_error *error = remove_dropped(store);
	error = error ? error : remove_files(current, OP_ASIDE_PREFIX);
	error = error ? error : remove_files(store->images, OP_ASIDE_PREFIX);
	error = error ? error : op_new_file_init(&probe, current, 0600);
	error = error ? error : op_write_all(probe.fd, "", 1);
	return op_error_hint(op_error_prefix(error, "cannot write in %s", store->path),
	                     "Make room or make it writable, or choose another --session-dir.");
}

static uint64_t last_sequence(const struct odb_store *store)
{
	OP_STRINGS struct op_strings names = { 0 };
	OP_CLOSE int current = -1;
	uint64_t last = 0;

	if (op_failed(odb_store_open_session(store, ODB_CURRENT, false, &current)) ||
	    op_failed(op_list_directory(current, &names)))
		return 0;
	OP_EACH(name, &names)
		if (op_ends_with(*name, ODB_WINDOW_SUFFIX))
			last = OP_MAX(last, strtoull(*name, NULL, 16));
	return last;
}

void odb_store_begin_window(struct odb_store *store, struct odb_window *window)
{
	/* Unique without a random source, which a freshly booted board lacks. */
	const char *boot = op_facts_get(&window->facts, "boot-id");
	OP_FREE char *seed = op_format("%s %d %" PRIu64 " %" PRIu64 " %" PRIu64, boot ? boot : "", (int)getpid(),
	                               store->sequence, op_now(CLOCK_MONOTONIC), op_now(CLOCK_REALTIME));
	struct op_identity hash;

	op_identity_of_bytes(seed, strlen(seed), &hash);
	memcpy(window->id, hash.bytes, ODB_ID_SIZE);
	if (!store->sequence)
		store->sequence = last_sequence(store);
	window->sequence = ++store->sequence;
}

struct op_error *odb_store_seal(struct odb_store *store, const struct odb_window *window)
{
	OP_CLOSE int current = -1;
	OP_NEW_FILE struct op_new_file file = { 0 };

	OP_TRY(odb_store_open_session(store, ODB_CURRENT, true, &current));
	struct op_error *error = op_new_file_init(&file, current, odb_store_file_mode(store));
	error = error ? error : odb_window_write(window, file.fd);
	error = error ? error : op_new_file_commit(&file, odb_window_name(window).text);
	if (!error && fsync(store->samples))
		error = op_fail_errno(errno, "%s", "");
	if (error)
		unlinkat(current, odb_window_name(window).text, 0);
	return op_error_prefix(error, "cannot write samples to %s/" ODB_SAMPLES "/" ODB_CURRENT, store->path);
}

/* Counts the files of a directory that end in `suffix`, and adds their sizes to *bytes. */
static uint64_t measure(int parent, const char *name, const char *suffix, uint64_t *bytes, uint64_t *disk_bytes)
{
	OP_CLOSE int dir = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	OP_STRINGS struct op_strings names = { 0 };
	struct stat status;
	uint64_t count = 0;

	if (dir < 0 || op_failed(op_list_directory(dir, &names)))
		return 0;
	OP_EACH(file, &names) {
		if (op_ends_with(*file, suffix) && fstatat(dir, *file, &status, AT_SYMLINK_NOFOLLOW) == 0) {
			*bytes += status.st_size;
			*disk_bytes += OP_MAX(status.st_size, status.st_blocks * 512);
			count++;
		}
	}
	return count;
}

void odb_store_usage(const struct odb_store *store, struct odb_usage *usage)
{
	*usage = (struct odb_usage){ 0 };
	usage->windows =
		measure(store->samples, ODB_CURRENT, ODB_WINDOW_SUFFIX, &usage->sample_bytes, &usage->disk_bytes);
	measure(store->top, ODB_IMAGES, "", &usage->image_bytes, &usage->disk_bytes);
}

struct op_error *odb_store_save(struct odb_store *store, const char *name)
{
	struct odb_usage usage;
	struct stat status;

	OP_TRY(odb_check_session_name(name));
	if (strcmp(name, ODB_CURRENT) == 0 || fstatat(store->samples, name, &status, AT_SYMLINK_NOFOLLOW) == 0)
		return op_error_hint(op_fail("there is already a session '%s' in %s", name, store->path),
		                     "Choose another name.");
	odb_store_usage(store, &usage);
	if (!usage.windows)
		return op_error_hint(op_fail("nothing to save: %s has no current session", store->path),
		                     "Record one with opctl --start.");
	if (renameat(store->samples, ODB_CURRENT, store->samples, name) || fsync(store->samples))
		return op_fail_errno(errno, "cannot save the session as %s/" ODB_SAMPLES "/%s", store->path, name);
	return NULL;
}

static bool want_nothing(void *self, const struct odb_window *window, const struct odb_image *image,
                         const struct odb_context *context)
{
	return false;
}

static struct op_error *note_needed_images(const struct odb_store *store, struct op_intern *keys)
{
	OP_STRINGS struct op_strings sessions = { 0 };

	OP_TRY(op_list_directory(store->samples, &sessions));
	OP_EACH(session, &sessions) {
		OP_STRINGS struct op_strings names = { 0 };
		OP_CLOSE int dir = -1;

		OP_TRY(odb_store_open_session(store, *session, false, &dir));
		OP_TRY(op_list_directory(dir, &names));
		OP_EACH(name, &names) {
			ODB_WINDOW struct odb_window window = { 0 };
			OP_CLOSE int fd = -1;

			if (!op_ends_with(*name, ODB_WINDOW_SUFFIX))
				continue;
			OP_TRY(op_open_regular(dir, *name, O_NOFOLLOW, &fd));
			OP_TRY(odb_window_read(fd, &(struct odb_filter){ .wants = want_nothing }, &window));
			OP_EACH(database, &window.databases)
				op_intern_text(keys, odb_image_key(&database->image).text);
		}
	}
	return NULL;
}

static struct op_error *drop_session(struct odb_store *store, const char *session, struct op_intern *in_use)
{
	OP_STRINGS struct op_strings kept = { 0 };
	struct op_error *error = remove_dropped(store);

	if (!error && renameat(store->samples, session, store->samples, DROPPED) && errno != ENOENT)
		error = op_fail_errno(errno, "%s", "");
	OP_TRY(op_error_prefix(error ? error : remove_dropped(store), "cannot drop the session in %s", store->path));

	/* If a saved session cannot be read, there is no telling what it needs. */
	if (op_failed(note_needed_images(store, in_use)))
		return NULL;
	OP_TRY(op_list_directory(store->images, &kept));
	OP_EACH(name, &kept)
		if (!op_intern_find(in_use, *name, strcspn(*name, "."), NULL))
			unlinkat(store->images, *name, 0);
	return NULL;
}

struct op_error *odb_store_reset(struct odb_store *store, struct op_intern *in_use)
{
	return drop_session(store, ODB_CURRENT, in_use);
}

struct op_error *odb_store_rotate(struct odb_store *store)
{
	OP_INTERN struct op_intern in_use = { 0 };
	struct odb_usage usage;

	odb_store_usage(store, &usage);
	if (!usage.windows)
		return NULL;
	OP_TRY(drop_session(store, ODB_PREVIOUS, &in_use));
	return odb_store_save(store, ODB_PREVIOUS);
}
