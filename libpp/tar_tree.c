#include "libpp/tar_tree.h"

#include "libop/file.h"
#include "libop/intern.h"
#include "libop/text.h"

#include <archive.h>
#include <archive_entry.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BLOCK = 1 << 16, MAX_MEMBERS = 1 << 20 };
#define MAX_UNPACKED (UINT64_C(32) << 30)

/* Loaded on demand: with the XML and ICU libraries that it needs, it took a tenth of the time of a report by symbol. */
#define LIBARCHIVE "libarchive.so.13"
/* clang-format off */
#define FUNCTIONS(X) \
	X(entry_filetype) X(entry_mtime) X(entry_pathname) X(entry_perm) X(entry_size) X(error_string) X(read_data) \
	X(read_free) X(read_new) X(read_next_header) X(read_open_filename) X(read_open_memory) \
	X(read_support_filter_bzip2) X(read_support_filter_gzip) X(read_support_filter_xz) \
	X(read_support_filter_zstd) X(read_support_format_raw) X(read_support_format_tar)
/* clang-format on */
#define DECLARE(name) __typeof__(archive_##name) *(name);
#define LOAD(name) libarchive.name = dlsym(library, "archive_" #name);

static struct {
	FUNCTIONS(DECLARE)
} libarchive;

struct member {
	uint64_t offset, size;
	struct timespec mtime;
	mode_t mode;
};

struct tar_tree {
	struct op_tree tree;
	int spool; /* every member's content, one after another */
	char *top;
	struct op_intern names; /* absolute; parallel to members */
	OP_VEC(struct member) members;
	OP_VEC(const char *) sorted; /* the names */
};

static char *member_name(const char *top, const char *path)
{
	OP_FREE char *rooted = op_format("/%s", path);
	OP_FREE char *inside = op_normal_path(rooted);

	return op_format("%s%s", top, inside);
}

static struct op_error *open_member(const struct op_tree *tree, const char *path, int *fd)
{
	const struct tar_tree *tar = (const struct tar_tree *)tree;
	OP_FREE char *name = member_name(tar->top, path);
	OP_CLOSE int copy = -1;
	uint32_t index;

	if (!op_intern_find(&tar->names, name, strlen(name), &index))
		return op_fail_errno(ENOENT, "%s", "");
	const struct member *member = &tar->members.items[index];

	OP_TRY(op_memory_file(NULL, 0, &copy));
	OP_TRY(op_copy_range(tar->spool, member->offset, member->size, copy));
	lseek(copy, 0, SEEK_SET);
	fchmod(copy, member->mode & 0777);
	futimens(copy, (struct timespec[]){ member->mtime, member->mtime });
	*fd = op_take_fd(&copy);
	return NULL;
}

static struct op_error *list_members(const struct op_tree *tree, const char *path, struct op_strings *names)
{
	const struct tar_tree *tar = (const struct tar_tree *)tree;
	OP_FREE char *directory = member_name(tar->top, path);
	OP_INTERN struct op_intern seen = { 0 };
	OP_FREE char *inside = op_format("%s%s", directory, op_ends_with(directory, "/") ? "" : "/");
	size_t at = 0;

	for (size_t end = tar->sorted.count; at < end;) {
		size_t middle = at + (end - at) / 2;

		if (strcmp(tar->sorted.items[middle], inside) < 0)
			at = middle + 1;
		else
			end = middle;
	}
	for (const char *rest; at < tar->sorted.count && (rest = op_after(tar->sorted.items[at], inside)); at++)
		if (*rest)
			op_intern(&seen, rest, strcspn(rest, "/"));
	for (size_t i = 0; i < op_intern_count(&seen); i++)
		op_strings_add(names, op_intern_key(&seen, i));
	op_strings_sort(names);
	return names->count ? NULL : op_fail_errno(ENOENT, "%s", "");
}

static void destroy(struct op_tree *tree)
{
	struct tar_tree *tar = (struct tar_tree *)tree;

	op_cleanup_close(&tar->spool);
	op_intern_deinit(&tar->names);
	free(tar->members.items);
	free(tar->sorted.items);
	free(tar->top);
}

static struct op_error *load_library(void)
{
	void *library = dlopen(LIBARCHIVE, RTLD_LAZY);

	if (!library)
		return op_error_hint(op_fail("%s", dlerror()), "Install libarchive 3; on Debian, libarchive13.");
	FUNCTIONS(LOAD)
	return NULL;
}

static void close_reader(struct archive **reader)
{
	libarchive.read_free(*reader);
}

static struct op_error *reader_error(struct archive *reader)
{
	const char *why = libarchive.error_string(reader);

	return op_fail("%s", why ? why : "it ends early");
}

