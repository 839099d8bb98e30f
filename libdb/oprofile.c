#include "libdb/oprofile.h"

#include "libdb/oprofile_events.h"
#include "libdb/oprofile_walk.h"
#include "libop/file.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <xxhash.h>

#define JIT_OBJECT ".jo"

struct sample_file {
	const char *location; /* in the tree */
	struct odb_oprofile_path path;
	struct odb_oprofile_header header;
};

struct frame {
	uint32_t binding;
	uint64_t key;
};

struct arc {
	struct frame caller, callee;
	bool is_interrupt; /* the caller's address is then no return address */
	uint32_t context;
	uint64_t count, weight;
};

struct reader {
	const struct odb_oprofile *source;
	struct odb_window *window;
	struct op_strings *skipped;
	struct op_strings locations;
	OP_VEC(struct sample_file) files;
	struct odb_binder binder;

	struct op_intern images; /* as image_key has them; parallel to mtimes */
	struct op_numbers mtimes;
	struct op_intern jit_keys; /* the name of a .jo file; parallel to jit_objects */
	OP_VEC(const char *) jit_objects;
	OP_VEC(struct arc) arcs;
	struct odb_counts sampled, returns; /* from a key and a binding */
	uint64_t nodes;
	struct op_buffer digest;
};

static void reader_deinit(struct reader *reader)
{
	OP_EACH(file, &reader->files)
		odb_oprofile_path_deinit(&file->path);
	free(reader->files.items);
	op_strings_deinit(&reader->locations);
	odb_binder_deinit(&reader->binder);
	op_intern_deinit(&reader->images);
	op_intern_deinit(&reader->jit_keys);
	free(reader->mtimes.items);
	free(reader->jit_objects.items);
	free(reader->arcs.items);
	odb_counts_deinit(&reader->sampled);
	odb_counts_deinit(&reader->returns);
	op_buffer_deinit(&reader->digest);
}

struct op_error *odb_oprofile_sessions(const struct odb_oprofile *source, struct op_strings *names)
{
	OP_STRINGS struct op_strings all = { 0 };

	OP_TRY(source->tree->list(source->tree, source->samples, &all));
	OP_EACH(name, &all) {
		OP_FREE char *directory = op_format("%s/%s", source->samples, *name);
		OP_STRINGS struct op_strings inside = { 0 };
		OP_ERROR struct op_error *error = source->tree->list(source->tree, directory, &inside);

		if ((error && error->errnum == EACCES) || op_strings_contain(&inside, "{root}") ||
		    op_strings_contain(&inside, "{kern}"))
			op_strings_add(names, *name);
	}
	return NULL;
}

static void skip(struct reader *reader, const char *location, struct op_error *error)
{
	if (!error)
		return;
	OP_FREE char *why = op_error_text(error);
	OP_FREE char *what = op_tree_name(reader->source->tree, location);

	op_strings_take(reader->skipped, op_format("skipped %s: %s", what, why));
	op_error_destroy(error);
}

/* An arc's file has only the caller's mtime. The callee's is that in the same process's files, or else in any. */
static char *image_key(const struct odb_oprofile_path *path, const struct odb_oprofile_part *part, bool any_process)
{
	return any_process ? xstrdup(part->name)
	                   : op_format("%" PRIu64 " %s\n%s", path->ids[0], path->app.name, part->name);
}

static uint64_t callee_mtime(const struct reader *reader, const struct sample_file *file)
{
	uint32_t index;

	if (strcmp(file->path.callee.name, file->path.image.name) == 0)
		return file->header.mtime;
	for (int any_process = 0; any_process < 2; any_process++) {
		OP_FREE char *key = image_key(&file->path, &file->path.callee, any_process);

		if (op_intern_find(&reader->images, key, strlen(key), &index))
			return reader->mtimes.items[index];
	}
	return 0;
}

/* The walk takes a directory that it cannot list for a file, so the cause is that of the listing. */
static struct op_error *open_file(const struct op_tree *tree, const char *location, int *fd)
{
	OP_STRINGS struct op_strings inside = { 0 };
	struct op_error *error = tree->open(tree, location, fd);
	struct op_error *unlisted = error ? tree->list(tree, location, &inside) : NULL;
	bool is_denied = unlisted && unlisted->errnum == EACCES;

	op_error_destroy(is_denied ? error : unlisted);
	return is_denied ? unlisted : error;
}

