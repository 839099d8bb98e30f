#include "libdb/head.h"

#include "libdb/container.h"
#include "libdb/window_file.h"

#include <xxhash.h>

#define YEAR_2001 (UINT64_C(978307200) * OP_SECOND)

enum { ID = 1, SEQUENCE, PARTIAL, UTC_START, UTC_END, BOOT_START, BOOT_END, BOOT, GRAIN, REPLACES, IMAGES };

uint32_t odb_key_prefix(const char *key)
{
	char digits[9] = "";

	memcpy(digits, key, strnlen(key, sizeof(digits) - 1));
	return strtoul(digits, NULL, 16);
}

void odb_head_of(const struct odb_window *window, struct odb_head *head)
{
	const char *host = op_facts_get(&window->facts, "host"), *boot = op_facts_get(&window->facts, "boot-id");

	*head = (struct odb_head){ .sequence = window->sequence,
		                   .utc = window->utc,
		                   .boot_time = window->boot_time,
		                   .grain = window->grain,
		                   .partial = window->partial,
		                   .minor = ODB_MINOR };
	memcpy(head->id, window->id, ODB_ID_SIZE);
	if (boot)
		head->boot = XXH64(boot, strlen(boot), host ? XXH64(host, strlen(host), 0) : 0);
	op_write_bytes(&head->replaces, window->replaces.items, window->replaces.count);
	OP_EACH(database, &window->databases)
		if (database->image.identity.kind)
			*OP_PUSH(&head->images) = odb_key_prefix(odb_image_key(&database->image).text);
}

void odb_head_encode(const struct odb_head *head, struct op_buffer *out)
{
	const uint64_t numbers[] = { [SEQUENCE] = head->sequence, head->partial,       head->utc.start, head->utc.end,
		                     head->boot_time.start,       head->boot_time.end, head->boot,      head->grain };
	OP_BUFFER struct op_buffer images = { 0 };

	odb_put_bytes(out, ID, head->id, ODB_ID_SIZE);
	for (unsigned tag = SEQUENCE; tag <= GRAIN; tag++)
		odb_put_number(out, tag, numbers[tag]);
	odb_put_bytes(out, REPLACES, head->replaces.items, head->replaces.count);
	OP_EACH(prefix, &head->images)
		op_write_uint(&images, *prefix, 4);
	odb_put_record(out, IMAGES, &images);
}

static bool decode(struct op_cursor in, struct odb_head *head)
{
	uint64_t partial = 0;
	uint64_t *numbers[] = {
		[SEQUENCE] = &head->sequence, &partial,    &head->utc.start, &head->utc.end, &head->boot_time.start,
		&head->boot_time.end,         &head->boot, &head->grain
	};

	for (struct odb_field field = { 0 }; odb_next_field(&in, &field);) {
		if (field.tag >= SEQUENCE && field.tag <= GRAIN)
			*numbers[field.tag] = field.number;
		else if (field.tag == ID && field.bytes.left == ODB_ID_SIZE)
			memcpy(head->id, field.bytes.at, ODB_ID_SIZE);
		else if (field.tag == REPLACES)
			op_write_bytes(&head->replaces, field.bytes.at, field.bytes.left);
		while (field.tag == IMAGES && field.bytes.left)
			*OP_PUSH(&head->images) = op_read_uint(&field.bytes, 4);
	}
	head->partial = partial;
	return !in.bad && head->replaces.count % ODB_ID_SIZE == 0;
}

/* A filter marks the window partial if it drops anything, so that is asked before the first run is. */
static bool note_wholeness(void *self, const struct odb_window *window, const struct odb_image *image,
                           const struct odb_context *context)
{
	int *is_whole = self;

	if (*is_whole < 0)
		*is_whole = !window->partial;
	return false;
}

struct op_error *odb_head_read(int fd, struct odb_head *head)
{
	ODB_READER struct odb_reader reader = { 0 };
	OP_BUFFER struct op_buffer content = { 0 };
	ODB_WINDOW struct odb_window window = { 0 };
	int is_whole = -1;

	OP_TRY(odb_reader_init(&reader, fd, ODB_WINDOW_FILE));
	const struct odb_section *section = odb_reader_find(&reader, ODB_WINDOW_HEAD, 0);

	if (section) {
		OP_TRY(odb_reader_load(&reader, section, &content));
		head->minor = reader.minor;
		return decode(op_buffer_cursor(&content), head) ? NULL : op_fail("it is damaged: its head is invalid");
	}
	OP_TRY(odb_window_read(fd, &(struct odb_filter){ note_wholeness, &is_whole }, &window));
	window.partial &= is_whole != true;
	odb_head_of(&window, head);
	head->minor = 0;
	return NULL;
}

void odb_head_deinit(struct odb_head *head)
{
	op_buffer_deinit(&head->replaces);
	free(head->images.items);
	head->images = (struct op_numbers){ 0 };
}

bool odb_is_undated(const struct odb_head *head)
{
	return head->utc.end < YEAR_2001;
}

void odb_head_redate(struct odb_head *head, const struct odb_head *dated)
{
	uint64_t booted = dated->utc.end - dated->boot_time.end;

	head->utc = (struct odb_span){ booted + head->boot_time.start, booted + head->boot_time.end };
}
