#include "libdb/oprofile_images.h"

#include "libdb/oprofile_symbols.h"
#include "libdb/oprofile_walk.h"
#include "libop/file.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_KALLSYMS = 256 << 20 };

/* One search. It keeps the first file with the recorded mtime, and until then the first of any. */
struct quest {
	struct odb_binder *binder;
	uint64_t mtime;
	int fd;
	char *place;
	uint64_t found_mtime;
	char *refusal; /* why a file could not be opened */
};

static void quest_deinit(struct quest *quest)
{
	op_cleanup_close(&quest->fd);
	free(quest->place);
	free(quest->refusal);
}

static bool is_over(const struct quest *quest)
{
	return quest->fd >= 0 && (!quest->mtime || quest->found_mtime == quest->mtime);
}

/* Whether it is the best so far. */
static bool try_path(struct quest *quest, const struct op_tree *tree, const char *path)
{
	OP_CLOSE int fd = -1;
	struct stat status;

	if (!tree || is_over(quest))
		return false;
	OP_FREE char *place = op_tree_name(tree, path);
	OP_ERROR struct op_error *error = tree->open(tree, path, &fd);

	if (error && error->errnum != ENOENT && !quest->refusal)
		quest->refusal = op_format("%s: %s", place, error->message);
	if (error || fstat(fd, &status) || (quest->fd >= 0 && (uint64_t)status.st_mtime != quest->mtime))
		return false;
	op_cleanup_close(&quest->fd);
	quest->fd = op_take_fd(&fd);
	quest->found_mtime = status.st_mtime;
	op_replace(&quest->place, xstrdup(place));
	return true;
}

static void index_files(struct odb_binder *binder)
{
	const struct odb_places *places = binder->places;

	if (binder->is_indexed)
		return;
	binder->is_indexed = true;
	for (size_t i = 0; places->directories && i < places->directories->count; i++)
		op_failed(odb_walk(places->machine, places->directories->items[i], &binder->given_files));
	if (binder->archive)
		op_failed(odb_walk(binder->archive, "", &binder->archived_files));
}

static void find_file(struct quest *quest, const char *path)
{
	const struct odb_places *places = quest->binder->places;

	for (size_t i = 0; places->directories && i < places->directories->count; i++) {
		OP_FREE char *by_name = op_format("%s/%s", places->directories->items[i], lbasename(path));
		OP_FREE char *by_path = op_format("%s%s", places->directories->items[i], path);

		try_path(quest, places->machine, by_name);
		try_path(quest, places->machine, by_path);
	}
	try_path(quest, quest->binder->archive, path);
	try_path(quest, places->root, path);
	if (is_over(quest) || !places->directories || !places->directories->count)
		return;
	index_files(quest->binder);
	OP_EACH(file, &quest->binder->given_files) {
		if (strcmp(lbasename(*file), lbasename(path)) != 0 || !try_path(quest, places->machine, *file))
			continue;
		OP_FREE char *directory = op_parent_path(*file);

		op_note(places->directories, "%s", directory);
	}
}

static struct op_error *check_found(const struct quest *quest)
{
	if (quest->fd >= 0)
		return NULL;
	return op_error_hint(quest->refusal ? op_fail("%s", quest->refusal) : op_fail("it was not found"),
	                     "Give its directory with --image-path, or its system's files with --root.");
}

static struct op_short_text date_of(uint64_t seconds)
{
	return op_format_time(OP_MIN(seconds, UINT64_MAX / OP_SECOND) * OP_SECOND);
}

static void doubt(struct odb_image *image, const struct quest *quest, const char *why)
{
	op_replace(&image->caveat,
	           op_format("%s is named from %s, which may be another build: %s.", image->path, quest->place, why));
}

static struct op_error *check_mtime(const struct quest *quest, struct odb_image *image)
{
	OP_TRY(check_found(quest));
	if (!quest->mtime)
		doubt(image, quest, "OProfile recorded no time for it");
	if (is_over(quest))
		return NULL;
	OP_FREE char *dates = op_format("it is dated %s, and the sampled file %s", date_of(quest->found_mtime).text,
	                                date_of(quest->mtime).text);

