/* The hash table, the merge and the file format, against plain arrays. */
#include "libdb/container.h"
#include "libdb/window_file.h"
#include "libop/file.h"
#include "tests/unit/unit.h"

enum { IMAGES = 3, APPS = 4, OFFSETS = 500 };

struct truth {
	uint64_t count[IMAGES][APPS][OFFSETS], weight[IMAGES][APPS][OFFSETS];
};

static const uint64_t STRIDE = UINT64_MAX / OFFSETS;

/* Images and applications are entered in random order, so that indices differ from window to window. */
static void fill(struct odb_window *window, struct truth *truth, uint64_t seed)
{
	odb_window_add_event(window, &(struct odb_event){ .name = (char *)"cycles" });
	for (int i = 0; i < 3000; i++) {
		uint64_t image = next_random(&seed) % IMAGES, app = next_random(&seed) % APPS,
			 offset = next_random(&seed) % OFFSETS;
		uint64_t count = 1 + next_random(&seed), weight = next_random(&seed);
		char path[] = { (char)('0' + image), 0 }, name[] = { (char)('0' + app), 0 };
		uint32_t database = odb_window_add_image(window, &(struct odb_image){ .kind = ODB_FILE, .path = path });
		struct odb_context context = { 0 };

		odb_context_set(&context, ODB_EVENT, 0);
		odb_context_set_text(window, &context, ODB_APP, name);
		odb_counts_add(&window->databases.items[database].counts, offset * STRIDE,
		               odb_window_add_context(window, &context), count, weight);
		window->events.items[0].stored += count;
		truth->count[image][app][offset] += count;
		truth->weight[image][app][offset] += weight;
	}
}

static void assert_holds(const struct odb_window *window, const struct truth *truth)
{
	OP_FREE struct truth *found = xcalloc(1, sizeof(*found));

	OP_EACH(database, &window->databases) {
		OP_EACH(entry, &database->counts) {
			if (!entry->count)
				continue;
			int image = *database->image.path - '0';
			int app = *odb_context_text(window, odb_window_context(window, entry->context), ODB_APP) - '0';

			assert_int_equal(found->count[image][app][entry->offset / STRIDE], 0);
			found->count[image][app][entry->offset / STRIDE] = entry->count;
			found->weight[image][app][entry->offset / STRIDE] = entry->weight;
		}
	}
	assert_memory_equal(found, truth, sizeof(*truth));
}

static int write_to_memory(const struct odb_window *window)
{
	int fd = -1;

	assert_ok(op_memory_file(NULL, 0, &fd));
	assert_ok(odb_window_write(window, fd));
	return fd;
}

static void merged_files_hold_the_sum_of_their_windows(void **state)
{
	OP_FREE struct truth *truth = xcalloc(1, sizeof(*truth));
	ODB_WINDOW struct odb_window sum = { 0 };

	for (uint64_t seed = 1; seed <= 20; seed++) {
		ODB_WINDOW struct odb_window made = { 0 };
		ODB_WINDOW struct odb_window read = { 0 };

		fill(&made, truth, seed);
		OP_CLOSE int fd = write_to_memory(&made);
		assert_ok(odb_window_read(fd, NULL, &read));
		odb_window_merge(&sum, &read, ODB_SUM);
		assert_holds(&sum, truth);
	}
}

static bool is_not_app(void *app, const struct odb_window *window, const struct odb_image *image,
                       const struct odb_context *context)
{
	return strcmp(odb_context_text(window, context, ODB_APP), app) != 0;
}

static void overlapping_parts_unite_to_the_whole(void **state)
{
	OP_FREE struct truth *truth = xcalloc(1, sizeof(*truth));
	ODB_WINDOW struct odb_window whole = { 0 };
	ODB_WINDOW struct odb_window united = { 0 };

	fill(&whole, truth, 7);
	OP_CLOSE int fd = write_to_memory(&whole);
	for (char app[] = "0"; *app < '2'; ++*app) {
		ODB_WINDOW struct odb_window part = { 0 };

		assert_ok(odb_window_read(fd, &(struct odb_filter){ is_not_app, app }, &part));
		assert_true(part.partial);
		odb_window_merge(&united, &part, ODB_UNION);
		assert_int_equal(op_intern_count(&united.texts), APPS - (*app == '0'));
	}
	assert_holds(&united, truth);
	assert_int_equal(united.events.items[0].stored, whole.events.items[0].stored);
}

