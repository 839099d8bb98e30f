#include "libpp/locate.h"

#include "libop/debug_file.h"
#include "libop/file.h"
#include "libpp/debuginfod.h"
#include "libpp/tar_tree.h"

#include <errno.h>

#define DEBUGINFOD "the debuginfod servers"

enum { MAX_EMBEDDED = 256 << 20 };

/* One search for one file. */
struct quest {
	const struct pp_search *search;
	const struct odb_image *image;
	struct pp_files *files;
	struct pp_file *result;
	struct op_error *(*verify)(const struct quest *quest, const struct op_elf *candidate, uint64_t *bias);
	struct op_debug_link link;
	bool only_names;
};

struct op_error *pp_search_init(struct pp_search *search, struct pp_input *input, const char *root)
{
	search->input = input;
	search->debuginfod = pp_debuginfod_create();
	OP_TRY(op_tree_create("/", false, &search->machine));
	if (root || !input->origins.items[0].is_archive)
		OP_TRY(op_error_prefix(op_tree_create(root ? root : "/", false, &search->root), "--root"));
	input->places = (struct odb_places){ search->machine, search->root, &search->image_paths };
	return NULL;
}

void pp_search_deinit(struct pp_search *search)
{
	op_tree_destroy(search->machine);
	op_tree_destroy(search->root);
	op_strings_deinit(&search->image_paths);
	op_strings_deinit(&search->debug_dirs);
	pp_debuginfod_destroy(search->debuginfod);
}

/* Takes over `fd` and `error`, which is how opening it went. */
static void consider(struct quest *quest, const char *place, int fd, struct op_error *error, bool is_original)
{
	OP_ELF struct op_elf *candidate = NULL;
	uint64_t bias = 0;

	if (!error)
		error = op_elf_create(fd, true, &candidate);
	if (!error)
		error = quest->verify(quest, candidate, &bias);
	op_note(&quest->files->trail, "%s: %s", place,
	        !error                    ? "used"
	        : error->errnum == ENOENT ? "not there"
	                                  : error->message);
	/* Reports would otherwise just show fewer names, for a cause that can be mended. */
	if (error && error->errnum == EMFILE)
		op_note(quest->search->input->notes,
		        "warning: too many files are open, so some images have no names; raise ulimit -Hn");
	else if (error && !is_original && error->errnum != ENOENT)
		op_note(quest->search->input->notes, "warning: cannot use %s for %s: %s", place, quest->image->path,
		        error->message);
	if (!error) {
		uint64_t recorded = quest->image->symbols_hash;

		*quest->result = (struct pp_file){ candidate, xstrdup(place), bias, is_original,
			                           recorded && op_elf_symbols_hash(candidate) != recorded };
		candidate = NULL;
	}
	op_error_destroy(error);
	op_cleanup_close(&fd);
}

static void try_path(struct quest *quest, const struct op_tree *tree, const char *path)
{
	int fd = -1;

	if (quest->result->elf || !tree)
		return;
	OP_FREE char *place = op_tree_name(tree, path);
	struct op_error *error = tree->open(tree, path, &fd);

	consider(quest, place, fd, error, true);
}

/* Tries paths as they were on the profiled machine. */
static void try_recorded(struct quest *quest, const struct op_strings *paths)
{
	OP_EACH(origin, &quest->search->input->origins)
		OP_EACH(path, paths)
			try_path(quest, origin->is_archive ? origin->tree : NULL, *path);
	OP_EACH(path, paths)
		try_path(quest, quest->search->root, *path);
}

static void try_given(struct quest *quest, const struct op_strings *directories, const char *name)
{
	OP_EACH(directory, directories) {
		OP_FREE char *path = op_format("%s/%s", *directory, name + (*name == '/'));

		try_path(quest, quest->search->machine, path);
	}
}

static void try_kept(struct quest *quest, enum odb_kept_kind kind)
{
	OP_EACH(origin, &quest->search->input->origins) {
		if (quest->result->elf)
			return;
		OP_FREE char *path = odb_origin_kept_path(origin, quest->image, kind);
		OP_FREE char *place = op_tree_name(origin->tree, path);
		OP_CLOSE int kept = -1;
		int fd = -1;
		struct op_error *error = origin->tree->open(origin->tree, path, &kept);

		if (!error)
			error = odb_kept_restore(kept, quest->image, &fd);
		consider(quest, place, fd, error, false);
	}
}

