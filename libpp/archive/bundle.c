#include "libpp/archive/bundle.h"

#include "libop/file.h"
#include "libop/intern.h"
#include "libop/text.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct pp_bundle {
	char *path;
	int directory; /* the archive, or the one that holds the tar file */
	bool made_directory, finished;
	struct op_intern files, directories;

	struct archive *tar; /* NULL for a directory */
	struct op_new_file tar_file;
	char *top; /* the directory that the tar file unpacks into */
};

static const struct {
	const char *suffix;
	int filter;
} tar_kinds[] = {
	{ ".tar.zst", ARCHIVE_FILTER_ZSTD }, { ".tzst", ARCHIVE_FILTER_ZSTD }, { ".tar.gz", ARCHIVE_FILTER_GZIP },
	{ ".tgz", ARCHIVE_FILTER_GZIP },     { ".tar.xz", ARCHIVE_FILTER_XZ }, { ".tar.bz2", ARCHIVE_FILTER_BZIP2 },
	{ ".tar", ARCHIVE_FILTER_NONE },
};

static struct op_error *tar_error(struct archive *tar)
{
	return archive_errno(tar) > 0 ? op_fail_errno(archive_errno(tar), "%s", "")
	                              : op_fail("%s", archive_error_string(tar));
}

static struct op_error *open_tar(struct pp_bundle *bundle, size_t kind)
{
	const char *name = lbasename(bundle->path);
	OP_FREE char *parent = op_parent_path(bundle->path);
	struct stat status;

	if (lstat(bundle->path, &status) == 0)
		return op_error_hint(op_fail("it exists already"), "Remove it, or choose another name.");
	bundle->top = xstrndup(name, strlen(name) - strlen(tar_kinds[kind].suffix));
	if (!bundle->top[strspn(bundle->top, ".")])
		op_replace(&bundle->top, xstrdup("archive"));
	OP_TRY(op_make_directory(parent, 0777, &bundle->directory));
	OP_TRY(op_new_file_init(&bundle->tar_file, bundle->directory, 0600));
	bundle->tar = archive_write_new();
	/* GNU's format takes names as bytes, whatever their encoding. */
	if (archive_write_set_format_gnutar(bundle->tar) ||
	    archive_write_add_filter(bundle->tar, tar_kinds[kind].filter) ||
	    archive_write_open_fd(bundle->tar, bundle->tar_file.fd))
		return tar_error(bundle->tar);
	return NULL;
}

static struct op_error *open_directory(struct pp_bundle *bundle)
{
	OP_FREE char *parent = op_parent_path(bundle->path);
	OP_STRINGS struct op_strings present = { 0 };
	OP_CLOSE int above = -1;

	OP_TRY(op_make_directory(parent, 0777, &above));
	bundle->made_directory = mkdir(bundle->path, 0700) == 0;
	if (!bundle->made_directory && errno != EEXIST)
		return op_fail_errno(errno, "%s", "");
	OP_TRY(op_make_directory(bundle->path, 0700, &bundle->directory));
	OP_TRY(op_list_directory(bundle->directory, &present));
	if (present.count)
		return op_error_hint(op_fail("it is not empty"),
		                     "Choose a new directory, so that nothing is overwritten.");
	/* A binary may be private only through the directories above it. */
	return fchmod(bundle->directory, 0700) ? op_fail_errno(errno, "cannot make it private") : NULL;
}

static struct op_error *failure(const struct pp_bundle *bundle, struct op_error *error)
{
	if (error && !error->hint)
		op_error_hint(error, "Choose a writable place with enough room.");
	return op_error_prefix(error, "cannot write the archive %s", bundle->path);
}

struct op_error *pp_bundle_create(const char *path, struct pp_bundle **bundle)
{
	struct pp_bundle *made = xcalloc(1, sizeof(*made));
	size_t kind = 0;

	made->directory = -1;
	made->path = op_copy(path);
	while (path && kind < OP_COUNT(tar_kinds) && !op_ends_with(path, tar_kinds[kind].suffix))
		kind++;
	struct op_error *error =
		!path ? NULL : failure(made, kind < OP_COUNT(tar_kinds) ? open_tar(made, kind) : open_directory(made));

	if (error)
		pp_bundle_destroy(made);
	else
		*bundle = made;
	return error;
}

