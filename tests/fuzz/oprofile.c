/* OProfile's files. */
#include "libdb/oprofile.h"
#include "libdb/oprofile_file.h"
#include "libdb/oprofile_symbols.h"
#include "libdb/window_file.h"
#include "libop/text.h"
#include "tests/fuzz/fuzz.h"

#include <errno.h>

enum { MAX_FILES = 16 };

/* The input is an abi file, a NUL and a sample file. What is converted must read as the original does. */
FUZZ_TARGET(oprofile_file)
{
	struct op_cursor text = fuzz_part(&in, 0), nodes = { 0 }, converted_nodes = { 0 };
	OP_CLOSE int fd = fuzz_file(in);
	OP_BUFFER struct op_buffer abi = { 0 };
	OP_BUFFER struct op_buffer native = { 0 };
	OP_BUFFER struct op_buffer content = { 0 };
	struct odb_oprofile_header header, again;
	uint64_t key, count, converted_key, converted_count;

	if (op_failed(odb_oprofile_header_read(fd, &header)))
		return false;
	REQUIRE_OK(odb_oprofile_make_native(fd, &header, &native));
	OP_CLOSE int converted = fuzz_file(op_buffer_cursor(&native));

	REQUIRE_OK(odb_oprofile_header_read(converted, &again));
	REQUIRE_OK(odb_oprofile_nodes_read(fd, &header, &content, &nodes));
	REQUIRE_OK(odb_oprofile_nodes_read(converted, &again, &native, &converted_nodes));
	while (odb_oprofile_next_node(&nodes, &key, &count))
		REQUIRE(odb_oprofile_next_node(&converted_nodes, &converted_key, &converted_count) &&
		        key == converted_key && count == converted_count);
	op_write_bytes(&abi, text.at, text.left);
	return !op_failed(odb_oprofile_abi_check(&abi, &header));
}

struct memory_tree {
	struct op_tree tree;
	struct op_strings paths;
	struct op_cursor contents[MAX_FILES];
};

static struct op_error *open_file(const struct op_tree *tree, const char *path, int *fd)
{
	const struct memory_tree *files = (const struct memory_tree *)tree;

	for (size_t i = 0; i < files->paths.count; i++)
		if (strcmp(files->paths.items[i], path) == 0)
			return op_memory_file(files->contents[i].at, files->contents[i].left, fd);
	return op_fail_errno(ENOENT, "%s", "");
}

static struct op_error *list_files(const struct op_tree *tree, const char *path, struct op_strings *names)
{
	OP_EACH(file, &((const struct memory_tree *)tree)->paths) {
		const char *rest = op_after(*file, path);

		if (rest && *rest == '/')
			op_note(names, "%.*s", (int)strcspn(rest + 1, "/"), rest + 1);
	}
	return names->count ? NULL : op_fail_errno(ENOENT, "%s", "");
}

/* An archive, as files that are each a path, a NUL, a length and bytes. Its window must be one that we can read. */
FUZZ_TARGET(oprofile_session)
{
	struct memory_tree files = { { (char *)"archive", open_file, list_files } };
	const struct odb_oprofile source = { &files.tree, "/s", true, &(struct odb_places){ .ignores_mtime = true } };
	OP_CLOSE int fd = fuzz_file((struct op_cursor){ 0 });
	OP_STRINGS struct op_strings skipped = { 0 };
	ODB_WINDOW struct odb_window window = { 0 };
	ODB_WINDOW struct odb_window again = { 0 };
	ODB_WINDOW struct odb_window merged = { 0 };

	while (in.left && files.paths.count < MAX_FILES) {
		op_strings_take(&files.paths, fuzz_text(fuzz_part(&in, 0)));
		uint64_t size = op_read_varint(&in);

		files.contents[files.paths.count - 1] = op_read_slice(&in, OP_MIN(size, in.left));
	}
	bool failed = op_failed(odb_oprofile_read(&source, "c", &window, &skipped));

	op_strings_deinit(&files.paths);
	if (failed || !window.events.count)
		return false;
	REQUIRE_OK(odb_window_write(&window, fd));
	REQUIRE_OK(odb_window_read(fd, NULL, &again));
	odb_window_merge(&merged, &again, ODB_SUM);
	REQUIRE(merged.stacks.arcs.used == window.stacks.arcs.used);
	return !skipped.count;
}

/* A module or .jo file, or else the text of kallsyms. */
FUZZ_TARGET(oprofile_symbols)
{
	OP_CLOSE int fd = fuzz_file(in);
	OP_ELF struct op_elf *file = NULL;
	OP_BUFFER struct op_buffer text = { 0 };
	ODB_NAMES struct odb_names names = { 0 };
	uint64_t start, size;

	op_write_bytes(&text, in.at, in.left);
	if (!op_failed(op_elf_create(fd, false, &file)))
		odb_object_symbols(file, NULL, &names);
	else
		op_failed(odb_kallsyms_symbols(&text, &names, &start, &size));
	OP_EACH(symbol, &names.symbols) {
		fuzz_touch(symbol->name);
		REQUIRE(odb_names_symbol(&names, symbol->start + symbol->size - 1) == symbol);
	}
	return names.symbols.count;
}
