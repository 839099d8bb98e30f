#include "libpp/archive/archive.h"

#include "libdb/store.h"
#include "libop/debug_file.h"
#include "libop/file.h"
#include "libpp/annotate/heat.h"
#include "libpp/archive/describe.h"
#include "libpp/sort.h"
#include "libpp/timed.h"

#include <errno.h>
#include <inttypes.h>

#define STORE "/" PP_ARCHIVE_STORE
#define ABOUT "/about-this-profile"

static struct op_error *add(struct pp_archive *archive, enum pp_content content, const char *path, int fd,
                            const struct stat *like, const char *original)
{
	struct stat status;

	if (fstat(fd, &status))
		return op_fail_errno(errno, "cannot read %s", path);
	archive->progress(archive, path, original);
	archive->totals[content].files++;
	archive->totals[content].bytes += status.st_size;
	if (!original)
		status.st_mode = 0600;
	return pp_bundle_add(archive->bundle, path, fd, like ? like : &status);
}

static struct op_error *write_window(struct pp_archive *archive, const struct odb_window *window)
{
	OP_FREE char *path = op_format(STORE "/" ODB_SAMPLES "/" ODB_CURRENT "/%s", odb_window_name(window).text);
	OP_CLOSE int fd = -1;

	OP_TRY(op_memory_file(NULL, 0, &fd));
	OP_TRY(odb_window_write(window, fd));
	return add(archive, PP_WINDOWS, path, fd, NULL, NULL);
}

static struct op_error *add_window(void *self, const struct odb_origin *origin, const struct odb_window *window)
{
	struct pp_archive *archive = self;
	ODB_WINDOW struct odb_window selected = { 0 };
	struct odb_window samples = *window;

	/* Merging drops the names of all that was not selected. Late names belong to other windows' samples. */
	samples.late_names.count = 0;
	odb_window_merge(&selected, &samples, ODB_SUM);
	odb_window_merge(&archive->merged, window, ODB_SUM);
	return window->events.count ? write_window(archive, &selected) : NULL;
}

/* The late names of the selected samples, in a window of their own. */
static struct op_error *add_late_names(struct pp_archive *archive)
{
	const struct odb_window *merged = &archive->merged;
	ODB_WINDOW struct odb_window window = { .sequence = UINT64_MAX,
		                                .utc = merged->utc,
		                                .boot_time = merged->boot_time };
	struct op_identity hash;

	OP_EACH(late, &merged->late_names)
		if (odb_window_has_ticket(merged, late->ticket))
			odb_window_add_late_name(
				&window,
				(struct odb_late_name){
					late->ticket, late->address, late->start,
					op_intern_text(&window.texts, op_intern_key(&merged->texts, late->name)) });
	if (!window.late_names.count)
		return NULL;
	op_identity_of_bytes(window.late_names.items, window.late_names.count * sizeof(struct odb_late_name), &hash);
	memcpy(window.id, hash.bytes, ODB_ID_SIZE);
	return write_window(archive, &window);
}

static char *kept_path(const struct odb_image *image, enum odb_kept_kind kind)
{
	return op_format(STORE "/" ODB_IMAGES "/%s", odb_kept_name(image, kind).text);
}

/* Writes `file` or `names` into the archive's store, unless another path of the same image did. */
static struct op_error *add_kept(struct pp_archive *archive, const struct odb_image *image, enum odb_kept_kind kind,
                                 const struct op_elf *file, const struct odb_names *names)
{
	OP_FREE char *path = kept_path(image, kind);
	OP_CLOSE int fd = -1;

	if (!pp_bundle_has_room(archive->bundle, path))
		return NULL;
	OP_TRY(op_memory_file(NULL, 0, &fd));
	OP_TRY(file ? odb_kept_write(file, kind, fd) : odb_names_write(names, fd));
	return add(archive, kind == ODB_KEPT_WHOLE ? PP_BINARIES : PP_NAMES, path, fd, NULL, NULL);
}