/* Directories were noted parents first, so going backwards empties each before its turn. */
static void remove_written(const struct pp_bundle *bundle)
{
	for (size_t i = 0; i < op_intern_count(&bundle->files); i++)
		unlinkat(bundle->directory, (const char *)op_intern_key(&bundle->files, i) + 1, 0);
	for (size_t i = op_intern_count(&bundle->directories); i--;)
		unlinkat(bundle->directory, (const char *)op_intern_key(&bundle->directories, i) + 1, AT_REMOVEDIR);
	if (bundle->made_directory)
		rmdir(bundle->path);
}

void pp_bundle_destroy(struct pp_bundle *bundle)
{
	if (!bundle)
		return;
	if (bundle->tar)
		archive_write_free(bundle->tar);
	else if (bundle->directory >= 0 && !bundle->finished)
		remove_written(bundle);
	op_new_file_deinit(&bundle->tar_file);
	op_cleanup_close(&bundle->directory);
	op_intern_deinit(&bundle->files);
	op_intern_deinit(&bundle->directories);
	free(bundle->path);
	free(bundle->top);
	free(bundle);
}

bool pp_bundle_has_room(const struct pp_bundle *bundle, const char *path)
{
	for (const char *end = path; *end;) {
		end = strchrnul(end + 1, '/');
		if (op_intern_find(&bundle->files, path, end - path, NULL))
			return false;
	}
	return path[1] && !op_intern_find(&bundle->directories, path, strlen(path), NULL);
}

static struct op_error *write_to_tar(void *tar, uint64_t offset, const void *bytes, size_t size)
{
	return archive_write_data(tar, bytes, size) == (la_ssize_t)size ? NULL : tar_error(tar);
}

/* `fd` is -1 for a directory. */
static struct op_error *add_to_tar(struct pp_bundle *bundle, const char *path, int fd, uint64_t size, mode_t mode,
                                   time_t mtime)
{
	OP_FREE char *name = op_format("%s%s", bundle->top, path);
	struct archive_entry *entry = archive_entry_new();

	archive_entry_copy_pathname(entry, name);
	archive_entry_set_mode(entry, mode | (fd < 0 ? AE_IFDIR : AE_IFREG));
	archive_entry_set_size(entry, (la_int64_t)size);
	archive_entry_set_mtime(entry, mtime, 0);
	int result = archive_write_header(bundle->tar, entry);

	archive_entry_free(entry);
	return result < ARCHIVE_WARN ? tar_error(bundle->tar) : op_read_chunks(fd, 0, size, write_to_tar, bundle->tar);
}

static struct op_error *add_to_directory(const struct pp_bundle *bundle, const char *path, int fd, uint64_t size,
                                         mode_t mode, struct timespec mtime)
{
	OP_CLOSE int parent = -1;

	OP_TRY(op_open_parent(bundle->directory, path, 0777, &parent));
	OP_CLOSE int copy = openat(parent, lbasename(path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (copy < 0)
		return op_fail_errno(errno, "%s", path + 1);
	OP_TRY(op_copy_range(fd, 0, size, copy));
	futimens(copy, (struct timespec[]){ mtime, mtime });
	return NULL;
}

struct op_error *pp_bundle_add(struct pp_bundle *bundle, const char *path, int fd, const struct stat *like)
{
	mode_t mode = like->st_mode & 0755;
	struct stat status;

	if (bundle->tar && !op_intern_count(&bundle->files))
		OP_TRY(failure(bundle, add_to_tar(bundle, "/", -1, 0, 0700, time(NULL))));
	op_intern_text(&bundle->files, path);
	for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/'))
		op_intern(&bundle->directories, path, slash - path);
	if (!bundle->path)
		return NULL;
	if (fstat(fd, &status))
		return op_fail_errno(errno, "cannot read %s", path);
	return failure(bundle, bundle->tar ? add_to_tar(bundle, path, fd, status.st_size, mode, like->st_mtime)
	                                   : add_to_directory(bundle, path, fd, status.st_size, mode, like->st_mtim));
}

struct op_error *pp_bundle_finish(struct pp_bundle *bundle)
{
	if (bundle->tar)
		OP_TRY(failure(bundle, archive_write_close(bundle->tar)
		                               ? tar_error(bundle->tar)
		                               : op_new_file_commit(&bundle->tar_file, lbasename(bundle->path))));
	/* The session may be deleted next. */
	else if (bundle->path && syncfs(bundle->directory))
		return failure(bundle, op_fail_errno(errno, "%s", ""));
	bundle->finished = true;
	return NULL;
}
