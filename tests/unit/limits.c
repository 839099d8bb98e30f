/* The limits of doc/limits.md that only a made-up file can reach. */
#include "daemon/track/code_log.h"
#include "daemon/unwind/rules.h"
#include "libdb/container.h"
#include "libdb/kept.h"
#include "libdb/window_file.h"
#include "libop/file.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

enum { HEADER_SIZE = 16 };

static void assert_refused(struct op_error *error, const char *message)
{
	if (!error || !strstr(error->message, message))
		fail_msg("'%s' is not in: %s", message, error ? error->message : "no error");
	op_error_destroy(error);
}

/* A file whose table claims so many sections of that size, which hold nothing. */
static int claiming(enum odb_file_kind kind, enum odb_section_type type, size_t count, uint64_t size)
{
	ODB_WRITER struct odb_writer writer = { 0 };
	int fd = -1;

	assert_ok(op_memory_file(NULL, 0, &fd));
	assert_ok(odb_writer_init(&writer, fd, kind));
	for (size_t i = 0; i < count; i++) {
		const uint64_t row[] = { type, 1, 0, 0, size };

		for (size_t column = 0; column < OP_COUNT(row); column++)
			op_write_varint(&writer.table, row[column]);
		op_write_uint(&writer.table, 0, 8);
	}
	/* The writer would refuse to finish it. */
	struct op_buffer *table = &writer.table;
	uint64_t checksum = XXH64(table->items, table->count, 0);

	op_write_uint(table, table->count - HEADER_SIZE, 4);
	op_write_uint(table, checksum, 8);
	op_write_bytes(table, "END\n", 4);
	assert_ok(op_write_all(fd, table->items + HEADER_SIZE, table->count - HEADER_SIZE));
	return fd;
}

static void sizes_are_refused_before_anything_is_unpacked(void **state)
{
	OP_CLOSE int large = claiming(ODB_WINDOW_FILE, ODB_MANIFEST, 1, ODB_MAX_SECTION + 1);
	OP_CLOSE int many = claiming(ODB_WINDOW_FILE, ODB_DATABASE, 33, ODB_MAX_SECTION);
	OP_CLOSE int kept = claiming(ODB_IMAGE_FILE, ODB_EXTENT, 33, ODB_MAX_SECTION);
	ODB_WINDOW struct odb_window window = { 0 };
	int fd = -1;

	assert_refused(odb_window_read(large, NULL, &window), "limit of 256");
	assert_refused(odb_window_read(many, NULL, &window), "limit of 8.0 GiB");
	assert_refused(odb_kept_restore(kept, &(struct odb_image){ .size = UINT64_C(1) << 40 }, &fd),
	               "limit of 8.0 GiB");
}

static struct op_error *read_with(enum odb_manifest_tag tag, size_t count)
{
	ODB_WINDOW struct odb_window window = { 0 };
	ODB_WRITER struct odb_writer writer = { 0 };
	OP_BUFFER struct op_buffer manifest = { 0 };
	OP_BUFFER struct op_buffer record = { 0 };
	OP_CLOSE int fd = -1;

	for (size_t i = 0; i < count; i++) {
		OP_FREE char *name = op_format("%zu", i);

		if (tag == ODB_TAG_EVENT)
			odb_put_text(&record, ODB_TAG_NAME, name);
		for (int twice = 0; tag != ODB_TAG_EVENT && twice < 2; twice++)
			op_write_bytes(&record, name, strlen(name) + 1);
		odb_put_record(&manifest, tag, &record);
	}
	assert_ok(op_memory_file(NULL, 0, &fd));
	assert_ok(odb_writer_init(&writer, fd, ODB_WINDOW_FILE));
	assert_ok(odb_writer_add(&writer, ODB_MANIFEST, 0, manifest.items, manifest.count));
	assert_ok(odb_writer_finish(&writer));
	return odb_window_read(fd, NULL, &window);
}