static void add_address(struct pp_binary *binary, uint64_t offset, struct op_numbers *addresses)
{
	uint64_t address;

	if (!odb_image_address(binary->image, offset, &address))
		return;
	const struct odb_symbol *symbol = pp_binary_symbol(binary, address);

	*OP_PUSH(addresses) = address;
	*OP_PUSH(addresses) = symbol ? symbol->start : address;
}

/* Every address of the image in a sample or stack, under any of its paths, and the start of each function that holds
 * one. */
static void list_addresses(const struct pp_profile *profile, const struct odb_image_key *keys, size_t index,
                           struct op_numbers *addresses)
{
	for (size_t i = index; i < profile->window->databases.count; i++) {
		if (strcmp(keys[i].text, keys[index].text) != 0)
			continue;
		OP_EACH(entry, &profile->window->databases.items[i].counts)
			if (entry->count)
				add_address(&profile->binaries[index], entry->offset, addresses);
		OP_EACH(node, &profile->window->stacks.nodes)
			if (node->image == i)
				add_address(&profile->binaries[index], node->offset, addresses);
		OP_EACH(timing, &profile->window->timings) {
			const struct odb_node *node = &profile->window->stacks.nodes.items[timing->key.node];
			uint64_t address;
			const struct odb_symbol *lock =
				timing->key.kind != ODB_CALL && node->image == i
					? pp_lock_variable(&profile->binaries[index], node, &address)
					: NULL;

			if (lock)
				*OP_PUSH(addresses) = lock->start;
		}
	}
	op_numbers_sort(addresses);
}

static struct op_error *add_resolved(struct pp_archive *archive, const struct pp_profile *profile,
                                     const struct odb_image_key *keys, size_t index)
{
	struct pp_binary *binary = &profile->binaries[index];
	ODB_NAMES struct odb_names names = { .base = pp_binary_shown(binary, 0) };
	struct op_numbers addresses = { 0 };

	list_addresses(profile, keys, index, &addresses);
	OP_EACH(address, &addresses) {
		if (address > addresses.items && *address == address[-1])
			continue;
		const struct odb_symbol *symbol = pp_binary_symbol(binary, *address);
		const struct pp_frames *frames = pp_binary_frames(binary, *address, true);

		if (!symbol && profile->window->timings.count)
			symbol = pp_binary_variable(binary, *address);
		if (symbol && symbol->start == *address)
			odb_names_add_symbol(&names, *symbol);
		OP_EACH(frame, frames)
			odb_names_add_frame(&names, *frame);
	}
	free(addresses.items);
	return add_kept(archive, binary->image, ODB_KEPT_RESOLVED, NULL, &names);
}

/* A recorded path is the profiled program's word, so it may be anything. */
static bool can_go_at(const struct pp_archive *archive, const char *path)
{
	OP_FREE char *normal = op_normal_path(path);

	return *path == '/' && strcmp(path, normal) == 0 && !op_after(path, STORE) && !op_after(path, ABOUT) &&
	       pp_bundle_has_room(archive->bundle, path);
}

static struct op_error *add_file(struct pp_archive *archive, enum pp_content content, const char *path,
                                 const struct pp_file *file)
{
	return add(archive, content, path, file->elf->fd, NULL, file->is_original ? file->place : NULL);
}

/* Beside the binary if it says what the file is called, as OProfile has it; else by build ID. */
static struct op_error *add_debug_file(struct pp_archive *archive, const struct pp_binary *binary,
                                       const struct pp_file *file)
{
	const struct pp_files *files = &binary->files;
	const struct op_elf *headers = files->code.elf ? files->code.elf : files->outline.elf;
	OP_FREE char *directory = op_parent_path(binary->image->path);
	OP_FREE char *path = NULL;
	struct op_debug_link link = { 0 };

	if (file == &files->debug && headers)
		op_debug_link_read(headers, &link);
	if (link.name)
		path = op_format("%s/.debug/%s", directory[1] ? directory : "", link.name);
	if ((!path || !can_go_at(archive, path)) && op_elf_build_id(file->elf, &link.build_id))
		op_replace(&path, op_build_id_path(OP_DEBUG_ROOT, &link.build_id, ".debug"));
	if (path && can_go_at(archive, path))
		return add_file(archive, PP_DEBUG_FILES, path, file);
	if (!link.build_id.kind)
		op_note(&archive->left_out, "%s: another debug file has its place; its names and lines are in",
		        file->place);
	return NULL;
}

