#include "daemon/import/perf_file.h"

#include <inttypes.h>
#include <linux/perf_event.h>

enum { PIPE_HEADER = 16, FULL_HEADER = 104, SECTION = 16, FEATURES = 256, BUILD_ID_ROOM = 20 };
enum {
	BUILD_IDS = 2,
	HOST,
	RELEASE,
	PERF_VERSION,
	ARCHITECTURE,
	CPUS,
	CPU_NAME,
	CPU_ID,
	MEMORY,
	COMMAND_LINE,
	EVENT_NAMES,
	AUX_TRACE = 18,
	STAT,
	DIRECTORY = 24,
	COMPRESSED = 27,
	CLOCK_DATA = 29
};
enum { EXCLUDE_USER = 4, EXCLUDE_KERNEL, BY_FREQUENCY = 10, SAMPLE_ID_ALL = 18, COMM_EXEC = 24 };
enum { MISC_BUILD_ID_SIZE = 1 << 15, BRANCH_INDEX = 1 << 17 };

/* A section is an offset and a size. */
static struct op_cursor read_section(struct op_cursor *in, struct op_cursor whole)
{
	op_read_bytes(&whole, op_read_uint(in, 8));
	struct op_cursor section = op_read_slice(&whole, op_read_uint(in, 8));

	section.bad = whole.bad || in->bad;
	return section;
}

static const char *read_text(struct op_cursor *in)
{
	struct op_cursor text = op_read_slice(in, op_read_uint(in, 4));

	return op_read_string(&text);
}

static void read_attr(struct op_cursor in, struct opd_recorded_event *event)
{
	struct opd_perf_layout *layout = &event->layout;

	event->type = op_read_uint(&in, 4);
	op_read_uint(&in, 4); /* the size; what an old one lacks reads as 0 */
	event->config = op_read_uint(&in, 8);
	uint64_t rate = op_read_uint(&in, 8);

	layout->fields = op_read_uint(&in, 8);
	layout->counts = op_read_uint(&in, 8);
	/* A big-endian compiler fills bit fields from the top. */
	uint64_t flags = op_read_uint(&in, 8), flip = in.big_endian ? 63 : 0;

	event->user = !(flags >> (EXCLUDE_USER ^ flip) & 1);
	event->kernel = !(flags >> (EXCLUDE_KERNEL ^ flip) & 1);
	*(flags >> (BY_FREQUENCY ^ flip) & 1 ? &event->frequency : &layout->period) = rate;
	layout->lacks_sample_id = !(flags >> (SAMPLE_ID_ALL ^ flip) & 1);
	layout->tells_exec = flags >> (COMM_EXEC ^ flip) & 1;
	layout->big_endian = in.big_endian;
	op_read_bytes(&in, 24); /* wake-ups, and two more words of configuration */
	layout->has_branch_index = op_read_uint(&in, 8) & BRANCH_INDEX;
	layout->registers = op_read_uint(&in, 8);
}

static struct op_error *read_events(struct opd_perf_file *file, struct op_cursor attrs, uint64_t size,
                                    struct op_cursor whole)
{
	const uint64_t needed = PERF_SAMPLE_IP | PERF_SAMPLE_TID;
	uint64_t id_bytes = 0;

	if (attrs.bad || size < PERF_ATTR_SIZE_VER0 + SECTION || !attrs.left || attrs.left % size)
		return op_fail("its list of events is damaged");
	if (attrs.left / size > OPD_MAX_RECORDED_EVENTS)
		return op_fail("it has more than %d events", OPD_MAX_RECORDED_EVENTS);
	while (attrs.left) {
		struct opd_recorded_event *event = OP_PUSH(&file->events);

		read_attr(op_read_slice(&attrs, size - SECTION), event);
		struct op_cursor ids = read_section(&attrs, whole);

		if ((event->layout.fields & needed) != needed)
			return op_fail("its samples lack an address or a thread");
		if ((id_bytes += ids.left) > whole.left)
			return op_fail("its list of events is damaged");
		while (ids.left)
			odb_counts_entry(&file->event_ids, op_read_uint(&ids, 8), 0)->count = file->events.count;
	}
	return NULL;
}

