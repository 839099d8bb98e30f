#include "daemon/track/files.h"

#include "daemon/track/jit.h"
#include "libop/file.h"

#include <fcntl.h>
#include <hashtab.h>
#include <unistd.h>

#define DELETED " (deleted)"
#define PIN_TIME OP_SECOND
#define LONGEST_TICK (OP_SECOND / 100)
#define IDLE_TIME (60 * OP_SECOND)

enum { MAX_PINS = 256, MANY_FILES = 4096 };

static hashval_t hash_backing(const void *entry)
{
	const struct opd_backing *backing = entry;

	return htab_hash_string(backing->path) ^ (hashval_t)backing->inode;
}

static int same_backing(const void *first, const void *second)
{
	const struct opd_backing *a = first, *b = second;

	return a->inode == b->inode && a->device == b->device && a->generation == b->generation &&
	       strcmp(a->path, b->path) == 0;
}

static void release_backing(void *backing)
{
	opd_backing_release(backing);
}

void opd_files_init(struct opd_files *files, struct opd_host *host, struct opd_keeper *keeper)
{
	*files = (struct opd_files){
		.host = host,
		.keeper = keeper,
		.backings = htab_create(256, hash_backing, same_backing, release_backing),
		.max_pins = OP_MIN(MAX_PINS, (size_t)sysconf(_SC_OPEN_MAX) / 8),
		.round = 1,
	};
}

static void unpin_oldest(struct opd_files *files)
{
	op_cleanup_close(&files->pinned.items[0]->pin);
	opd_backing_release(files->pinned.items[0]);
	memmove(files->pinned.items, files->pinned.items + 1, --files->pinned.count * OP_ITEM_SIZE(&files->pinned));
}

void opd_files_deinit(struct opd_files *files)
{
	while (files->pinned.count)
		unpin_oldest(files);
	free(files->pinned.items);
	htab_delete(files->backings);
}

static struct op_error *pin(struct opd_files *files, uint32_t tid, struct opd_backing *backing, uint64_t start,
                            uint64_t size)
{
	struct opd_map map = { start, size, 0, backing->device, backing->inode, backing->generation, backing->path };
	struct opd_opened opened = { .fd = -1 };

	if (backing->pin >= 0)
		return NULL;
	if (files->pinned.count && files->pinned.count >= files->max_pins)
		unpin_oldest(files);
	struct op_error *error = files->host->open_mapped(files->host, tid, &map, &opened);

	if (!backing->named && !opened.literal && op_ends_with(backing->name, DELETED))
		backing->name[strlen(backing->name) - strlen(DELETED)] = 0;
	backing->named = true;
	OP_TRY(error);
	backing->pin = opened.fd;
	backing->at_path = opened.at_path;
	backing->pinned_at = op_now(CLOCK_MONOTONIC);
	*OP_PUSH(&files->pinned) = opd_backing_retain(backing);
	return NULL;
}

/* The image name for memory that no file backs, or NULL for a file. */
static const char *anonymous_name(const char *path)
{
	static const char *const prefixes[] = { "//anon", "[anon", "/anon_hugepage", "/dev/zero", "/SYSV" };

	for (size_t i = 0; i < OP_COUNT(prefixes); i++)
		if (op_after(path, prefixes[i]))
			return OPD_ANONYMOUS_PATH;
	return *path == '/' ? NULL : *path ? path : OPD_ANONYMOUS_PATH;
}

bool opd_is_file_path(const char *path)
{
	return !anonymous_name(path);
}

static struct opd_backing *find_backing(struct opd_files *files, const struct opd_map *map)
{
	const char *anonymous = anonymous_name(map->path);
	bool is_vdso = strcmp(map->path, "[vdso]") == 0;
	struct opd_backing key = { .path = (char *)(anonymous ? anonymous : map->path) };

	if (is_vdso) {
		/* A kernel has one vdso for each word size, and a 64-bit one is never mapped this low. */
		key.inode = map->start > UINT32_MAX;
	} else if (!anonymous) {
		key.device = map->device;
		key.inode = map->inode;
		key.generation = map->generation;
	}
	void **slot = htab_find_slot(files->backings, &key, INSERT);
	if (*slot)
		return *slot;