static struct op_error *add_code(struct pp_archive *archive, const struct pp_binary *binary)
{
	const struct odb_image *image = binary->image;
	const struct pp_file *code = &binary->files.code;

	if (image->kind == ODB_KERNEL && strcmp(image->path, ODB_KALLSYMS_PATH) == 0)
		return add_debug_file(archive, binary, code);
	if (can_go_at(archive, image->path))
		return add_file(archive, PP_BINARIES, image->path, code);
	if (code->elf->size == image->size && !code->bias && !code->has_other_symbols)
		return add_kept(archive, image, ODB_KEPT_WHOLE, code->elf, NULL);
	op_note(&archive->left_out, "%s: another build has its place; its names are in", code->place);
	return NULL;
}

static struct op_error *add_files(struct pp_archive *archive, struct pp_binary *binary)
{
	const struct odb_image *image = binary->image;
	const struct pp_files *files = pp_binary_files(binary);

	if (image->kind == ODB_KERNEL || image->kind == ODB_MODULE)
		OP_TRY(add_kept(archive, image, ODB_KEPT_SYMBOLS, NULL, pp_binary_symbols(binary)));
	if (files->code.elf)
		OP_TRY(add_code(archive, binary));
	else if (image->kind == ODB_FILE)
		op_note(&archive->left_out, "the code of %s (%s); %s", image->path,
		        files->trail.count ? files->trail.items[0] : "not found",
		        files->outline.elf ? "its names are in" : "it has no names");
	if (files->outline.elf)
		OP_TRY(add_kept(archive, image, ODB_KEPT_OUTLINE, files->outline.elf, NULL));
	if (files->debug.elf)
		OP_TRY(add_debug_file(archive, binary, &files->debug));
	return files->shared.elf ? add_debug_file(archive, binary, &files->shared) : NULL;
}

static struct op_error *add_images(struct pp_archive *archive, const struct pp_profile *profile)
{
	size_t count = profile->window->databases.count;
	OP_FREE struct odb_image_key *keys = xcalloc(count, sizeof(*keys));

	for (size_t i = 0; i < count; i++)
		keys[i] = odb_image_key(profile->binaries[i].image);
	for (size_t i = 0; i < count; i++, archive->images_done++) {
		const struct odb_image *image = profile->binaries[i].image;

		if (image->kind == ODB_FILE && image->problem)
			op_note(&archive->left_out, "%s: when it was sampled, %s", image->path, image->problem);
		if (image->caveat)
			op_note(archive->input->notes, "warning: %s", image->caveat);
		if (!image->identity.kind)
			continue;
		OP_TRY(add_resolved(archive, profile, keys, i));
		if (!archive->names_only)
			OP_TRY(add_files(archive, &profile->binaries[i]));
	}
	return NULL;
}

/* Debug information can name any file, so a private one goes in only for its owner's own binaries. */
static bool may_share(const struct pp_profile *profile, const struct pp_hot_file *file)
{
	struct stat binary;

	if (file->source->status.st_mode & S_IROTH)
		return true;
	for (size_t i = 0; i < profile->window->databases.count; i++) {
		const struct pp_file *code = &profile->binaries[i].files.code;

		if (profile->binaries[i].image == file->image && code->is_original &&
		    fstat(code->elf->fd, &binary) == 0)
			return binary.st_uid == file->source->status.st_uid;
	}
	return false;
}

static struct op_error *add_sources(struct pp_archive *archive, struct pp_profile *profile)
{
	PP_HEAT struct pp_heat heat;
	const char *example = NULL;
	size_t missing = 0;

