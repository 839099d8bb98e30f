#include "daemon/probe/scope.h"

#include "daemon/track/procfs.h"
#include "libop/cgroup.h"
#include "libop/file.h"
#include "libop/naming.h"

#include <glob.h>
#include <inttypes.h>
#include <unistd.h>

struct op_error *opd_scope_open(struct opd_host *host, const char *path, struct op_elf **file)
{
	struct opd_opened opened = { .fd = -1 };

	if (op_failed(host->open_mapped(host, 0, &(struct opd_map){ .path = path }, &opened)))
		return op_fail("there is no such file");
	OP_CLOSE int fd = opened.fd;

	return op_elf_create(fd, false, file);
}

static void add_file(struct opd_scope_files *files, const char *name, const char *path)
{
	*OP_PUSH(files) = (struct opd_scope_file){ xstrdup(name), xstrdup(path) };
}

static void add_process(struct opd_scope_files *scope, uint32_t pid, struct op_intern *seen)
{
	OPD_LISTED_MAPS struct opd_listed_maps maps = { 0 };

	opd_read_maps(scope->host, pid, &maps);
	OP_EACH(listed, &maps) {
		const struct opd_map *map = &listed->map;
		size_t known = op_intern_count(seen);

		if (!listed->executable || *map->path != '/' ||
		    op_intern(seen, (uint64_t[]){ map->device, map->inode }, 2 * sizeof(uint64_t)) < known)
			continue;
		OP_FREE char *path = op_ends_with(map->path, " (deleted)")
		                             ? op_format("/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, pid,
		                                         map->start, map->start + map->size)
		                             : op_format("/proc/%" PRIu32 "/root%s", pid, map->path);
		OP_FREE char *name =
			xstrndup(map->path, strlen(map->path) -
		                                    (op_ends_with(map->path, " (deleted)") ? strlen(" (deleted)") : 0));

		add_file(scope, name, path);
	}
}

static bool is_in_scope(const struct opd_config *config, struct opd_host *host, uint32_t pid)
{
	OP_FREE char *program = config->images.count ? opd_host_text(host, OPD_EXECUTABLE, pid, NULL) : NULL;
	OP_FREE char *cgroups = config->cgroups.count ? opd_host_text(host, OPD_CGROUP, pid, NULL) : NULL;

	for (char *rest = cgroups, *line; rest && (line = strtok_r(rest, "\n", &rest));)
		if (strchr(line, '/') && op_cgroup_matches(&config->cgroups, strchr(line, '/')))
			return true;
	return program && !cgroups && op_path_matches(&config->images, program);
}

static void add_directories(struct opd_scope_files *scope, const char *list, const char *origin)
{
	OP_FREE char *copy = op_copy(list);

	for (char *rest = copy, *item; rest && (item = strtok_r(rest, ":", &rest));) {
		const char *relative =
			op_after(item, "$ORIGIN") ? op_after(item, "$ORIGIN") : op_after(item, "${ORIGIN}");

		op_note(&scope->directories, "%s%s", relative ? origin : "", relative ? relative : item);
	}
}

static const char *dynamic_text(const struct op_elf *file, int64_t tag)
{
	GElf_Shdr header;
	Elf_Data *entries = elf_getdata(op_elf_section_of_type(file, SHT_DYNAMIC, &header), NULL);
	GElf_Dyn entry;

	for (int i = 0; entries && gelf_getdyn(entries, i, &entry); i++)
		if (entry.d_tag == tag)
			return elf_strptr(file->elf, header.sh_link, entry.d_un.d_val);
	return NULL;
}

