#include "libpp/binary.h"

#include "libpp/parallel.h"
#include "libpp/symbols.h"
#include "libpp/variables.h"

#include <errno.h>
#include <pthread.h>

struct pp_errand {
	pthread_t thread;
	int fd;
	struct odb_names names;
};

static void *run_errand(void *self)
{
	struct pp_errand *errand = self;

	if (op_failed(odb_names_read(errand->fd, &errand->names)))
		odb_names_deinit(&errand->names);
	return NULL;
}

static void start_errand(struct pp_binary *binary)
{
	const struct odb_origin *origin = binary->search->input->origins.items;

	OP_FREE char *path = odb_origin_kept_path(origin, binary->image, ODB_KEPT_SYMBOLS);
	struct pp_errand *errand = xcalloc(1, sizeof(*errand));

	errand->fd = -1;
	if (!op_failed(origin->tree->open(origin->tree, path, &errand->fd)) &&
	    pthread_create(&errand->thread, NULL, run_errand, errand) == 0) {
		binary->errand = errand;
		return;
	}
	op_cleanup_close(&errand->fd);
	free(errand);
}

/* False if it brought nothing. Reading again then says why. */
static bool finish_errand(struct pp_binary *binary, struct odb_names *names)
{
	OP_FREE struct pp_errand *errand = binary->errand;

	if (!errand)
		return false;
	binary->errand = NULL;
	pthread_join(errand->thread, NULL);
	op_cleanup_close(&errand->fd);
	odb_names_deinit(names);
	*names = errand->names;
	return names->stored_symbols.count;
}

void pp_binary_init(struct pp_binary *binary, const struct pp_search *search, const struct odb_image *image)
{
	*binary = (struct pp_binary){ .search = search, .image = image };
}

void pp_binary_deinit(struct pp_binary *binary)
{
	finish_errand(binary, &binary->symbols);
	OP_EACH(names, &binary->resolved)
		odb_names_deinit(names);
	free(binary->resolved.items);
	pp_lines_destroy(binary->lines);
	pp_files_deinit(&binary->files);
	odb_names_deinit(&binary->symbols);
	odb_names_deinit(&binary->stubs);
	free(binary->stub_sections.items);
	odb_names_deinit(&binary->variables);
	free(binary->frames.items);
}

static bool read_names(struct pp_binary *binary, const struct odb_origin *origin, enum odb_kept_kind kind,
                       struct odb_names *names)
{
	OP_FREE char *path = odb_origin_kept_path(origin, binary->image, kind);
	OP_FREE char *place = op_tree_name(origin->tree, path);
	OP_CLOSE int fd = -1;
	bool has_them = kind == ODB_KEPT_SYMBOLS && finish_errand(binary, names);
	OP_ERROR struct op_error *error = has_them ? NULL : origin->tree->open(origin->tree, path, &fd);

	if (!error && !has_them)
		error = odb_names_read(fd, names);
	op_note(&binary->files.trail, "%s: %s", place,
	        !error                    ? "used"
	        : error->errnum == ENOENT ? "not there"
	                                  : error->message);
	if (!error)
		return true;
	if (error->errnum != ENOENT)
		op_note(binary->search->input->notes, "warning: cannot use %s for %s: %s", place, binary->image->path,
		        error->message);
	odb_names_deinit(names);
	return false;
}

static void read_resolved(struct pp_binary *binary)
{
	if (binary->resolved_read || !binary->image->identity.kind)
		return;
	binary->resolved_read = true;
	OP_EACH(origin, &binary->search->input->origins)
		if (origin->is_archive && !read_names(binary, origin, ODB_KEPT_RESOLVED, OP_PUSH(&binary->resolved)))
			binary->resolved.count--;
}

const struct pp_files *pp_binary_files(struct pp_binary *binary)
{
	if (binary->located && !binary->has_only_names)
		return &binary->files;
	if (binary->has_only_names) {
		pp_files_deinit(&binary->files);
		binary->files = (struct pp_files){ 0 };
	}
	pp_locate(binary->search, binary->image, false, &binary->files);
	binary->located = true;
	binary->has_only_names = false;
	return &binary->files;
}

static void note_if_gone(const struct pp_binary *binary)
{
	if (!binary->files.code.elf && binary->files.outline.elf)
		op_note(binary->search->input->notes,
		        "warning: %s was rebuilt or removed after it was sampled, and only its names were kept; for "
		        "lines and instructions, "
		        "give --image-path, or record with --keep-images=full",
		        binary->image->path);
}

const struct pp_file *pp_binary_code(struct pp_binary *binary)
{
	if (!pp_binary_files(binary)->code.elf)
		pp_locate_code(binary->search, binary->image, &binary->files);
	note_if_gone(binary);
	return binary->files.code.elf ? &binary->files.code : NULL;
}

static void locate_names(struct pp_binary *binary)
{
	if (binary->located)
		return;
	pp_locate(binary->search, binary->image, true, &binary->files);
	binary->located = true;
	binary->has_only_names = !binary->files.code.elf && binary->files.outline.elf;
}