static struct op_error *read_head(struct reader *reader, const char *relative, struct sample_file *file)
{
	const struct op_tree *tree = reader->source->tree;
	struct odb_span *utc = &reader->window->utc;
	OP_CLOSE int fd = -1;
	struct stat status;

	OP_TRY(open_file(tree, file->location, &fd));
	OP_TRY(odb_oprofile_path_parse(relative, &file->path));
	OP_TRY(odb_oprofile_header_read(fd, &file->header));
	for (int any_process = 0; any_process < 2; any_process++) {
		OP_FREE char *key = image_key(&file->path, &file->path.image, any_process);

		if (op_intern_text(&reader->images, key) == reader->mtimes.count)
			*OP_PUSH(&reader->mtimes) = file->header.mtime;
	}
	/* A session has no times but those of its files. */
	if (fstat(fd, &status) == 0 && status.st_mtime > 0) {
		uint64_t written = (uint64_t)status.st_mtime * OP_SECOND;

		*utc = (struct odb_span){ utc->end ? OP_MIN(utc->start, written) : written, OP_MAX(utc->end, written) };
	}
	return NULL;
}

static void add_file(struct reader *reader, const char *location, const char *relative)
{
	struct sample_file file = { .location = location };

	if (op_ends_with(relative, JIT_OBJECT) && strstr(relative, "/{anon")) {
		if (op_intern_text(&reader->jit_keys, lbasename(relative)) == reader->jit_objects.count)
			*OP_PUSH(&reader->jit_objects) = location;
		return;
	}
	struct op_error *error = read_head(reader, relative, &file);

	if (error)
		odb_oprofile_path_deinit(&file.path);
	else
		*OP_PUSH(&reader->files) = file;
	skip(reader, location, error);
}

static uint32_t bind_part(struct reader *reader, struct odb_sampled sampled)
{
	OP_FREE char *name = op_format("%" PRIu64 JIT_OBJECT, sampled.part->tgid);
	uint32_t index;

	if (sampled.part->marker == ODB_UNDER_ANON && !op_after(sampled.part->name, "[vdso]") &&
	    op_intern_find(&reader->jit_keys, name, strlen(name), &index))
		sampled.jit_object = reader->jit_objects.items[index];
	return odb_bind(&reader->binder, &sampled);
}

/* Sets *start to that of the symbol that the node carries, if it has one. */
static struct odb_node node_at(struct reader *reader, struct frame frame, uint64_t *start)
{
	const struct odb_binding *binding = &reader->binder.bindings.items[frame.binding];
	uint64_t offset = binding->has_offsets ? binding->start + frame.key : 0;
	const struct odb_symbol *symbol = odb_names_symbol(&binding->names, offset);

	*start = symbol ? symbol->start : 0;
	return (struct odb_node){ offset, 0, binding->database,
		                  symbol ? op_intern_text(&reader->window->texts, symbol->name) + 1 : 0 };
}

static void add_sample(struct reader *reader, struct frame frame, struct odb_context context, uint64_t count,
                       uint64_t weight)
{
	struct odb_window *window = reader->window;
	uint64_t start;
	struct odb_node node = node_at(reader, frame, &start);

	context.labels[ODB_SYMBOL] = node.symbol;
	if (node.symbol)
		odb_context_set(&context, ODB_SYMBOL_START, start);
	odb_counts_add(&window->databases.items[node.image].counts, node.offset,
	               odb_window_add_context(window, &context), count, weight);
	odb_counts_add(&reader->sampled, frame.key, frame.binding, 1, 0);
	window->events.items[odb_context_get(&context, ODB_EVENT)].stored += count;
}

static void add_nodes(struct reader *reader, const struct sample_file *file, struct op_cursor nodes)
{
	const struct odb_oprofile_header *header = &file->header;
	const struct odb_oprofile_path *path = &file->path;
	struct odb_context context = { 0 };
	uint32_t image = bind_part(reader, (struct odb_sampled){ &path->image, header->is_kernel, header->is_spu,
	                                                         header->mtime }),
		 callee = 0;

	odb_context_set(&context, ODB_EVENT, odb_oprofile_add_event(reader->window, path, header));
	odb_context_set_text(reader->window, &context, ODB_APP, path->app.name);
	memcpy(&context.labels[ODB_TGID], path->ids, sizeof(path->ids));
	if (path->callee.name)
		callee = bind_part(reader, (struct odb_sampled){ &path->callee, header->callee_is_kernel,
		                                                 header->is_spu, callee_mtime(reader, file) });
	for (uint64_t key, count, weight; odb_oprofile_next_node(&nodes, &key, &count);) {
		if (__builtin_mul_overflow(count, OP_MAX(path->period, 1), &weight))
			weight = UINT64_MAX;
		if (count && !path->callee.name)
			add_sample(reader, (struct frame){ image, key }, context, count, weight);
		else if (count)
			*OP_PUSH(&reader->arcs) = (struct arc){ { image, key >> 32 },
				                                { callee, key & UINT32_MAX },
				                                header->callee_is_kernel && !header->is_kernel,
				                                odb_window_add_context(reader->window, &context),
				                                count,
				                                weight };
	}
}