static void read_build_ids(struct opd_perf_file *file, struct op_cursor in)
{
	while (in.left) {
		op_read_uint(&in, 4);
		unsigned misc = op_read_uint(&in, 2), mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
		struct op_cursor entry = op_read_slice(&in, op_read_uint(&in, 2) - 8);

		op_read_uint(&entry, 4); /* a virtual machine's process */
		const uint8_t *bytes = op_read_bytes(&entry, BUILD_ID_ROOM + 4);
		struct opd_recorded_file listed = { op_read_string(&entry), { OP_IDENTITY_BUILD_ID, BUILD_ID_ROOM } };

		if (entry.bad || !bytes || (mode != PERF_RECORD_MISC_USER && mode != PERF_RECORD_MISC_KERNEL))
			continue;
		if (misc & MISC_BUILD_ID_SIZE)
			listed.build_id.size = OP_MIN(bytes[BUILD_ID_ROOM], BUILD_ID_ROOM);
		memcpy(listed.build_id.bytes, bytes, listed.build_id.size);
		*OP_PUSH(&file->files) = listed;
	}
}

static void read_event_names(struct opd_perf_file *file, struct op_cursor in)
{
	uint64_t count = op_read_uint(&in, 4), size = op_read_uint(&in, 4);

	for (size_t i = 0; i < count && count == file->events.count; i++) {
		op_read_bytes(&in, size);
		uint64_t ids = op_read_uint(&in, 4);
		const char *name = read_text(&in);

		file->events.items[i].name = *name ? name : NULL;
		op_read_bytes(&in, 8 * ids);
	}
}

static void read_feature(struct opd_perf_file *file, unsigned feature, struct op_cursor in)
{
	static const char *const facts[] = {
		[HOST] = "host", [RELEASE] = "kernel", [ARCHITECTURE] = "architecture", [CPU_NAME] = "cpu"
	};
	OP_FREE char *recorder = NULL;

	if (feature < OP_COUNT(facts) && facts[feature]) {
		op_facts_set(&file->facts, facts[feature], read_text(&in));
	} else if (feature == PERF_VERSION) {
		op_facts_set(&file->facts, "recorder", recorder = op_format("perf %s", read_text(&in)));
	} else if (feature == MEMORY) {
		op_facts_set(&file->facts, "memory", op_format_size(op_read_uint(&in, 8) << 10).text);
	} else if (feature == BUILD_IDS) {
		read_build_ids(file, in);
	} else if (feature == EVENT_NAMES) {
		read_event_names(file, in);
	} else if (feature == CLOCK_DATA) {
		op_read_bytes(&in, 8); /* a version, and the clock */
		file->utc_offset = op_read_uint(&in, 8);
		file->utc_offset -= op_read_uint(&in, 8);
		file->knows_utc = !in.bad;
	}
}

/* The bitmap is of the recording machine's words. The host's name is always there, which tells their size. */
static void read_bitmap(struct op_cursor in, bool *has)
{
	struct op_cursor wide = in;
	size_t word = in.big_endian && !(op_read_uint(&wide, 8) >> HOST & 1) ? 4 : 8;

	for (unsigned feature = 0; feature < FEATURES;) {
		uint64_t bits = op_read_uint(&in, word);

		for (size_t bit = 0; bit < 8 * word; bit++)
			has[feature++] = bits >> bit & 1;
	}
}

static struct op_error *check_kind(const bool *has)
{
	if (has[STAT])
		return op_fail("it holds counts (perf stat record), not samples");
	if (has[COMPRESSED])
		return op_error_hint(op_fail("it is compressed (perf record -z)"), "Record without that option.");
	if (has[DIRECTORY])
		return op_error_hint(op_fail("it is part of a directory (perf record --threads)"),
		                     "Record without that option.");
	if (has[AUX_TRACE])
		return op_error_hint(op_fail("it is a hardware trace (Intel PT, CoreSight or SPE), not samples"),
		                     "Make samples of it with perf inject --itrace --strip.");
	return NULL;
}