const struct odb_names *pp_binary_symbols(struct pp_binary *binary)
{
	enum odb_image_kind kind = binary->image->kind;

	if (binary->symbols_read || !binary->image->identity.kind)
		return &binary->symbols;
	binary->symbols_read = true;
	OP_EACH(origin, &binary->search->input->origins)
		if ((kind == ODB_KERNEL || kind == ODB_MODULE) &&
		    read_names(binary, origin, ODB_KEPT_SYMBOLS, &binary->symbols))
			return &binary->symbols;
	locate_names(binary);
	pp_symbols_read(&binary->files, &binary->symbols, &binary->stub_sections);
	return &binary->symbols;
}

static const struct odb_symbol *symbol_in_files(struct pp_binary *binary, uint64_t address)
{
	const struct odb_symbol *symbol = odb_names_symbol(pp_binary_symbols(binary), address);

	if (!op_ranges_contain(&binary->stub_sections, address))
		return symbol;
	if (!binary->stubs_read)
		pp_stubs_read(&binary->files, &binary->stubs);
	binary->stubs_read = true;
	const struct odb_symbol *stub = odb_names_symbol(&binary->stubs, address);

	return stub && (*stub->name || !symbol || !*symbol->name) ? stub : symbol;
}

struct sampled {
	struct pp_binary *binary;
	const struct odb_counts *counts;
};

/* Once its files are found, this touches nothing but the binary. */
static void read_tables(void *self)
{
	const struct sampled *sampled = self;
	struct pp_binary *binary = sampled->binary;
	uint64_t address;

	pp_binary_symbols(binary);
	OP_EACH(entry, sampled->counts)
		if (entry->count && odb_image_address(binary->image, entry->offset, &address) &&
		    op_ranges_contain(&binary->stub_sections, address))
			symbol_in_files(binary, address);
}

static int compare_sizes(const void *a, const void *b)
{
	return OP_COMPARE(((const struct sampled *)b)->binary->image->size,
	                  ((const struct sampled *)a)->binary->image->size);
}

static bool has_archive(const struct pp_input *input)
{
	OP_EACH(origin, &input->origins)
		if (origin->is_archive)
			return true;
	return false;
}

void pp_binaries_read_symbols(struct pp_binary *binaries, const struct odb_window *window)
{
	OP_FREE_ITEMS OP_VEC(struct sampled) files = { 0 };

	for (size_t i = 0; i < window->databases.count; i++) {
		const struct odb_database *database = &window->databases.items[i];

		/* An archive has its names ready. */
		if (!database->counts.used || !database->image.identity.kind || has_archive(binaries[i].search->input))
			continue;
		if (database->image.kind == ODB_KERNEL)
			start_errand(&binaries[i]);
		else if (database->image.kind == ODB_FILE)
			*OP_PUSH(&files) = (struct sampled){ &binaries[i], &database->counts };
	}
	OP_EACH(file, &files)
		locate_names(file->binary);
	OP_SORT(&files, compare_sizes);
	PP_IN_PARALLEL(&files, read_tables);
}

const struct odb_symbol *pp_binary_symbol(struct pp_binary *binary, uint64_t address)
{
	const struct odb_symbol *symbol, *bounded = NULL;

	read_resolved(binary);
	OP_EACH(names, &binary->resolved) {
		if ((symbol = odb_names_symbol(names, address)) && *symbol->name)
			return symbol;
		bounded = symbol ? symbol : bounded;
	}
	symbol = symbol_in_files(binary, address);
	return symbol ? symbol : bounded;
}

const struct odb_symbol *pp_binary_variable(struct pp_binary *binary, uint64_t address)
{
	read_resolved(binary);
	OP_EACH(names, &binary->resolved)
		if (odb_names_symbol(names, address))
			return odb_names_symbol(names, address);
	if (!binary->variables_read)
		pp_variables_read(pp_binary_files(binary), &binary->variables);
	binary->variables_read = true;
	return odb_names_symbol(&binary->variables, address);
}

static void read_lines(struct pp_binary *binary)
{
	struct op_strings *notes = binary->search->input->notes;

	binary->lines_read = true;
	pp_binary_files(binary);
	const struct pp_file *holder = pp_locate_dwarf(binary->search, binary->image, &binary->files);
	if (!holder) {
		note_if_gone(binary);
		return;
	}
	OP_ERROR struct op_error *error = pp_lines_create(holder->elf, binary->files.shared.elf, notes, &binary->lines);
	if (error)
		op_note(notes, "warning: cannot read the lines in %s: %s", holder->place, error->message);
	binary->lines_bias = holder->bias;
}

const struct pp_frames *pp_binary_frames(struct pp_binary *binary, uint64_t address, bool inlines)
{
	binary->frames.count = 0;
	read_resolved(binary);
	OP_EACH(names, &binary->resolved) {
		const struct odb_frame *frames;
		size_t count = odb_names_frames(names, address, &frames);

		for (size_t i = 0; i < count && (inlines || !i); i++)
			*OP_PUSH(&binary->frames) = frames[i];
		if (count)
			return &binary->frames;
	}
	if (!binary->lines_read)
		read_lines(binary);
	if (binary->lines)
		pp_lines_find(binary->lines, address + binary->lines_bias, inlines, &binary->frames);
	OP_EACH(frame, &binary->frames)
		frame->address = address;
	return &binary->frames;
}

uint64_t pp_binary_shown(struct pp_binary *binary, uint64_t address)
{
	if (binary->image->kind != ODB_KERNEL)
		return address;
	read_resolved(binary);
	OP_EACH(names, &binary->resolved)
		if (names->base)
			return names->base + address;
	return pp_binary_files(binary)->code.bias + address;
}
