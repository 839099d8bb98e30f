#include "libop/file.h"

#include "libop/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#ifdef HAVE_LINUX_OPENAT2_H
#include <linux/openat2.h>
#endif

enum { CHUNK_SIZE = 1 << 20 };

static struct op_error *refused(void)
{
	return op_fail_errno(errno, "%s", "");
}

struct op_error *op_open_regular(int dir, const char *path, int flags, int *fd)
{
	OP_CLOSE int handle = openat(dir, path, O_PATH | O_CLOEXEC | flags);
	struct stat status;
	char self[32];

	if (handle < 0 || fstat(handle, &status))
		return refused();
	if (!S_ISREG(status.st_mode))
		return op_fail("it is %s, not a regular file", S_ISLNK(status.st_mode)   ? "a symbolic link"
		                                               : S_ISDIR(status.st_mode) ? "a directory"
		                                                                         : "a FIFO, socket or device");
	snprintf(self, sizeof(self), "/proc/self/fd/%d", handle);
	*fd = open(self, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return *fd < 0 ? refused() : NULL;
}

struct op_error *op_open_in_root(int root, const char *path, int *fd)
{
#if defined HAVE_LINUX_OPENAT2_H && defined SYS_openat2
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	OP_CLOSE int handle = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	OP_FREE char *self = op_format("/proc/self/fd/%d", handle);

	if (handle >= 0)
		return op_open_regular(AT_FDCWD, self, 0, fd);
#endif
	return op_open_regular(root, path + strspn(path, "/"), 0, fd);
}

struct op_error *op_open_parent(int dir, const char *path, mode_t create_mode, int *parent)
{
	OP_FREE char *copy = xstrdup(path);
	OP_CLOSE int at = fcntl(dir, F_DUPFD_CLOEXEC, 0);
	char *rest = copy;

	if (at < 0)
		return refused();
	for (char *name = strsep(&rest, "/"); rest; name = strsep(&rest, "/")) {
		if (!*name)
			continue;
		if (strcmp(name, "..") == 0)
			return op_fail("the path leaves its directory through '..'");
		if (create_mode && mkdirat(at, name, create_mode) && errno != EEXIST)
			return refused();
		int next = openat(at, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		if (next < 0 && (errno == ELOOP || errno == ENOTDIR))
			return op_fail("%s is a link or a file, not a directory", name);
		if (next < 0)
			return refused();
		close(at);
		at = next;
	}
	*parent = op_take_fd(&at);
	return NULL;
}

struct op_error *op_make_directory(const char *path, mode_t mode, int *fd)
{
	OP_FREE char *copy = op_format("%s/", path);

	for (char *slash = strchr(copy + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = 0;
		if (access(copy, F_OK) && mkdir(copy, mode) && errno != EEXIST)
			return refused();
		*slash = '/';
	}
	*fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return *fd < 0 ? refused() : NULL;
}

struct op_error *op_list_directory(int dir, struct op_strings *names)
{
	struct dirent **entries;
	int count = scandirat(dir, ".", &entries, NULL, NULL);

	if (count < 0)
		return refused();
	for (int i = 0; i < count; i++) {
		if (strcmp(entries[i]->d_name, ".") != 0 && strcmp(entries[i]->d_name, "..") != 0)
			op_strings_add(names, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	op_strings_sort(names);
	return NULL;
}

void op_list_path(const char *path, struct op_strings *names)
{
	OP_CLOSE int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (dir >= 0)
		op_failed(op_list_directory(dir, names));
}

struct op_error *op_memory_file(const void *bytes, size_t size, int *fd)
{
	OP_CLOSE int made = memfd_create("opscope", MFD_CLOEXEC);

	if (made < 0)
		return op_fail_errno(errno, "cannot make a file in memory");
	OP_TRY(op_write_all(made, bytes, size));
	lseek(made, 0, SEEK_SET);
	*fd = op_take_fd(&made);
	return NULL;
}

struct op_error *op_read_all(int fd, size_t limit, struct op_buffer *content)
{
	for (;;) {
		OP_RESERVE(content, 4096);
		ssize_t got =
			TEMP_FAILURE_RETRY(read(fd, content->items + content->count, content->room - content->count));

		if (got <= 0)
			return got ? refused() : NULL;
		content->count += got;
		if (content->count > limit)
			return op_fail("it is larger than the limit of %s", op_format_size(limit).text);
	}
}

struct op_error *op_read_file(int dir, const char *path, size_t limit, struct op_buffer *content)
{
	OP_CLOSE int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? refused() : op_read_all(fd, limit, content);
}

char *op_read_value(const char *path)
{
	OP_BUFFER struct op_buffer content = { 0 };

	if (op_failed(op_read_file(AT_FDCWD, path, OP_MAX_TEXT_FILE, &content)))
		return NULL;
	return xstrdup(op_trim(op_buffer_text(&content)));
}

struct op_error *op_read_at(int fd, uint64_t offset, void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done)));