static struct op_error *check_magic(struct op_cursor *in)
{
	const uint8_t *magic = op_read_bytes(in, 8);

	if (!magic)
		return op_fail("it is empty, or too short to be a perf recording");
	if (memcmp(magic, "PERFFILE", 8) == 0 || memcmp(magic, "ELIFFREP", 8) == 0)
		return op_fail("it is in the format of perf before Linux 3.4");
	if (memcmp(magic, "DAE\n", 4) == 0)
		return op_fail("it is one of OProfile's sample files, not a perf recording");
	in->big_endian = memcmp(magic, "2ELIFREP", 8) == 0;
	if (!in->big_endian && memcmp(magic, "PERFILE2", 8) != 0)
		return op_error_hint(op_fail("it is not a perf recording"),
		                     "If it is packed, or the text of perf script, give the perf.data itself.");
	if (op_read_uint(in, 8) == PIPE_HEADER)
		return op_error_hint(op_fail("it was recorded to a pipe (perf record -o -)"), "Record to a file.");
	return NULL;
}

struct op_error *opd_perf_file_init(struct opd_perf_file *file, const void *bytes, size_t size)
{
	struct op_cursor in = op_cursor_over(bytes, size, false);
	bool has[FEATURES];

	OP_TRY(check_magic(&in));
	struct op_cursor whole = op_cursor_over(bytes, size, in.big_endian), table = whole;
	uint64_t attr_size = op_read_uint(&in, 8);
	struct op_cursor attrs = read_section(&in, whole);

	file->records = read_section(&in, whole);
	read_section(&in, whole); /* no longer used */
	read_bitmap(in, has);
	OP_TRY(check_kind(has));
	if (size < FULL_HEADER || file->records.bad)
		return op_error_hint(op_fail("it is cut short, at %zu bytes", size), "Copy it again.");
	if (!file->records.left)
		return op_error_hint(op_fail("perf record did not finish it"),
		                     "End perf with Ctrl-C or SIGTERM, not SIGKILL.");
	OP_TRY(read_events(file, attrs, attr_size, whole));
	op_read_bytes(&table, file->records.at - whole.at + file->records.left);
	for (unsigned feature = 0; feature < FEATURES; feature++) {
		struct op_cursor section = has[feature] ? read_section(&table, whole) : (struct op_cursor){ 0 };

		if (section.bad)
			return op_error_hint(op_fail("it is cut short, at %zu bytes", size), "Copy it again.");
		if (section.left)
			read_feature(file, feature, section);
	}
	return NULL;
}

const struct opd_recorded_event *opd_perf_file_event(const struct opd_perf_file *file, struct op_cursor record)
{
	const struct opd_recorded_event *first = file->events.items;
	uint64_t fields = first->layout.fields;
	bool is_sample = op_read_uint(&record, 4) == PERF_RECORD_SAMPLE,
	     has_identifier = fields & PERF_SAMPLE_IDENTIFIER;

	if (file->events.count == 1 || !(has_identifier || fields & PERF_SAMPLE_ID) ||
	    (!is_sample && first->layout.lacks_sample_id))
		return first;
	/* The ID's place is the same for all events: so many words from the start of a sample, or the end of the rest.
	 */
	uint64_t others = is_sample ? PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR
	                            : PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
	uint64_t distance = has_identifier ? 0 : 8 * __builtin_popcountll(fields & others);

	op_read_bytes(&record, is_sample ? 4 + distance : record.left - 8 - distance);
	const struct odb_entry *found = odb_counts_find(&file->event_ids, op_read_uint(&record, 8), 0);

	return found ? first + (found->count - 1) : is_sample ? NULL : first;
}

const struct op_identity *opd_perf_file_build_id(const struct opd_perf_file *file, const char *path)
{
	OP_EACH(listed, &file->files)
		if (strcmp(listed->path, path) == 0)
			return &listed->build_id;
	return NULL;
}

void opd_perf_file_deinit(struct opd_perf_file *file)
{
	free(file->events.items);
	free(file->files.items);
	odb_counts_deinit(&file->event_ids);
	op_facts_deinit(&file->facts);
}