static void try_servers(struct quest *quest, const struct op_identity *build_id, bool executable)
{
	int fd = -1;

	if (quest->result->elf || build_id->kind != OP_IDENTITY_BUILD_ID)
		return;
	if (!quest->search->debuginfod) {
		op_note(&quest->files->trail, DEBUGINFOD ": not asked, since DEBUGINFOD_URLS is not set");
		return;
	}
	struct op_error *error = pp_debuginfod_fetch(quest->search->debuginfod, build_id, executable, &fd);
	consider(quest, DEBUGINFOD, fd, error, true);
}

/* Prelinking moves a file's code and keeps its build ID. A debug file's segments have no size in the file. */
static struct op_error *match_layout(const struct odb_image *image, const struct op_elf *file, bool sized,
                                     uint64_t *bias)
{
	OP_FREE_ITEMS struct op_segments segments = { 0 };

	op_elf_segments(file, &segments);
	bool same = segments.count == image->segments.count;

	for (size_t i = 0; same && i < segments.count; i++) {
		uint64_t shift = segments.items[i].vma - image->segments.items[i].vma;

		same = (!sized || segments.items[i].size == image->segments.items[i].size) && (!i || shift == *bias);
		*bias = shift;
	}
	return same ? NULL : op_fail("it has the build ID, but its code is laid out otherwise");
}

static struct op_error *verify_identity(const struct odb_image *image, const struct op_elf *candidate)
{
	struct op_identity found = { 0 };

	if (image->identity.kind == OP_IDENTITY_BUILD_ID)
		return op_debug_verify(&(struct op_debug_link){ .build_id = image->identity }, candidate);
	if (candidate->size == image->size)
		OP_TRY(op_elf_identity(candidate, &found));
	return op_identity_equal(&found, &image->identity) ? NULL : op_fail("another build: its content differs");
}

static struct op_error *verify_code(const struct quest *quest, const struct op_elf *candidate, uint64_t *bias)
{
	OP_TRY(verify_identity(quest->image, candidate));
	return match_layout(quest->image, candidate, true, bias);
}

/* The store's checksums and its name vouch for what was kept. */
static struct op_error *trust(const struct quest *quest, const struct op_elf *candidate, uint64_t *bias)
{
	return NULL;
}

static struct op_error *verify_kernel(const struct quest *quest, const struct op_elf *candidate, uint64_t *bias)
{
	GElf_Sym end;

	if (!op_elf_kernel_base(candidate, bias))
		return op_fail("it has no symbol _text");
	if (quest->image->identity.kind == OP_IDENTITY_BUILD_ID)
		return verify_identity(quest->image, candidate);
	/* Without a build ID, only a file that the user named counts, and only if its text is as long. */
	if (!op_elf_symbol(candidate, "_etext", &end) || end.st_value - *bias != quest->image->size)
		return op_fail("another build: its text has another size");
	return NULL;
}

static const struct pp_file *headers_of(const struct pp_files *files)
{
	return files->code.elf ? &files->code : &files->outline;
}

static struct op_error *verify_debug(const struct quest *quest, const struct op_elf *candidate, uint64_t *bias)
{
	const struct pp_file *binary = headers_of(quest->files);
	uint64_t ours, theirs;
	GElf_Shdr header;

	OP_TRY(op_debug_verify(&quest->link, candidate));
	if (!op_elf_has_dwarf(candidate) && !op_elf_section_of_type(candidate, SHT_SYMTAB, &header))
		return op_fail("it is stripped too");
	if (!binary->elf || !op_elf_text_address(binary->elf, &ours) || !op_elf_text_address(candidate, &theirs))
		return match_layout(quest->image, candidate, false, bias);
	*bias = binary->bias + theirs - ours;
	return NULL;
}