		if (got <= 0)
			return got ? refused() : op_fail("it ends early, before byte %" PRIu64, offset + size);
		done += got;
	}
	return NULL;
}

struct op_error *op_write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t put = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));

		if (put < 0)
			return refused();
		done += put;
	}
	return NULL;
}

struct op_error *op_read_chunks(int fd, uint64_t offset, uint64_t size, op_chunk_consumer *consume, void *context)
{
	OP_FREE void *chunk = xmalloc(OP_MIN(size, CHUNK_SIZE));

	for (uint64_t done = 0; done < size; done += CHUNK_SIZE) {
		size_t length = OP_MIN(size - done, CHUNK_SIZE);

		OP_TRY(op_read_at(fd, offset + done, chunk, length));
		OP_TRY(consume(context, offset + done, chunk, length));
	}
	return NULL;
}

static struct op_error *write_chunk(void *fd, uint64_t offset, const void *bytes, size_t size)
{
	return op_write_all(*(int *)fd, bytes, size);
}

struct op_error *op_copy_range(int from, uint64_t offset, uint64_t size, int to)
{
	return op_read_chunks(from, offset, size, write_chunk, &to);
}

struct op_error *op_new_file_init(struct op_new_file *file, int dir, mode_t mode)
{
	snprintf(file->aside, sizeof(file->aside), OP_ASIDE_PREFIX "%08x%016" PRIx64, (unsigned)getpid(),
	         op_now(CLOCK_MONOTONIC));
	file->dir = dir;
	file->fd = openat(dir, file->aside, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (file->fd >= 0)
		return NULL;
	file->aside[0] = 0;
	return refused();
}

struct op_error *op_new_file_commit(struct op_new_file *file, const char *name)
{
	if (fsync(file->fd) || renameat(file->dir, file->aside, file->dir, name))
		return refused();
	close(file->fd);
	file->aside[0] = 0;
	return fsync(file->dir) ? refused() : NULL;
}

void op_new_file_deinit(struct op_new_file *file)
{
	if (!file->aside[0])
		return;
	close(file->fd);
	unlinkat(file->dir, file->aside, 0);
	file->aside[0] = 0;
}

char *op_normal_path(const char *path)
{
	OP_FREE char *copy = xstrdup(path);
	OP_STRINGS struct op_strings parts = { 0 };
	bool absolute = *path == '/';

	for (char *rest = copy, *name; (name = strtok_r(rest, "/", &rest));) {
		bool up = strcmp(name, "..") == 0;

		if (up && parts.count && strcmp(parts.items[parts.count - 1], "..") != 0)
			free(parts.items[--parts.count]);
		else if (strcmp(name, ".") != 0 && !(up && absolute))
			op_strings_add(&parts, name);
	}
	OP_FREE char *joined = op_strings_join(&parts, "/");
	return op_format("%s%s", absolute ? "/" : *joined ? "" : ".", joined);
}

char *op_absolute_path(const char *path)
{
	char *real = realpath(path, NULL);

	if (real)
		return real;
	OP_FREE char *here = getcwd(NULL, 0);
	OP_FREE char *joined = op_format("%s/%s", *path == '/' || !here ? "" : here, path);
	return op_normal_path(joined);
}

char *op_parent_path(const char *path)
{
	OP_FREE char *copy = xstrdup(path);

	return xstrdup(dirname(copy));
}

uint64_t op_nanoseconds(struct timespec time)
{
	return (uint64_t)time.tv_sec * OP_SECOND + time.tv_nsec;
}

uint64_t op_now(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return op_nanoseconds(now);
}