static struct op_error *add_member(struct tar_tree *tar, struct archive *reader, struct archive_entry *entry,
                                   const char *landmark)
{
	OP_FREE char *name = member_name("", libarchive.entry_pathname(entry));
	OP_FREE char *block = xmalloc(BLOCK);
	struct member member = { .offset = lseek(tar->spool, 0, SEEK_END),
		                 .mtime.tv_sec = libarchive.entry_mtime(entry),
		                 .mode = libarchive.entry_perm(entry) };

	if (tar->members.count == MAX_MEMBERS || (uint64_t)libarchive.entry_size(entry) > MAX_UNPACKED - member.offset)
		return op_fail("it exceeds the limit of %d files or %s", MAX_MEMBERS,
		               op_format_size(MAX_UNPACKED).text);
	for (la_ssize_t got; (got = libarchive.read_data(reader, block, BLOCK)); member.size += got) {
		if (got < 0)
			return reader_error(reader);
		OP_TRY(op_error_hint(op_error_prefix(op_write_all(tar->spool, block, got), "cannot unpack it"),
		                     "Point TMPDIR at a directory with more room."));
	}
	const char *mark = strstr(name, landmark);
	if (mark && !tar->top)
		tar->top = xstrndup(name, mark - name);
	if (op_intern_text(&tar->names, name) == tar->members.count)
		*OP_PUSH(&tar->members) = member;
	return NULL;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static struct op_error *find_only_top(struct tar_tree *tar, const char *landmark)
{
	OP_EACH(name, &tar->sorted) {
		const char *mark = strstr(*name, landmark);
		OP_FREE char *top = mark ? xstrndup(*name, mark - *name) : NULL;

		if (top && tar->top && strcmp(top, tar->top) != 0)
			return op_error_hint(op_fail("it holds several archives, such as .%s and .%s", tar->top, top),
			                     "Unpack it with tar, and name one of them.");
		if (top && !tar->top)
			tar->top = xstrdup(top);
	}
	if (!tar->top)
		tar->top = xstrdup("");
	return NULL;
}

static struct op_error *read_members(struct tar_tree *tar, const char *path, const char *landmark, const char *other)
{
	OP_TRY(load_library());
	OP_AUTO(close_reader) struct archive *reader = libarchive.read_new();
	struct archive_entry *entry;
	int result;

	tar->spool = open(choose_tmpdir(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (tar->spool < 0)
		return op_error_hint(op_fail_errno(errno, "cannot unpack it in %s", choose_tmpdir()),
		                     "Point TMPDIR at a local directory.");
	libarchive.read_support_filter_gzip(reader);
	libarchive.read_support_filter_zstd(reader);
	libarchive.read_support_filter_xz(reader);
	libarchive.read_support_filter_bzip2(reader);
	libarchive.read_support_format_tar(reader);
	if (libarchive.read_open_filename(reader, path, BLOCK) != ARCHIVE_OK)
		return reader_error(reader);
	while ((result = libarchive.read_next_header(reader, &entry)) == ARCHIVE_OK || result == ARCHIVE_WARN)
		if (libarchive.entry_filetype(entry) == AE_IFREG && libarchive.entry_pathname(entry))
			OP_TRY(add_member(tar, reader, entry, landmark));
	if (result != ARCHIVE_EOF)
		return reader_error(reader);
	for (size_t i = 0; i < op_intern_count(&tar->names); i++)
		*OP_PUSH(&tar->sorted) = op_intern_key(&tar->names, i);
	OP_SORT(&tar->sorted, compare_names);
	return tar->top ? NULL : find_only_top(tar, other);
}

struct op_error *pp_tar_tree_create(const char *path, const char *landmark, const char *other, struct op_tree **tree)
{
	struct tar_tree *tar = xmalloc(sizeof(*tar));

	*tar = (struct tar_tree){ .tree = { xstrdup(path), open_member, list_members, destroy }, .spool = -1 };
	struct op_error *error = read_members(tar, path, landmark, other);
	if (!error) {
		*tree = &tar->tree;
		return NULL;
	}
	op_tree_destroy(&tar->tree);
	if (!error->hint)
		op_error_hint(error, "An archive is a directory or a whole tar file that oparchive wrote.");
	return op_error_prefix(error, "cannot read %s", path);
}

struct op_error *pp_unxz(struct op_cursor packed, size_t limit, struct op_buffer *content)
{
	OP_TRY(load_library());
	OP_AUTO(close_reader) struct archive *reader = libarchive.read_new();
	struct archive_entry *entry;
	la_ssize_t got = 0;

	libarchive.read_support_filter_xz(reader);
	libarchive.read_support_format_raw(reader);
	if (libarchive.read_open_memory(reader, packed.at, packed.left) || libarchive.read_next_header(reader, &entry))
		return reader_error(reader);
	do {
		content->count += got;
		if (content->count > limit)
			return op_fail("it unpacks to more than the limit of %s", op_format_size(limit).text);
		OP_RESERVE(content, BLOCK);
	} while ((got = libarchive.read_data(reader, content->items + content->count, BLOCK)) > 0);
	return got ? reader_error(reader) : NULL;
}