static struct op_error *verify_shared(const struct quest *quest, const struct op_elf *candidate, uint64_t *bias)
{
	return op_debug_verify(&(struct op_debug_link){ .build_id = quest->link.build_id }, candidate);
}

static void locate_kernel(struct quest *quest)
{
	const struct odb_image *image = quest->image;
	const char *release = image->release ? image->release : "";
	OP_STRINGS struct op_strings paths = { 0 };

	quest->verify = verify_kernel;
	if (strcmp(image->path, ODB_KALLSYMS_PATH) != 0)
		op_strings_add(&paths, image->path);
	if (image->identity.kind == OP_IDENTITY_BUILD_ID) {
		op_strings_take(&paths, op_build_id_path(OP_DEBUG_ROOT, &image->identity, ".debug"));
		op_strings_take(&paths, op_format(OP_DEBUG_ROOT "/boot/vmlinux-%s", release));
		op_strings_take(&paths, op_format(OP_DEBUG_ROOT "/lib/modules/%s/vmlinux", release));
		op_strings_take(&paths, op_format("/boot/vmlinux-%s", release));
		op_strings_take(&paths, op_format("/lib/modules/%s/build/vmlinux", release));
	}
	try_given(quest, &quest->search->image_paths, "vmlinux");
	if (strcmp(image->path, ODB_KALLSYMS_PATH) != 0) {
		try_given(quest, &quest->search->image_paths, lbasename(image->path));
		try_given(quest, &quest->search->image_paths, image->path);
	}
	try_given(quest, &quest->search->debug_dirs, "vmlinux");
	try_recorded(quest, &paths);
	try_kept(quest, ODB_KEPT_WHOLE);
}

static void locate_binary(struct quest *quest)
{
	const struct odb_image *image = quest->image;
	OP_STRINGS struct op_strings paths = { 0 };

	quest->verify = verify_code;
	if (image->kind == ODB_FILE) {
		op_strings_add(&paths, image->path);
		try_given(quest, &quest->search->image_paths, lbasename(image->path));
		try_given(quest, &quest->search->image_paths, image->path);
		try_recorded(quest, &paths);
	}
	quest->verify = trust;
	if (quest->only_names && !quest->result->elf) {
		quest->result = &quest->files->outline;
		try_kept(quest, ODB_KEPT_OUTLINE);
		if (quest->result->elf)
			return;
		quest->result = &quest->files->code;
	}
	try_kept(quest, ODB_KEPT_WHOLE);
	/* The code is the same, but only what was kept has the names that it had. */
	if (!quest->result->elf || quest->result->has_other_symbols) {
		quest->result = &quest->files->outline;
		try_kept(quest, ODB_KEPT_OUTLINE);
		if (quest->files->code.elf)
			try_kept(quest, ODB_KEPT_WHOLE);
	}
}

static void try_debug_dirs(struct quest *quest, const char *path)
{
	OP_STRINGS struct op_strings places = { 0 };
	OP_FREE char *usual = op_format("%s.debug", lbasename(path));

	OP_EACH(directory, &quest->search->debug_dirs)
		op_debug_places_under(*directory, path, &quest->link, &places);
	OP_EACH(place, &places)
		try_path(quest, quest->search->machine, *place);
	try_given(quest, &quest->search->debug_dirs, quest->link.name ? lbasename(quest->link.name) : usual);
	try_given(quest, &quest->search->debug_dirs, lbasename(path));
}

static void locate_debug(struct quest *quest)
{
	const struct odb_image *image = quest->image;
	const struct pp_file *binary = headers_of(quest->files);
	OP_STRINGS struct op_strings places = { 0 };

	quest->result = &quest->files->debug;
	quest->verify = verify_debug;
	if (image->identity.kind == OP_IDENTITY_BUILD_ID)
		quest->link.build_id = image->identity;
	if (binary->elf)
		op_debug_link_read(binary->elf, &quest->link);
	if (!quest->link.name && !quest->link.build_id.kind) {
		op_note(&quest->files->trail, "a debug file: none can be matched without a build ID or .gnu_debuglink");
		return;
	}
	try_debug_dirs(quest, image->path);
	if (quest->link.name)
		try_given(quest, &quest->search->image_paths, quest->link.name);
	op_debug_places(image->path, &quest->link, &places);
	try_recorded(quest, &places);
	try_servers(quest, &image->identity, false);
}