static void a_manifest_has_at_most_1024_of_each_list(void **state)
{
	const enum odb_manifest_tag tags[] = { ODB_TAG_EVENT, ODB_TAG_FACT, ODB_TAG_NOTE };

	for (size_t i = 0; i < OP_COUNT(tags); i++) {
		assert_ok(read_with(tags[i], 1024));
		assert_refused(read_with(tags[i], 1025), "more than 1024");
	}
}

static void an_endless_name_in_a_perf_map_is_cut_and_the_next_line_read(void **state)
{
	OP_FREE char *map = op_format("1000 10 %0100000d\n2000 10 next\n", 0);
	OP_AUTO(opd_code_log_deinit) struct opd_code_log log = { .fd = -1 };
	struct opd_code code;

	assert_ok(op_memory_file(map, strlen(map), &log.fd));
	opd_code_log_refresh(&log);
	assert_true(opd_code_log_next(&log, &code));
	assert_in_range(strlen(code.name), OPD_MAX_CODE_NAME, sizeof(log.name));
	while (opd_code_log_next(&log, &code) && !code.size)
		;
	assert_string_equal(code.name, "next");
}

static int copy_of_this_program(struct op_buffer *content)
{
	int fd = -1;

	if (!content->count)
		assert_ok(op_read_file(AT_FDCWD, "/proc/self/exe", SIZE_MAX, content));
	assert_ok(op_memory_file(content->items, content->count, &fd));
	return fd;
}

static void a_binary_that_shrinks_while_it_is_read_is_an_error(void **state)
{
	OP_BUFFER struct op_buffer content = { 0 };
	OP_CLOSE int fd = copy_of_this_program(&content);
	OP_CLOSE int kept = -1;
	OP_ELF struct op_elf *file = NULL;
	OP_FREE_ITEMS struct op_ranges bounds = { 0 };

	assert_ok(op_elf_create(fd, false, &file));
	assert_int_equal(ftruncate(fd, 100), 0);
	op_elf_function_bounds(file, &bounds);
	assert_int_equal(bounds.count, 0);
	assert_ok(op_memory_file(NULL, 0, &kept));
	assert_true(op_failed(odb_kept_write(file, ODB_KEPT_WHOLE, kept)));
}

/* libdw reads all of it to find them. */
static void unwind_tables_that_no_section_bounds_count_as_the_whole_file(void **state)
{
	OP_BUFFER struct op_buffer content = { 0 };
	struct op_facts facts = { 0 };

	op_machine_describe(&facts);
	const struct op_arch *arch = op_arch_find(op_facts_get(&facts, "architecture"));

	op_facts_deinit(&facts);
	for (int is_renamed = 0; arch && is_renamed < 2; is_renamed++) {
		OP_CLOSE int fd = copy_of_this_program(&content);
		struct opd_rules *rules = opd_rules_create(fd, arch, content.count / 2);

		assert_int_equal(rules->eh_frame == NULL, is_renamed);
		assert_int_equal(rules->problem != NULL, is_renamed);
		opd_rules_destroy(rules);
		rules = opd_rules_create(fd, arch, 2 * content.count);
		assert_non_null(rules->eh_frame);
		opd_rules_destroy(rules);
		for (uint8_t *at; (at = memmem(content.items, content.count, ".eh_frame", sizeof(".eh_frame")));)
			*at = '_';
	}
}

int test_limits(void)
{
	const struct CMUnitTest limits[] = {
		cmocka_unit_test(sizes_are_refused_before_anything_is_unpacked),
		cmocka_unit_test(a_manifest_has_at_most_1024_of_each_list),
		cmocka_unit_test(an_endless_name_in_a_perf_map_is_cut_and_the_next_line_read),
		cmocka_unit_test(a_binary_that_shrinks_while_it_is_read_is_an_error),
		cmocka_unit_test(unwind_tables_that_no_section_bounds_count_as_the_whole_file),
	};

	return cmocka_run_group_tests(limits, NULL, NULL);
}
