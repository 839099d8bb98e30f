#include "daemon/track/kernel.h"

#include "daemon/track/kallsyms.h"

#include <inttypes.h>

/* Name, size and address of each module; the other columns change while it stays loaded. */
static char *list_modules(struct opd_host *host)
{
	OP_FREE char *text = opd_host_text(host, OPD_MODULES, 0, NULL);
	OP_STRINGS struct op_strings words = { 0 };

	for (char *lines = text; lines;) {
		char *rest = strsep(&lines, "\n");

		for (unsigned column = 0; *rest; column++) {
			const char *word = op_next_word(&rest);

			if (word && column != 2 && column != 3)
				op_strings_add(&words, word);
		}
	}
	return op_strings_join(&words, " ");
}

static void identify_by_symbols(const struct odb_names *names, struct op_identity *identity)
{
	OP_BUFFER struct op_buffer listing = { 0 };

	OP_EACH(symbol, &names->symbols) {
		op_write_varint(&listing, symbol->start);
		op_write_bytes(&listing, symbol->name, strlen(symbol->name) + 1);
	}
	op_identity_of_bytes(listing.items, listing.count, identity);
}

static void map_name(struct opd_kernel *kernel, uint64_t start, uint64_t size, const char *name, uint64_t since)
{
	struct opd_mapping mapping = { .start = start, .end = start + size, .since = since };

	if (name) {
		mapping.backing = opd_backing_create(OPD_BACKED_BY_NAME, name, NULL);
		mapping.image = opd_image_retain(kernel->generated);
	}
	opd_space_map(&kernel->space, mapping);
}

static void map_group(struct opd_kernel *kernel, struct opd_symbol_group *group, struct opd_image *image,
                      uint64_t since)
{
	opd_space_map(&kernel->space,
	              (struct opd_mapping){
			      .start = group->base,
			      .end = group->base + group->size,
			      .since = since,
			      .backing = opd_backing_create(OPD_BACKED_BY_IMAGE, image->record.path, NULL),
			      .image = opd_image_retain(image),
		      });
}

static void add_core(struct opd_kernel *kernel, struct opd_symbol_group *group)
{
	struct odb_image *record = &kernel->image->record;
	size_t size = 0;
	OP_FREE char *notes = opd_host_text(kernel->host, OPD_KERNEL_NOTES, 0, &size);

	if (!op_notes_build_id(op_cursor_over(notes, size, OP_HOST_IS_BIG_ENDIAN), 4, &record->identity))
		identify_by_symbols(&group->names, &record->identity);
	record->size = group->size;
	kernel->hidden = false;
	map_group(kernel, group, kernel->image, 0);
	opd_keeper_keep_symbols(kernel->keeper, kernel->image, &group->names);
}

static void add_module(struct opd_kernel *kernel, struct opd_symbol_group *group, const struct opd_space *old)
{
	struct opd_image *image = opd_image_create(ODB_MODULE, group->owner);
	const struct opd_mapping *before = opd_space_find(old, group->base);
	uint64_t since = 0;

	identify_by_symbols(&group->names, &image->record.identity);
	image->record.size = group->size;
	image->record.release = op_copy(kernel->release);
	if (before && before->start == group->base && before->image->record.kind == ODB_MODULE &&
	    op_identity_equal(&before->image->record.identity, &image->record.identity)) {
		map_group(kernel, group, before->image, before->since);
	} else {
		/* If other code was here before, there is no telling when it was replaced. */
		OP_EACH(mapping, old)
			if (mapping->start < group->base + group->size && mapping->end > group->base)
				since = opd_host_now(kernel->host);
		map_group(kernel, group, image, since);
		opd_keeper_keep_symbols(kernel->keeper, image, &group->names);
	}
	opd_image_release(image);
}

static bool is_generated(const struct opd_symbol_group *group)
{
	return group->owner && (strcmp(group->owner, "bpf") == 0 || op_after(group->owner, "__builtin__"));
}

/* Those that were there before us; later ones are announced, with their sizes. */
static void add_bpf_programs(struct opd_kernel *kernel, const struct opd_kallsyms *kallsyms)
{
	OP_FREE char *sizes = opd_host_text(kernel->host, OPD_BPF_SIZES, 0, NULL);

	for (char *rest = sizes; rest && *rest;) {
		char *line = strsep(&rest, "\n");
		uint64_t start = strtoull(line, &line, 16), size = strtoull(line, NULL, 16);

		OP_EACH(group, &kallsyms->groups) {
			const struct odb_symbol *symbol =
				is_generated(group) ? odb_names_symbol(&group->names, start - group->base) : NULL;

			if (symbol && group->base + symbol->start == start)
				map_name(kernel, start, size, symbol->name, 0);
		}
	}
}