	pp_heat_init(&heat, profile, archive->sources, true);
	if (!archive->names_only)
		pp_heat_add_cold_files(&heat, profile, archive->sources);
	OP_EACH(file, &heat.files) {
		const struct pp_source *source = file->source;
		OP_FREE char *rooted = op_format("/%s", source->path);
		OP_FREE char *path = op_normal_path(rooted);
		OP_CLOSE int fd = -1;

		if (!pp_source_read(archive->sources, file->source, file->image)) {
			example = missing++ ? example : source->path;
		} else if (!may_share(profile, file)) {
			op_note(&archive->left_out, "%s: it is private, and not known to belong to the binary's owner",
			        source->place);
		} else if (can_go_at(archive, path)) {
			OP_TRY(op_memory_file(source->content.items, source->content.count, &fd));
			OP_TRY(add(archive, PP_SOURCES, path, fd, &source->status, source->place));
		}
	}
	if (missing)
		op_note(&archive->left_out, "%zu of the source files, such as %s: not found (see --source-map)",
		        missing, example);
	return NULL;
}

static void describe_contents(FILE *out, const struct pp_archive *archive)
{
	fputs("A profile recorded by " PACKAGE_NAME ". Read it with\n\n"
	      "    opreport -l archive:PATH\n    opannotate -s -a archive:PATH\n\n"
	      "where PATH is the directory above this one, or the tar file.\n\n",
	      out);
	pp_archive_summary(archive, out);
}

/* Without `describe`, it is the table of contents. */
static struct op_error *add_description(struct pp_archive *archive, const struct pp_profile *profile, const char *path,
                                        void (*describe)(FILE *out, const struct pp_profile *profile))
{
	OP_FREE char *text = NULL;
	OP_CLOSE int fd = -1;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return op_fail_errno(errno, "cannot write %s", path);
	if (describe)
		describe(out, profile);
	else
		describe_contents(out, archive);
	fclose(out);
	OP_TRY(op_memory_file(text, size, &fd));
	return add(archive, PP_DESCRIPTIONS, path, fd, NULL, NULL);
}

struct op_error *pp_archive_write(struct pp_archive *archive)
{
	struct pp_profile_options options = {
		.grain = PP_BY_SYMBOL,
		.merging = { .cpu = true, .tgid = true, .lib = true },
		.points = true,
		.lines = true,
	};
	PP_PROFILE struct pp_profile profile = { 0 };

	archive->input->stacks = true;
	OP_TRY(pp_input_scan(archive->input, add_window, archive));
	OP_TRY(add_late_names(archive));
	pp_hosts_keep_common(&archive->input->hosts, &archive->merged.facts);
	OP_EACH(message, &archive->input->skipped)
		op_strings_add(&archive->left_out, *message);
	OP_TRY(pp_profile_init(&profile, &archive->merged, archive->search, &options));
	pp_sort_rows(&profile, &(struct pp_order){ 0 });
	OP_TRY(add_description(archive, &profile, ABOUT "/machine.txt", pp_describe_machine));
	OP_TRY(add_description(archive, &profile, ABOUT "/images.txt", pp_describe_images));
	OP_TRY(add_description(archive, &profile, ABOUT "/maps.txt", pp_describe_maps));
	if (!archive->names_only)
		OP_TRY(add_description(archive, &profile, ABOUT "/kallsyms.txt", pp_describe_kernel));
	OP_TRY(add_images(archive, &profile));
	if (archive->sources)
		OP_TRY(add_sources(archive, &profile));
	OP_TRY(add_description(archive, &profile, ABOUT "/README.txt", NULL));
	return pp_bundle_finish(archive->bundle);
}

void pp_archive_summary(const struct pp_archive *archive, FILE *out)
{
	static const char *const titles[PP_CONTENTS] = {
		"windows of samples", "tables of names and lines, the kernel's included",     "binaries", "debug files",
		"source files",       "descriptions of the machine, images and process maps",
	};

	for (size_t i = 0; i < PP_CONTENTS; i++)
		op_print_line(out, "%6" PRIu64 " %10s  %s", archive->totals[i].files,
		              op_format_size(archive->totals[i].bytes).text, titles[i]);
	OP_EACH(item, &archive->left_out)
		op_print_line(out, "Left out: %s", *item);
}

void pp_archive_deinit(struct pp_archive *archive)
{
	pp_bundle_destroy(archive->bundle);
	odb_window_deinit(&archive->merged);
	op_strings_deinit(&archive->left_out);
}