	struct opd_backing *backing = is_vdso     ? opd_backing_create(OPD_BACKED_BY_VDSO, key.path, NULL)
	                              : anonymous ? opd_backing_create(OPD_BACKED_BY_IMAGE, key.path,
	                                                               opd_image_create(ODB_ANONYMOUS, key.path))
	                                          : opd_backing_create(OPD_BACKED_BY_FILE, key.path, NULL);
	backing->path = xstrdup(key.path);
	backing->device = key.device;
	backing->inode = key.inode;
	backing->generation = key.generation;
	return *slot = backing;
}

/* JITs and huge pages use nameless files as plain memory. */
static bool is_memory(const struct opd_backing *backing)
{
	char magic[SELFMAG];

	return backing->pin >= 0 && op_ends_with(backing->path, DELETED) && !opd_is_jitdump(backing->name) &&
	       (op_failed(op_read_at(backing->pin, 0, magic, SELFMAG)) || memcmp(magic, ELFMAG, SELFMAG) != 0);
}

struct opd_mapping opd_files_mapping(struct opd_files *files, uint32_t tid, const struct opd_map *map, bool fresh)
{
	struct opd_backing *backing = find_backing(files, map);
	struct opd_mapping mapping = { .start = map->start, .end = map->start + map->size };

	backing->used_at = op_now(CLOCK_MONOTONIC);
	if (backing->kind == OPD_BACKED_BY_FILE &&
	    (fresh || op_ends_with(backing->path, DELETED) || opd_is_jitdump(backing->name)))
		op_failed(pin(files, tid, backing, map->start, map->size));
	if (is_memory(backing))
		backing = find_backing(files, &(struct opd_map){ .path = "" });
	mapping.backing = opd_backing_retain(backing);
	if (backing->kind == OPD_BACKED_BY_IMAGE) {
		mapping.offset = map->start;
		mapping.image = opd_image_retain(backing->latest);
	} else if (backing->kind == OPD_BACKED_BY_FILE) {
		mapping.offset = map->offset;
	}
	return mapping;
}

static struct opd_image *nameless(struct opd_backing *backing, struct op_error *why)
{
	if (!backing->nameless) {
		backing->nameless =
			opd_image_create(backing->kind == OPD_BACKED_BY_VDSO ? ODB_VDSO : ODB_FILE, backing->name);
		backing->nameless->record.problem = xstrdup(why->message);
	}
	op_error_destroy(why);
	return backing->nameless;
}

/* Brings `latest` up to date, once a round. All of the round's samples were taken before that. */
static struct op_error *update_file(struct opd_files *files, uint32_t tid, const struct opd_mapping *mapping)
{
	struct opd_backing *backing = mapping->backing;
	const struct stat *before = &backing->status;
	struct stat status;

	OP_TRY(pin(files, tid, backing, mapping->start, mapping->end - mapping->start));
	if (fstat(backing->pin, &status))
		return op_fail("its file could not be examined");
	backing->checked_in = files->round;
	if (backing->latest && !backing->latest->spoilt && opd_same_content(before, &status) &&
	    op_nanoseconds(before->st_ctim) == op_nanoseconds(status.st_ctim))
		return NULL;

	int fd = fcntl(backing->pin, F_DUPFD_CLOEXEC, 0);
	if (fd < 0) {
		backing->checked_in = 0;
		return op_fail("the daemon had no descriptor left to read it");
	}
	backing->was_rewritten = !backing->latest || before->st_size != status.st_size ||
	                         op_nanoseconds(before->st_mtim) != op_nanoseconds(status.st_mtim);
	/* Deleting a file moves its change time, but leaves its content. */
	backing->holds_since = opd_host_time_of(files->host, status.st_nlink ? status.st_ctim : status.st_mtim);
	backing->status = status;
	opd_image_release(backing->latest);
	backing->latest = opd_image_create(ODB_FILE, backing->name);
	opd_keeper_identify(files->keeper, backing->latest, fd, &status, backing->at_path && status.st_nlink);
	return NULL;
}