static void read_symbols(struct opd_kernel *kernel, bool first)
{
	OP_AUTO(opd_kallsyms_deinit) struct opd_kallsyms kallsyms = { 0 };
	OP_AUTO(opd_space_deinit) struct opd_space old = kernel->space;
	FILE *stream = kernel->host->read(kernel->host, OPD_KALLSYMS, 0);

	if (stream) {
		opd_kallsyms_read(stream, &kallsyms);
		fclose(stream);
	}
	kernel->space = (struct opd_space){ 0 };
	OP_EACH(mapping, &old) {
		if (mapping->image->record.kind == ODB_MODULE)
			continue;
		opd_backing_retain(mapping->backing);
		opd_image_retain(mapping->image);
		opd_space_map(&kernel->space, *mapping);
	}
	kernel->functions.count = 0;
	OP_EACH(group, &kallsyms.groups) {
		for (size_t i = 0; kernel->wants_functions && i < group->names.symbols.count; i++)
			*OP_PUSH(&kernel->functions) = group->base + group->names.symbols.items[i].start;
		if (!group->owner && first && kernel->hidden)
			add_core(kernel, group);
		else if (group->owner && !is_generated(group))
			add_module(kernel, group, &old);
	}
	if (first) {
		add_bpf_programs(kernel, &kallsyms);
		kernel->entry = kallsyms.entry;
		kernel->scheduler = kallsyms.scheduler;
		kernel->idle = kallsyms.idle;
		kallsyms.idle = (struct op_ranges){ 0 };
	}
}

void opd_kernel_init(struct opd_kernel *kernel, struct opd_host *host, struct opd_keeper *keeper, const char *path,
                     const char *release)
{
	*kernel = (struct opd_kernel){
		.host = host,
		.keeper = keeper,
		.release = release,
		.image = opd_image_create(ODB_KERNEL, path),
		.generated = opd_image_create(ODB_ANONYMOUS, "[bpf]"),
		.hidden = true,
	};
	kernel->image->record.release = op_copy(release);
}

bool opd_kernel_read(struct opd_kernel *kernel)
{
	struct opd_host *host = kernel->host;

	kernel->modules = list_modules(host);
	read_symbols(kernel, true);
	if (kernel->hidden)
		kernel->image->record.problem =
			xstrdup(host->without_kallsyms ? host->without_kallsyms
		                                       : "the kernel's addresses are hidden; it needs CONFIG_KALLSYMS, "
		                                         "kernel.kptr_restrict below 2, "
		                                         "and a daemon with CAP_SYSLOG");
	return !kernel->hidden;
}

void opd_kernel_deinit(struct opd_kernel *kernel)
{
	opd_space_deinit(&kernel->space);
	opd_image_release(kernel->image);
	opd_image_release(kernel->generated);
	free(kernel->idle.items);
	free(kernel->functions.items);
	free(kernel->modules);
}

/* After a gap, only programs that the kernel still lists with the same bounds keep their names. */
static void check_bpf_programs(struct opd_kernel *kernel)
{
	OP_FREE char *sizes = opd_host_text(kernel->host, OPD_BPF_SIZES, 0, NULL);

	for (size_t i = kernel->space.count; i--;) {
		struct opd_mapping code = kernel->space.items[i];
		OP_FREE char *line = op_format("%" PRIx64 " %" PRIx64 "\n", code.start, code.end - code.start);

		if (code.backing->kind == OPD_BACKED_BY_NAME && !(sizes && strstr(sizes, line)))
			map_name(kernel, code.start, code.end - code.start, NULL, 0);
	}
}

void opd_kernel_apply(struct opd_kernel *kernel, const struct opd_record *record)
{
	if (record->type == OPD_GAP)
		check_bpf_programs(kernel);
	else
		map_name(kernel, record->map.start, record->map.size, record->map.path, record->time);
}

const struct opd_mapping *opd_kernel_find(struct opd_kernel *kernel, uint64_t address, uint64_t time)
{
	const struct opd_mapping *mapping = opd_space_find(&kernel->space, address);

	/* No record announces a module, so a sample that may lie in one makes us look. */
	if ((!mapping || mapping->image->record.kind == ODB_MODULE) && !kernel->modules_checked && !kernel->hidden) {
		char *modules = list_modules(kernel->host);
		bool changed = strcmp(modules, kernel->modules) != 0;

		op_replace(&kernel->modules, modules);
		kernel->modules_checked = true;
		if (changed) {
			read_symbols(kernel, false);
			mapping = opd_space_find(&kernel->space, address);
		}
	}
	return mapping && mapping->since <= time ? mapping : NULL;
}

bool opd_kernel_is_entry(const struct opd_kernel *kernel, uint64_t address)
{
	return address >= kernel->entry.start && address < kernel->entry.end;
}

bool opd_kernel_is_one_function(const struct opd_kernel *kernel, uint64_t address, uint64_t other)
{
	const struct op_numbers *starts = &kernel->functions;
	size_t rank = op_rank(starts->items, starts->count, sizeof(address), 0, address);

	return rank && rank == op_rank(starts->items, starts->count, sizeof(other), 0, other);
}

bool opd_kernel_is_idle(const struct opd_kernel *kernel, uint64_t address)
{
	return kernel->hidden || op_ranges_contain(&kernel->idle, address);
}
