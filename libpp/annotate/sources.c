#include "libpp/annotate/sources.h"

#include "libop/file.h"

#include <errno.h>

enum { MAX_SOURCE = 256 << 20 };

struct op_error *pp_sources_map(struct pp_sources *sources, const char *mapping)
{
	const char *equals = strchr(mapping, '=');

	if (!equals || equals == mapping || !equals[1])
		return op_fail_usage("--source-map: '%s' is not FROM=TO", mapping);
	OP_FREE char *from = xstrndup(mapping, equals - mapping);
	op_strings_take(&sources->map_from, op_normal_path(from));
	op_strings_take(&sources->map_to, op_absolute_path(equals + 1));
	return NULL;
}

void pp_sources_deinit(struct pp_sources *sources)
{
	OP_EACH(file, &sources->files) {
		free((*file)->place);
		free((*file)->problem);
		free((*file)->starts.items);
		op_buffer_deinit(&(*file)->content);
		free(*file);
	}
	free(sources->files.items);
	op_intern_deinit(&sources->paths);
	op_strings_deinit(&sources->map_from);
	op_strings_deinit(&sources->map_to);
	op_strings_deinit(&sources->search_dirs);
	op_strings_deinit(&sources->base_dirs);
}

struct pp_source *pp_sources_name(struct pp_sources *sources, const char *path)
{
	uint32_t index = op_intern_text(&sources->paths, path);

	if (index == sources->files.count) {
		struct pp_source *source = xcalloc(1, sizeof(*source));

		source->path = op_intern_key(&sources->paths, index);
		*OP_PUSH(&sources->files) = source;
	}
	return sources->files.items[index];
}

static void try_path(struct pp_source *source, const struct op_tree *tree, const char *directory, const char *rest)
{
	OP_CLOSE int fd = -1;

	if (source->place || !tree)
		return;
	OP_FREE char *path = op_format("%s%s%s", directory, *rest && *rest != '/' ? "/" : "", rest);
	OP_FREE char *place = op_tree_name(tree, path);
	OP_ERROR struct op_error *error = tree->open(tree, path, &fd);

	source->content.count = 0;
	if (!error)
		error = op_read_all(fd, MAX_SOURCE, &source->content);
	if (!error && fstat(fd, &source->status) == 0)
		source->place = xstrdup(place);
	else if (error && error->errnum != ENOENT)
		op_replace(&source->problem, op_format("%s: %s", place, error->message));
}

/* What follows a directory at the start of `path`, or NULL. */
static const char *below(const char *path, const char *directory)
{
	const char *rest = op_after(path, directory);

	if (strcmp(directory, ".") == 0 && *path != '/')
		return path;
	return rest && (*rest == '/' || !*rest || op_ends_with(directory, "/")) ? rest : NULL;
}

static bool is_shared_end(const struct pp_sources *sources, const struct pp_source *source, const char *end)
{
	OP_EACH(other, &sources->files)
		if (*other != source && (op_ends_with((*other)->path, end) || strcmp((*other)->path, end + 1) == 0))
			return true;
	return false;
}

static void try_search_dirs(const struct pp_sources *sources, struct pp_source *source, const char *rest)
{
	OP_EACH(directory, &sources->search_dirs)
		if (rest)
			try_path(source, sources->search->machine, *directory, rest);
}

/* A relative path counts from where the build ran, which is usually at or a little above the binary. */
static void try_near(const struct pp_search *search, struct pp_source *source, const struct odb_image *image)
{
	OP_FREE char *directory = xstrdup(image->path);

	for (int level = 0; level < 3; level++) {
		op_replace(&directory, op_parent_path(directory));
		try_path(source, search->root, directory, source->path);
	}
}

static void find(const struct pp_sources *sources, struct pp_source *source, const struct odb_image *image)
{
	const struct pp_search *search = sources->search;
	const char *rest;

	for (size_t i = 0; i < sources->map_from.count; i++)
		if ((rest = below(source->path, sources->map_from.items[i])))
			try_path(source, search->machine, sources->map_to.items[i], rest);
	OP_EACH(base, &sources->base_dirs)
		try_search_dirs(sources, source, below(source->path, *base));
	OP_EACH(origin, &search->input->origins)
		try_path(source, origin->is_archive ? origin->tree : NULL, "", source->path);
	if (*source->path == '/')
		try_path(source, search->root, "", source->path);
	else if (!sources->search_dirs.count)
		try_near(search, source, image);
	try_search_dirs(sources, source, source->path);
	for (rest = strchr(source->path + 1, '/');
	     rest && sources->search_dirs.count && !is_shared_end(sources, source, rest); rest = strchr(rest + 1, '/'))
		try_search_dirs(sources, source, rest);
}

static void split_lines(struct pp_source *source)
{
	const char *text = op_buffer_text(&source->content);
	size_t size = source->content.count;

	*OP_PUSH(&source->starts) = op_after(text, "\xef\xbb\xbf") ? 3 : 0;
	for (size_t at = 0; at < size; at++)
		if (text[at] == '\n' || at + 1 == size || (text[at] == '\r' && text[at + 1] != '\n'))
			*OP_PUSH(&source->starts) = at + 1;
}

bool pp_source_read(struct pp_sources *sources, struct pp_source *source, const struct odb_image *image)
{
	if (!source->looked && *source->path) {
		find(sources, source, image);
		if (source->place)
			split_lines(source);
	}
	source->looked = true;
	if (source->place && image->mtime && op_nanoseconds(source->status.st_mtim) > image->mtime)
		op_note(sources->search->input->notes,
		        "warning: %s is newer than %s; if it was edited since the build, the lines are off",
		        source->place, image->path);
	return source->place;
}

bool pp_sources_include(const struct pp_sources *sources, int dir, const char *path)
{
	struct stat status;

	if (fstatat(dir, path, &status, 0))
		return false;
	OP_EACH(file, &sources->files)
		if ((*file)->place && status.st_dev == (*file)->status.st_dev &&
		    status.st_ino == (*file)->status.st_ino)
			return true;
	return false;
}

size_t pp_source_line_count(const struct pp_source *source)
{
	return source->starts.count ? source->starts.count - 1 : 0;
}

char *pp_source_line(const struct pp_source *source, uint64_t line)
{
	if (!line || line > pp_source_line_count(source))
		return NULL;
	const char *start = (const char *)source->content.items + source->starts.items[line - 1];

	return xstrndup(start, strcspn(start, "\r\n"));
}