/* Copies a window's file with valid checksums, after `change` has had each section. */
static int rewrite(int from, void (*change)(struct op_buffer *content, uint64_t type, uint64_t *seed), uint64_t seed)
{
	ODB_READER struct odb_reader reader = { 0 };
	ODB_WRITER struct odb_writer writer = { 0 };
	OP_BUFFER struct op_buffer content = { 0 };
	int fd = -1;

	assert_ok(op_memory_file(NULL, 0, &fd));
	assert_ok(odb_reader_init(&reader, from, ODB_WINDOW_FILE));
	assert_ok(odb_writer_init(&writer, fd, ODB_WINDOW_FILE));
	assert_ok(odb_writer_add(&writer, 99, 0, "a section of the future", 23));
	OP_EACH(section, &reader.sections) {
		assert_ok(odb_reader_load(&reader, section, &content));
		change(&content, section->type, &seed);
		assert_ok(odb_writer_add(&writer, section->type, section->key, content.items, content.count));
	}
	assert_ok(odb_writer_finish(&writer));
	return fd;
}

static void add_future_fields(struct op_buffer *content, uint64_t type, uint64_t *seed)
{
	if (type == ODB_MANIFEST) {
		odb_put_number(content, 1000, 5);
		odb_put_text(content, 1001, "a field of the future");
	}
}

static void unknown_sections_and_fields_are_skipped(void **state)
{
	OP_FREE struct truth *truth = xcalloc(1, sizeof(*truth));
	ODB_WINDOW struct odb_window made = { 0 };
	ODB_WINDOW struct odb_window read = { 0 };

	fill(&made, truth, 3);
	OP_CLOSE int original = write_to_memory(&made);
	OP_CLOSE int newer = rewrite(original, add_future_fields, 0);
	assert_ok(odb_window_read(newer, NULL, &read));
	assert_holds(&read, truth);
}

static void garble(struct op_buffer *content, uint64_t type, uint64_t *seed)
{
	if (type == ODB_MANIFEST || next_random(seed) % 8 == 0)
		content->items[next_random(seed) % content->count] = next_random(seed);
}

static void a_garbled_window_with_good_checksums_is_refused_or_consistent(void **state)
{
	OP_FREE struct truth *truth = xcalloc(1, sizeof(*truth));
	ODB_WINDOW struct odb_window made = { 0 };
	int refused = 0;

	fill(&made, truth, 5);
	odb_window_add_mapping(&made, (struct odb_mapping){ .pid = 1, .size = 4096 });
	OP_CLOSE int original = write_to_memory(&made);
	for (uint64_t seed = 0; seed < 1500; seed++) {
		ODB_WINDOW struct odb_window read = { 0 };
		ODB_WINDOW struct odb_window sum = { 0 };
		OP_CLOSE int garbled = rewrite(original, garble, seed);
		uint64_t samples = 0;

		if (op_failed(odb_window_read(garbled, NULL, &read))) {
			refused++;
			continue;
		}
		odb_window_merge(&sum, &read, ODB_SUM);
		OP_EACH(database, &sum.databases)
			OP_EACH(entry, &database->counts)
				samples += entry->count;
		assert_true(read.partial || samples == sum.events.items[0].stored);
	}
	assert_in_range(refused, 500, 1499);
}

int test_store(void)
{
	const struct CMUnitTest store[] = {
		cmocka_unit_test(merged_files_hold_the_sum_of_their_windows),
		cmocka_unit_test(overlapping_parts_unite_to_the_whole),
		cmocka_unit_test(unknown_sections_and_fields_are_skipped),
		cmocka_unit_test(a_garbled_window_with_good_checksums_is_refused_or_consistent),
	};

	return cmocka_run_group_tests(store, NULL, NULL);
}