	if (!quest->binder->places->ignores_mtime)
		return op_error_hint(op_fail("%s may be another build: %s", quest->place, dates),
		                     "Give the right one with --image-path, or add --ignore-mtime if it is a copy.");
	doubt(image, quest, dates);
	return NULL;
}

static struct op_error *describe_vmlinux(const struct op_elf *file, struct odb_image *image,
                                         struct odb_binding *binding)
{
	uint64_t base, text;
	GElf_Sym end;

	if (!op_elf_kernel_base(file, &base) || !op_elf_text_address(file, &text) ||
	    !op_elf_symbol(file, "_etext", &end))
		return op_fail("it is no vmlinux with symbols");
	binding->start = text - base;
	image->size = end.st_value - base;
	return op_elf_identity(file, &image->identity);
}

static struct op_error *bind_file(struct quest *quest, struct odb_image *image, struct odb_binding *binding)
{
	OP_ELF struct op_elf *file = NULL;

	find_file(quest, image->path);
	OP_TRY(check_mtime(quest, image));
	struct op_error *error = op_elf_create(quest->fd, false, &file);

	if (!error)
		error = image->kind == ODB_KERNEL ? describe_vmlinux(file, image, binding)
		                                  : odb_image_describe(image, file);
	return op_error_prefix(error, "%s", quest->place);
}

/* The file in /proc is dated when it is looked at, so that time tells which boot the samples are of. */
static bool is_of_this_boot(uint64_t mtime)
{
	uint64_t now = op_now(CLOCK_REALTIME) / OP_SECOND;

	return mtime <= now && now - mtime <= op_now(CLOCK_BOOTTIME) / OP_SECOND;
}

static struct op_error *bind_kallsyms(struct quest *quest, struct odb_image *image, struct odb_binding *binding)
{
	OP_BUFFER struct op_buffer text = { 0 };
	uint64_t sampled = quest->mtime;

	quest->mtime = 0;
	find_file(quest, image->path);
	if (!quest->place)
		return check_found(quest);
	if (strcmp(quest->place, ODB_KALLSYMS_PATH) == 0 && !is_of_this_boot(sampled) &&
	    !quest->binder->places->ignores_mtime)
		return op_error_hint(op_fail("the samples are not of this boot, whose kernel may be another"),
		                     "Give the directory of a copy of that kallsyms with --image-path, or add "
		                     "--ignore-mtime if the kernel is the same.");
	OP_TRY(op_error_prefix(op_read_all(quest->fd, MAX_KALLSYMS, &text), "%s", quest->place));
	struct op_identity identity;

	op_identity_of_bytes(text.items, text.count, &identity);
	OP_TRY(op_error_prefix(odb_kallsyms_symbols(&text, &binding->names, &binding->start, &image->size), "%s",
	                       quest->place));
	image->identity = identity;
	if (quest->found_mtime != sampled)
		doubt(image, quest, "OProfile did not record which kernel ran");
	return NULL;
}

/* The kernel turns each '-' of a module's file name into '_'. */
static bool is_module(const char *file, const char *name)
{
	for (file = lbasename(file); *name && (*file == *name || (*file == '-' && *name == '_')); name++)
		file++;
	return !*name && strcmp(file, ".ko") == 0;
}

static struct op_error *find_module(struct quest *quest, const struct op_tree *tree, const struct op_strings *files,
                                    const char *name)
{
	const char *found = NULL;

	OP_EACH(file, files) {
		if (!is_module(*file, name))
			continue;
		if (found && strcmp(found, *file) != 0)
			return op_error_hint(op_fail("it may be %s or %s", found, *file),
			                     "Give only the sampled kernel's modules with --image-path.");
		found = *file;
	}
	if (found)
		try_path(quest, tree, found);
	return NULL;
}

static struct op_error *bind_module(struct quest *quest, struct odb_image *image, struct odb_binding *binding)
{
	struct odb_binder *binder = quest->binder;
	OP_ELF struct op_elf *file = NULL;