static struct op_error *read_nodes(struct reader *reader, const struct sample_file *file, const char *relative)
{
	const struct op_tree *tree = reader->source->tree;
	OP_BUFFER struct op_buffer content = { 0 };
	struct op_cursor nodes = { 0 };
	OP_CLOSE int fd = -1;

	OP_TRY(tree->open(tree, file->location, &fd));
	OP_TRY(odb_oprofile_nodes_read(fd, &file->header, &content, &nodes));
	if (!reader->window->events.count)
		odb_oprofile_set_facts(reader->window, &file->header);
	op_write_uint(&reader->digest, XXH64(nodes.at, nodes.left, XXH64(relative, strlen(relative), 0)), 8);
	add_nodes(reader, file, nodes);
	return NULL;
}

/*
 * A return address may lie behind its function, so a frame stands one byte before it. A callee's address is one too if
 * it is some arc's caller, and no sample fell on it.
 */
static void add_arcs(struct reader *reader)
{
	struct odb_stacks *stacks = &reader->window->stacks;
	uint64_t start;

	OP_EACH(arc, &reader->arcs) {
		if (arc->is_interrupt || !arc->caller.key)
			continue;
		odb_counts_add(&reader->returns, arc->caller.key, arc->caller.binding, 1, 0);
		arc->caller.key--;
	}
	OP_EACH(arc, &reader->arcs) {
		arc->callee.key -= odb_counts_find(&reader->returns, arc->callee.key, arc->callee.binding) &&
		                   !odb_counts_find(&reader->sampled, arc->callee.key, arc->callee.binding);
		struct odb_node callee = node_at(reader, arc->callee, &start);

		callee.parent = odb_stacks_node(stacks, node_at(reader, arc->caller, &start));
		odb_counts_add(&stacks->arcs, odb_stacks_node(stacks, callee) - 1, arc->context, arc->count,
		               arc->weight);
	}
}

struct op_error *odb_oprofile_read(const struct odb_oprofile *source, const char *session, struct odb_window *window,
                                   struct op_strings *skipped)
{
	OP_AUTO(reader_deinit)
	struct reader reader = {
		.source = source,
		.window = window,
		.skipped = skipped,
		.binder = { window, source->places, source->tree, source->is_archive ? source->tree : NULL },
	};
	OP_FREE char *directory = op_format("%s/%s", source->samples, session);
	size_t prefix = strlen(directory) + 1;
	struct op_identity hash;

	OP_TRY(odb_walk(source->tree, directory, &reader.locations));
	OP_EACH(location, &reader.locations)
		if ((*location)[prefix] == '{')
			add_file(&reader, *location, *location + prefix);
	OP_EACH(file, &reader.files)
		reader.nodes += file->header.nodes;
	if (reader.nodes > ODB_OPROFILE_MAX_NODES)
		return op_fail("it has %" PRIu64 " entries, and the limit is %d", reader.nodes, ODB_OPROFILE_MAX_NODES);
	OP_EACH(file, &reader.files) {
		skip(&reader, file->location, read_nodes(&reader, file, file->location + prefix));
		if (window->events.count > ODB_OPROFILE_MAX_EVENTS)
			return op_fail("it has more than the limit of %d events", ODB_OPROFILE_MAX_EVENTS);
	}
	add_arcs(&reader);
	OP_EACH(location, &reader.locations)
		if (op_after(*location + prefix, "stats/"))
			odb_oprofile_add_statistic(window, source->tree, *location);

	/* So that a session counts once, in however many archives it is. */
	op_write_bytes(&reader.digest, session, strlen(session));
	op_identity_of_bytes(reader.digest.items, reader.digest.count, &hash);
	memcpy(window->id, hash.bytes, ODB_ID_SIZE);
	return NULL;
}