/* In the dynamic loader's order. The C library lies beside the loader. Returns false for what is no ELF file. */
static bool add_program(struct opd_scope_files *scope, const char *path)
{
	OP_FREE char *origin = op_parent_path(path);
	OP_ELF struct op_elf *file = NULL;

	if (op_failed(opd_scope_open(scope->host, path, &file)) || !file)
		return false;
	struct op_cursor interpreter = op_elf_section_bytes(file, ".interp");

	add_file(scope, path, path);
	if (!interpreter.left)
		return true;
	OP_FREE char *loader = op_absolute_path(op_read_string(&interpreter));
	OP_FREE char *beside = op_parent_path(loader);

	add_directories(scope, dynamic_text(file, DT_RPATH), origin);
	add_directories(scope, getenv("LD_LIBRARY_PATH"), origin);
	add_directories(scope, dynamic_text(file, DT_RUNPATH), origin);
	add_directories(scope, beside, origin);
	add_directories(scope, "/usr/local/lib:/lib64:/usr/lib64:/lib:/usr/lib", origin);
	return true;
}

void opd_scope_files_init(struct opd_scope_files *scope, const struct opd_config *config, struct opd_host *host)
{
	OP_FREE_ITEMS struct op_numbers all = { 0 };
	OP_INTERN struct op_intern seen = { 0 };
	bool has_program = false;

	*scope = (struct opd_scope_files){ .host = host };
	for (size_t i = 0; !config->program && i < config->pids.count; i++)
		add_process(scope, config->pids.items[i], &seen);
	if (!config->pids.count)
		opd_read_ids(host, OPD_PROCESSES, 0, &all);
	OP_EACH(pid, &all)
		if (is_in_scope(config, host, *pid))
			add_process(scope, *pid, &seen);
	if (config->program)
		add_program(scope, config->program);
	OP_EACH(image, &config->images)
		has_program |= **image == '/' && add_program(scope, *image);
	/* What a script or a launcher goes on to run, and what is yet to start in a cgroup, most likely uses the
	 * system's. */
	if (!scope->directories.count && !has_program && (config->program || !config->pids.count) &&
	    add_program(scope, "/bin/sh")) {
		free(scope->items[--scope->count].name);
		free(scope->items[scope->count].path);
	}
}

static bool find_library(const struct opd_scope_files *scope, const char *image, struct opd_scope_files *found)
{
	OP_EACH(directory, &scope->directories) {
		OP_FREE char *pattern =
			op_format("%s/%s%s", *directory, image, strstr(image, ".so") ? "{,.[0-9]*}" : ".so{,.[0-9]*}");
		size_t before = found->count;
		glob_t paths;

		if (glob(pattern, GLOB_BRACE, NULL, &paths))
			continue;
		for (size_t i = 0; i < paths.gl_pathc; i++) {
			OP_FREE char *real = op_absolute_path(paths.gl_pathv[i]);
			OP_ELF struct op_elf *file = NULL;

			/* libc.so is a script for the linker. */
			if (!op_failed(opd_scope_open(scope->host, real, &file)))
				add_file(found, real, real);
		}
		globfree(&paths);
		if (found->count > before)
			return true;
	}
	return false;
}

void opd_scope_find(const struct opd_scope_files *scope, const char *image, struct opd_scope_files *found)
{
	OP_STRINGS struct op_strings patterns = { 0 };
	OP_STRINGS struct op_strings commands = { 0 };
	size_t before = found->count;

	op_add_image_patterns(image, &patterns);
	op_note(&patterns, "%s.so*", image);
	op_note(&patterns, "%s-[0-9]*.so", image);
	OP_EACH(file, scope)
		if (op_path_matches(&patterns, file->name))
			add_file(found, file->name, file->path);
	if ((!strchr(image, '/') && find_library(scope, image, found)) || found->count > before)
		return;
	op_find_commands(image, &commands);
	OP_FREE char *path = strchr(image, '/') ? op_absolute_path(image)
	                     : commands.count   ? op_absolute_path(commands.items[0])
	                                        : NULL;

	if (path)
		add_file(found, path, path);
}

void opd_scope_files_deinit(struct opd_scope_files *scope)
{
	OP_EACH(file, scope) {
		free(file->name);
		free(file->path);
	}
	free(scope->items);
	op_strings_deinit(&scope->directories);
}

bool opd_is_thread_library(const char *path)
{
	const char *name = lbasename(path);

	return op_after(name, "libc.so") || op_after(name, "libc-2") || op_after(name, "libpthread") ||
	       op_after(name, "ld-musl");
}