	index_files(binder);
	OP_TRY(find_module(quest, binder->places->machine, &binder->given_files, lbasename(image->path)));
	if (quest->fd < 0)
		OP_TRY(find_module(quest, binder->archive, &binder->archived_files, lbasename(image->path)));
	OP_TRY(op_error_hint(check_found(quest), "Give the directory of the kernel's modules with --image-path."));
	OP_TRY(check_mtime(quest, image));
	OP_TRY(op_error_prefix(op_elf_create(quest->fd, false, &file), "%s", quest->place));
	odb_object_symbols(file, ".text", &binding->names);
	return op_elf_identity(file, &image->identity);
}

static struct op_error *bind_anonymous(struct quest *quest, const struct odb_sampled *sampled, struct odb_image *image,
                                       struct odb_binding *binding)
{
	OP_ELF struct op_elf *file = NULL;

	image->kind = ODB_ANONYMOUS;
	binding->start = sampled->part->start;
	if (!sampled->jit_object) {
		image->problem = xstrdup("the code was in no file, and no agent gave OProfile its names");
		return NULL;
	}
	try_path(quest, quest->binder->session, sampled->jit_object);
	if (quest->fd < 0)
		return op_fail("%s", quest->refusal ? quest->refusal : "its .jo file has gone");
	OP_TRY(op_error_prefix(op_elf_create(quest->fd, false, &file), "%s", quest->place));
	odb_object_symbols(file, NULL, &binding->names);
	op_replace(&image->path, xstrdup(lbasename(sampled->jit_object)));
	return NULL;
}

static struct op_error *bind_image(struct quest *quest, const struct odb_sampled *sampled, struct odb_image *image,
                                   struct odb_binding *binding)
{
	if (sampled->part->marker == ODB_UNDER_ANON)
		return bind_anonymous(quest, sampled, image, binding);
	image->kind = sampled->is_kernel ? ODB_KERNEL : ODB_FILE;
	if (sampled->is_spu)
		return op_fail("its samples are of a Cell program that is embedded in it");
	if (!sampled->is_kernel)
		return bind_file(quest, image, binding);
	if (strcmp(image->path, "/no-vmlinux") == 0) {
		image->problem = xstrdup("OProfile had no vmlinux, and kept nothing that names the kernel");
		binding->has_offsets = false;
		return NULL;
	}
	if (strcmp(image->path, ODB_KALLSYMS_PATH) == 0)
		return bind_kallsyms(quest, image, binding);
	/* As a callee, a module may be under {root}. */
	if (strchr(image->path + 1, '/') || op_after(image->path, "/vmlinux"))
		return bind_file(quest, image, binding);
	image->kind = ODB_MODULE;
	return bind_module(quest, image, binding);
}

uint32_t odb_bind(struct odb_binder *binder, const struct odb_sampled *sampled)
{
	OP_FREE char *key = op_format("%d %d %" PRIu64 " %d %s", sampled->is_kernel, sampled->is_spu, sampled->mtime,
	                              sampled->jit_object != NULL, sampled->part->name);
	uint32_t index = op_intern_text(&binder->keys, key);

	if (index < binder->bindings.count)
		return index;
	struct odb_binding binding = { .has_offsets = true };
	OP_AUTO(quest_deinit) struct quest quest = { binder, sampled->mtime, -1 };
	ODB_IMAGE struct odb_image image = { .path = xstrdup(sampled->part->name) };
	OP_ERROR struct op_error *error = bind_image(&quest, sampled, &image, &binding);

	if (error) {
		OP_FREE char *why = op_error_text(error);

		image.identity = (struct op_identity){ 0 };
		op_replace(&image.caveat, op_format("%s has no names: %s", image.path, why));
	}
	binding.database = odb_window_add_image(binder->window, &image);
	*OP_PUSH(&binder->bindings) = binding;
	return index;
}

void odb_binder_deinit(struct odb_binder *binder)
{
	OP_EACH(binding, &binder->bindings)
		odb_names_deinit(&binding->names);
	free(binder->bindings.items);
	op_intern_deinit(&binder->keys);
	op_strings_deinit(&binder->given_files);
	op_strings_deinit(&binder->archived_files);
}