static void locate_embedded(struct quest *quest)
{
	const struct pp_file *binary = headers_of(quest->files);
	struct op_cursor packed = op_elf_section_bytes(binary->elf, ".gnu_debugdata");
	OP_BUFFER struct op_buffer content = { 0 };
	int fd = -1;

	if (!packed.left)
		return;
	struct op_error *error = pp_unxz(packed, MAX_EMBEDDED, &content);
	if (!error)
		error = op_memory_file(content.items, content.count, &fd);
	quest->result = &quest->files->embedded;
	quest->verify = trust;
	consider(quest, "its section .gnu_debugdata", fd, error, true);

	uint64_t ours, theirs;
	quest->result->bias = binary->bias;
	if (quest->result->elf && op_elf_text_address(binary->elf, &ours) &&
	    op_elf_text_address(quest->result->elf, &theirs))
		quest->result->bias += theirs - ours;
}

void pp_locate(const struct pp_search *search, const struct odb_image *image, bool only_names, struct pp_files *files)
{
	struct quest quest = { search, image, files, &files->code, .only_names = only_names };

	if (!image->identity.kind || image->kind == ODB_MODULE)
		return;
	if (image->kind == ODB_KERNEL) {
		locate_kernel(&quest);
		return;
	}
	locate_binary(&quest);
	if (!files->code.elf || !op_elf_has_dwarf(files->code.elf))
		locate_debug(&quest);
	if (!files->debug.elf && headers_of(files)->elf)
		locate_embedded(&quest);
}

void pp_locate_code(const struct pp_search *search, const struct odb_image *image, struct pp_files *files)
{
	bool is_kernel = image->kind == ODB_KERNEL;
	struct quest quest = {
		search, image, files, &files->code, is_kernel ? verify_kernel : verify_code, { { 0 }, NULL, 0 }
	};

	if (is_kernel || image->kind == ODB_FILE)
		try_servers(&quest, &image->identity, !is_kernel);
}

const struct pp_file *pp_locate_dwarf(const struct pp_search *search, const struct odb_image *image,
                                      struct pp_files *files)
{
	const struct pp_file *holder =
		files->code.elf && op_elf_has_dwarf(files->code.elf) ? &files->code : &files->debug;
	struct quest quest = {
		.search = search, .image = image, .files = files, .result = &files->shared, .verify = verify_shared
	};
	OP_STRINGS struct op_strings places = { 0 };

	if (!holder->elf || !op_elf_has_dwarf(holder->elf))
		return NULL;
	if (files->shared.elf || !op_debug_alt_link(holder->elf, &quest.link))
		return holder;

	/* A relative name counts from where the debug file really is, and build-ID paths are often links. */
	OP_FREE char *real = op_absolute_path(holder->place);
	OP_FREE char *directory = op_parent_path(real);
	OP_FREE char *beside = op_format("%s/%s", directory, quest.link.name);

	try_debug_dirs(&quest, quest.link.name);
	op_strings_take(&places, op_build_id_path(OP_DEBUG_ROOT, &quest.link.build_id, ".debug"));
	if (*quest.link.name == '/')
		op_strings_add(&places, quest.link.name);
	try_recorded(&quest, &places);
	if (*quest.link.name != '/' && search->root)
		try_path(&quest, search->machine, beside);
	try_servers(&quest, &quest.link.build_id, false);
	if (files->shared.elf)
		return holder;
	op_note(search->input->notes, "warning: %s has no lines: its debug information needs the side file %s",
	        image->path, quest.link.name);
	return NULL;
}

void pp_files_deinit(struct pp_files *files)
{
	struct pp_file *all[] = { &files->code, &files->outline, &files->debug, &files->embedded, &files->shared };

	for (size_t i = 0; i < OP_COUNT(all); i++) {
		op_elf_destroy(all[i]->elf);
		free(all[i]->place);
	}
	op_strings_deinit(&files->trail);
}
