#include "daemon/import/past_host.h"

#include "libop/arch.h"
#include "libop/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#define KERNEL "[kernel.kallsyms]"
#define BY_BUILD_ID UINT64_MAX /* as a device */

enum { MAX_KALLSYMS = 256 << 20 };

/* perf record keeps a copy of each file that has samples. */
static char *cached_path(const struct op_identity *id, const char *kind)
{
	const char *cache = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
	struct op_identity_text hex = op_identity_hex(id);

	return op_format("%s%s/.build-id/%.2s/%s/%s",
	                 cache  ? cache
	                 : home ? home
	                        : "",
	                 cache ? "" : "/.debug", hex.text, hex.text + 2, kind);
}

/* An old perf pads a short ID with zeroes. */
static bool is_same_build(const struct op_identity *recorded, const struct op_identity *found)
{
	struct op_identity padded = { found->kind, recorded->size };

	memcpy(padded.bytes, found->bytes, OP_MIN(found->size, recorded->size));
	return recorded->size >= OP_MIN(found->size, 20) && op_identity_equal(recorded, &padded);
}

/* `path` begins with `root`, unless that is NULL. */
static struct op_error *open_build(const struct opd_past_host *past, const char *root, const char *path,
                                   const struct op_identity *wanted, int *fd)
{
	const struct op_arch *arch = op_arch_find(op_facts_get(&past->file->facts, "architecture"));
	OP_ELF struct op_elf *file = NULL;
	OP_CLOSE int opened = -1;
	struct op_identity found = { 0 };
	OP_CLOSE int top = root ? open(root, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;

	OP_TRY(op_error_prefix(root ? op_open_in_root(top, path + strlen(root), &opened)
	                            : op_open_regular(AT_FDCWD, path, 0, &opened),
	                       "%s", path));
	/* What is no ELF file may be a JIT's log, and gives no names of its own. */
	if (!op_failed(op_elf_create(opened, false, &file)) && arch && !op_arch_of_file(arch, file->header.e_machine))
		return op_fail("%s is for another architecture", path);
	if (wanted && !(file && op_elf_build_id(file, &found) && is_same_build(wanted, &found)))
		return op_fail("%s is another build: its ID is %s, not %s", path,
		               found.size ? op_identity_hex(&found).text : "missing", op_identity_hex(wanted).text);
	*fd = op_take_fd(&opened);
	return NULL;
}

static bool is_ambiguous(const struct opd_past_host *past, const char *path)
{
	uint32_t index;

	return op_intern_find(&past->paths, path, strlen(path), &index) && past->inodes.items[index] == UINT64_MAX;
}

static bool is_that_inode(const struct opd_past_host *past, int fd, const struct opd_map *map)
{
	struct stat status;

	return fstat(fd, &status) == 0 && (!map->inode || (uint32_t)status.st_ino == (uint32_t)map->inode) &&
	       op_nanoseconds(status.st_mtim) <= past->recorded_at;
}

static struct op_error *find_file(struct opd_past_host *past, const struct opd_map *map, struct opd_opened *opened)
{
	bool has_own_id = map->device == BY_BUILD_ID, had_others = !has_own_id && is_ambiguous(past, map->path);
	const struct op_identity *wanted = has_own_id ? op_intern_key(&past->build_ids, map->inode - 1)
	                                              : opd_perf_file_build_id(past->file, map->path);
	OP_FREE char *path = op_format("%s%s", past->root ? past->root : "", map->path);
	OP_FREE char *cached = wanted && !had_others ? cached_path(wanted, "elf") : NULL;
	OP_CLOSE int fd = -1;
	struct op_error *error = open_build(past, past->root, path, wanted, &fd);

	*opened = (struct opd_opened){ -1, .at_path = !error && !past->root, .literal = !error };
	if (error && cached && !op_failed(open_build(past, NULL, cached, wanted, &fd)))
		op_error_clear(&error);
	OP_TRY(error);
	if ((had_others || (!wanted && !past->root)) && !is_that_inode(past, fd, map))
		return op_fail(had_others ? "the recording has several files at that path, and %s is not this one"
		                          : "%s is not the file that was recorded, which has no build ID",
		               path);
	if (!wanted && past->root)
		op_note(&past->unverified, "%s", map->path);
	opened->fd = op_take_fd(&fd);
	return NULL;
}

static struct op_error *open_mapped(struct opd_host *host, uint32_t tid, const struct opd_map *map,
                                    struct opd_opened *opened)
{
	struct opd_past_host *past = (struct opd_past_host *)host;
	struct op_error *error = find_file(past, map, opened);

	if (error)
		op_note(&past->missing, "%s", map->path);
	return error;
}

static struct op_error *open_vdso(struct opd_host *host, uint32_t tid, const struct opd_map *map, int *fd)
{
	const struct opd_past_host *past = (struct opd_past_host *)host;
	const struct op_arch *arch = op_arch_find(op_facts_get(&past->file->facts, "architecture"));
	const struct op_identity *id = opd_perf_file_build_id(past->file, "[vdso]");
	OP_FREE char *path =
		id && !(arch && arch->word == 8 && map->start <= UINT32_MAX) ? cached_path(id, "vdso") : NULL;

	return path && !op_failed(open_build(past, NULL, path, id, fd))
	               ? NULL
	               : op_fail("the recording does not hold it, and perf's cache has no copy");
}

static FILE *read_text(struct opd_host *host, enum opd_host_text what, uint32_t tid)
{
	struct opd_past_host *past = (struct opd_past_host *)host;
	struct op_buffer *text = what == OPD_KALLSYMS       ? &past->kallsyms
	                         : what == OPD_KERNEL_NOTES ? &past->kernel_notes
	                                                    : NULL;

	return text && text->count ? fmemopen(text->items, text->count, "r") : NULL;
}

static bool has_copy(struct opd_host *host, uint32_t tid, const struct opd_map *map, const struct op_segment *part)
{
	return false;
}

/* Only an exit record ends a task. */
static bool is_alive(struct opd_host *host, uint32_t tid)
{
	return false;
}

static uint64_t read_clock(const struct opd_host *host, clockid_t clock)
{
	const struct opd_past_host *past = (const struct opd_past_host *)host;

	return past->now + (clock == CLOCK_REALTIME ? past->utc_offset : 0);
}

void opd_past_host_init(struct opd_past_host *past, const struct opd_perf_file *file, const char *root)
{
	*past = (struct opd_past_host){
		.host = { .read = read_text,
		          .open_mapped = open_mapped,
		          .open_vdso = open_vdso,
		          .has_copy = has_copy,
		          .is_alive = is_alive,
		          .is_recording = true,
		          .read_clock = read_clock,
		          .without_kallsyms = "a perf recording does not hold the kernel's names; import it with "
		                              "--kallsyms=FILE, a copy of /proc/kallsyms from the same boot" },
		.file = file,
		.root = root,
	};
	const struct op_identity *kernel = opd_perf_file_build_id(file, KERNEL);

	past->kernel = kernel ? *kernel : past->kernel;
}

void opd_past_host_meet(struct opd_past_host *past, struct opd_map *map)
{
	struct op_identity id = { OP_IDENTITY_BUILD_ID, map->build_id.left };

	if (id.size)
		memcpy(id.bytes, map->build_id.at, id.size);
	if (op_after(map->path, KERNEL)) {
		past->kernel = id.size ? id : past->kernel;
		op_replace(&past->kernel_symbol, xstrdup(op_after(map->path, KERNEL)));
		past->kernel_address = map->offset;
	} else if (id.size) {
		map->device = BY_BUILD_ID;
		map->inode = op_intern(&past->build_ids, &id, sizeof(id)) + 1;
	} else if (*map->path == '/') {
		uint32_t index = op_intern_text(&past->paths, map->path);

		if (index == past->inodes.count)
			*OP_PUSH(&past->inodes) = map->inode;
		else if (past->inodes.items[index] != map->inode)
			past->inodes.items[index] = UINT64_MAX;
	}
}

/* The recording has the address of one symbol, and that moves with every boot or build. */
static struct op_error *load_kallsyms(struct opd_past_host *past, const char *path)
{
	OP_BUFFER struct op_buffer content = { 0 };
	struct op_lines lines;
	uint64_t listed = 0, any = 0;

	past->kallsyms.count = 0;
	OP_TRY(op_read_file(AT_FDCWD, path, MAX_KALLSYMS, &content));
	OP_TRY(op_lines_init(&lines, &content));
	for (char *line; (line = op_lines_next(&lines));) {
		op_write_bytes(&past->kallsyms, line, strlen(line));
		op_write_bytes(&past->kallsyms, "\n", 1);
		const char *number = op_next_word(&line), *type = op_next_word(&line), *name = op_next_word(&line);
		uint64_t address = 0;

		if (!name || type[1] || !op_parse_number(number, 16, &address))
			return op_fail("line %u is not ADDRESS TYPE NAME", lines.number);
		any |= address;
		if (past->kernel_symbol && strcmp(name, past->kernel_symbol) == 0)
			listed = address;
	}
	if (!any)
		return op_error_hint(op_fail("it has no addresses"), "Copy it as root, with cat.");
	if (past->kernel_address && listed != past->kernel_address)
		return op_error_hint(op_fail("it is from another kernel or boot: it has %s at %" PRIx64
		                             ", and the recording at %" PRIx64,
		                             past->kernel_symbol, listed, past->kernel_address),
		                     "Leave --kallsyms out to import the rest.");
	return NULL;
}

struct op_error *opd_past_host_find_kallsyms(struct opd_past_host *past, const char *path)
{
	const struct op_identity *recorded = &past->kernel;
	OP_FREE char *cached = recorded->size ? cached_path(recorded, "kallsyms") : NULL;
	struct op_identity running = { 0 };

	if (recorded->size) {
		op_write_bytes(&past->kernel_notes, (uint32_t[]){ sizeof("GNU"), recorded->size, NT_GNU_BUILD_ID },
		               3 * sizeof(uint32_t));
		op_write_bytes(&past->kernel_notes, "GNU", sizeof("GNU"));
		op_write_bytes(&past->kernel_notes, recorded->bytes, (recorded->size + 3) & ~3u);
	}
	if (path)
		return op_error_prefix(load_kallsyms(past, path), "cannot use %s", path);
	if (cached && past->kernel_address &&
	    (!op_failed(load_kallsyms(past, cached)) ||
	     (op_running_kernel_build_id(&running) && is_same_build(recorded, &running) &&
	      !op_failed(load_kallsyms(past, ODB_KALLSYMS_PATH)))))
		return NULL;
	past->kallsyms.count = 0;
	return NULL;
}

void opd_past_host_deinit(struct opd_past_host *past)
{
	op_strings_deinit(&past->unverified);
	op_strings_deinit(&past->missing);
	op_buffer_deinit(&past->kallsyms);
	op_buffer_deinit(&past->kernel_notes);
	op_intern_deinit(&past->paths);
	op_intern_deinit(&past->build_ids);
	free(past->inodes.items);
	free(past->kernel_symbol);
}