static struct op_error *update_vdso(struct opd_files *files, uint32_t tid, const struct opd_mapping *mapping)
{
	struct opd_map map = { .start = mapping->start, .size = mapping->end - mapping->start, .path = "" };
	int fd = -1;

	if (mapping->backing->latest)
		return NULL;
	OP_TRY(files->host->open_vdso(files->host, tid, &map, &fd));
	mapping->backing->latest = opd_image_create(ODB_VDSO, mapping->backing->name);
	mapping->backing->pin = fcntl(fd, F_DUPFD_CLOEXEC, 0); /* for good: it is on no file system */
	opd_keeper_identify(files->keeper, mapping->backing->latest, fd, NULL, false);
	return NULL;
}

struct opd_image *opd_files_bind(struct opd_files *files, uint32_t tid, struct opd_mapping *mapping, uint64_t time)
{
	struct opd_backing *backing = mapping->backing;
	bool has_failed = backing->pin < 0 && backing->failed_in == files->round && backing->failed_for == tid;

	if (mapping->image && backing->kind != OPD_BACKED_BY_FILE)
		return mapping->image;
	if (backing->checked_in != files->round && !has_failed) {
		struct op_error *error = backing->kind == OPD_BACKED_BY_VDSO ? update_vdso(files, tid, mapping)
		                                                             : update_file(files, tid, mapping);

		if (error) {
			backing->failed_in = files->round;
			backing->failed_for = tid;
			nameless(backing, error);
			has_failed = true;
		}
	}
	/* A file that cannot be reached any more cannot be written either. */
	if (has_failed && backing->checked_in != files->round)
		return mapping->image ? mapping->image : backing->nameless;
	/* A file's times are those of the last tick, so an older mapping may have shown the old content a little
	 * longer. */
	if (time < backing->holds_since + (mapping->since < backing->holds_since ? LONGEST_TICK : 0)) {
		/* Under a running program, a new change time alone is that of a rename or a chmod. */
		if (mapping->image && !backing->was_rewritten)
			return mapping->image;
		return nameless(backing,
		                op_fail("its file changed between the sample and the moment that it could be read"));
	}
	if (mapping->image != backing->latest) {
		opd_image_release(mapping->image);
		mapping->image = opd_image_retain(backing->latest);
	}
	return mapping->image;
}

void opd_files_tick(struct opd_files *files)
{
	uint64_t now = op_now(CLOCK_MONOTONIC);
	size_t kept = 0;

	/* A file that is being sampled is mapped, so holding it keeps nothing busy that would not be. */
	OP_EACH(pinned, &files->pinned) {
		struct opd_backing *backing = *pinned;

		if (backing->checked_in == files->round)
			backing->pinned_at = now;
		if (now - backing->pinned_at <= PIN_TIME) {
			files->pinned.items[kept++] = backing;
			continue;
		}
		op_cleanup_close(&backing->pin);
		opd_backing_release(backing);
	}
	files->pinned.count = kept;
	files->round++;
}

static int sweep_one(void **slot, void *context)
{
	struct opd_files *files = context;
	const struct opd_backing *backing = *slot;

	if (backing->references == 1 &&
	    (op_now(CLOCK_MONOTONIC) - backing->used_at > IDLE_TIME || htab_elements(files->backings) > MANY_FILES))
		htab_clear_slot(files->backings, slot);
	return 1;
}

void opd_files_sweep(struct opd_files *files)
{
	htab_traverse(files->backings, sweep_one, files);
}

static int list_one(void **slot, void *images)
{
	const struct opd_backing *backing = *slot;

	if (backing->latest)
		*OP_PUSH((struct opd_images *)images) = opd_image_retain(backing->latest);
	return 1;
}

void opd_files_images(const struct opd_files *files, struct opd_images *images)
{
	htab_traverse_noresize(files->backings, list_one, images);
}
