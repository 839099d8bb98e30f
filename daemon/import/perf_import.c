#include "daemon/import/perf_import.h"

#include "daemon/import/past_host.h"
#include "daemon/import/replay.h"
#include "daemon/source/perf_event.h"
#include "libop/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>

enum { HEADER_SIZE = 8, FIRST_USER_RECORD = 64, MAX_LISTED_PATHS = 3 };

struct place {
	uint64_t time;
	const uint8_t *record;
};

struct importer {
	const struct opd_import *import;
	void *bytes;
	struct stat status;
	struct opd_perf_file file;
	struct opd_past_host past;
	struct odb_window manifest;
	OP_VEC(struct place) order;
	uint64_t samples;
	struct odb_span sampled;
};

static void importer_deinit(struct importer *self)
{
	if (self->bytes)
		munmap(self->bytes, self->status.st_size);
	opd_perf_file_deinit(&self->file);
	opd_past_host_deinit(&self->past);
	odb_window_deinit(&self->manifest);
	free(self->order.items);
}

static struct op_error *map_file(struct importer *self)
{
	OP_CLOSE int fd = -1;

	if (stat(self->import->path, &self->status) == 0 && S_ISDIR(self->status.st_mode))
		return op_error_hint(op_fail("it is a directory, as perf record --threads or --kcore makes"),
		                     "With --kcore, the recording is the file 'data' in it.");
	OP_TRY(op_open_regular(AT_FDCWD, self->import->path, 0, &fd));
	void *bytes = fstat(fd, &self->status) ? MAP_FAILED
	              : self->status.st_size   ? mmap(NULL, self->status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
	                                       : NULL;

	if (bytes == MAP_FAILED)
		return op_fail_errno(errno, "%s", "");
	self->bytes = bytes;
	return opd_perf_file_init(&self->file, bytes, self->status.st_size);
}

/* perf's name may end in modifiers, such as ":uP". A colon or a comma would keep a report from selecting it. */
static char *name_event(const struct opd_recorded_event *recorded)
{
	char *name = recorded->name ? xstrdup(recorded->name)
	                            : op_format("type%" PRIu32 "-r%" PRIx64, recorded->type, recorded->config);
	char *end = recorded->type == PERF_TYPE_TRACEPOINT ? NULL : strrchr(name, ':');

	if (end && end > name && !end[1 + strspn(end + 1, "ukhIGHpPSDWeb")])
		*end = 0;
	return name;
}

static struct op_error *add_event(struct importer *self, struct op_event_catalog *portable,
                                  struct opd_recorded_event *recorded)
{
	OP_FREE char *name = name_event(recorded);
	struct op_event_spec spec = { name, "As perf recorded it", "No unit mask",
		                      .encoding = { recorded->type, { recorded->config } } };
	struct odb_event event;

	recorded->layout.event = OPD_NO_EVENT;
	if (recorded->type == PERF_TYPE_SOFTWARE && recorded->config == PERF_COUNT_SW_DUMMY)
		return NULL;
	if (recorded->layout.fields & PERF_SAMPLE_READ && !recorded->layout.period && !recorded->frequency) {
		op_note(&self->manifest.notes,
		        "%s is left out: perf only read its counter at another event's samples (:S)", name);
		return NULL;
	}
	OP_EACH(known, &portable->table.events) {
		struct op_event_spec other;

		OP_TRY(op_event_spec_parse(portable, known->name, &other));
		if (other.encoding.type == recorded->type && other.encoding.config[0] == recorded->config)
			spec = other;
	}
	spec.count = recorded->layout.period;
	spec.kernel = recorded->kernel;
	spec.user = recorded->user;
	opd_describe_event(&spec, OP_MAX(recorded->frequency, 1), &event);
	recorded->layout.period = OP_MAX(event.period, 1);
	recorded->layout.event = odb_window_add_event(&self->manifest, &event);
	return NULL;
}

static struct op_error *describe(struct importer *self)
{
	OP_EVENT_CATALOG struct op_event_catalog portable = { 0 };
	struct opd_config *config = self->import->config;
	enum opd_callgraph recorded = OPD_NO_STACKS;

	OP_TRY(op_event_table_load(OP_PORTABLE_TABLE, &portable.table));
	OP_EACH(fact, &self->file.facts)
		op_facts_set(&self->manifest.facts, fact->name, fact->value);
	OP_EACH(event, &self->file.events) {
		uint64_t fields = event->layout.fields;

		OP_TRY(add_event(self, &portable, event));
		if (event->layout.event == OPD_NO_EVENT)
			continue;
		recorded = OP_MAX(recorded, fields & PERF_SAMPLE_STACK_USER  ? OPD_DWARF_STACKS
		                            : fields & PERF_SAMPLE_CALLCHAIN ? OPD_POINTER_STACKS
		                                                             : OPD_NO_STACKS);
		if (config->separate_cpus && !(fields & PERF_SAMPLE_CPU))
			return op_error_hint(op_fail("its samples do not say which CPU they are from"),
			                     "Record with --sample-cpu, or import without --separate=cpu.");
	}
	config->callgraph = config->callgraph ? recorded : OPD_NO_STACKS;
	if (config->callgraph)
		op_facts_set(&self->manifest.facts, "callgraph",
		             recorded == OPD_DWARF_STACKS ? "unwind tables" : "frame pointers");
	return NULL;
}

/* Takes the next record off `in`, and tells whether it is of use. A damaged one sets in->bad. */
static bool decode(struct importer *self, struct op_cursor *in, struct opd_record *record)
{
	struct op_cursor header = *in;
	uint64_t type = op_read_uint(&header, 4), size = (op_read_uint(&header, 2), op_read_uint(&header, 2));
	struct op_cursor bytes = op_read_slice(in, size < HEADER_SIZE ? UINT64_MAX : size);
	const struct opd_recorded_event *event =
		in->bad || type >= FIRST_USER_RECORD ? NULL : opd_perf_file_event(&self->file, bytes);
	bool is_useful = event && opd_perf_decode(&event->layout, bytes.at, bytes.left, record);

	in->bad |= type == PERF_RECORD_SAMPLE && !is_useful;
	if (is_useful && record->type == OPD_MAP)
		opd_past_host_meet(&self->past, &record->map);
	/* The events share their buffers, so a loss cannot be told apart. perf repeats its sum at the end, without a
	 * time. */
	if (is_useful && record->type == OPD_TALLY && record->event == OPD_NO_EVENT)
		record->event = 0;
	return is_useful && !(record->type == OPD_SAMPLE && record->event == OPD_NO_EVENT) &&
	       !(type == PERF_RECORD_LOST_SAMPLES && !record->time);
}

static int compare_places(const void *first, const void *second)
{
	const struct place *a = first, *b = second;

	return a->time != b->time ? OP_COMPARE(a->time, b->time) : OP_COMPARE(a->record, b->record);
}

static struct op_error *survey(struct importer *self)
{
	struct opd_record record;

	self->sampled.start = UINT64_MAX;
	self->past.host.lacks_kernel_samples = true;
	for (struct op_cursor in = self->file.records; in.left;) {
		const uint8_t *start = in.at;
		bool is_useful = decode(self, &in, &record);

		if (in.bad)
			return op_fail("its record at byte %td is damaged", start - (const uint8_t *)self->bytes);
		if (is_useful)
			*OP_PUSH(&self->order) = (struct place){ record.time, start };
		if (is_useful && record.type == OPD_SAMPLE) {
			self->samples++;
			self->past.host.lacks_kernel_samples &=
				record.sample.mode == OPD_USER && !record.sample.stack.kernel_chain.left;
			self->sampled = (struct odb_span){ OP_MIN(self->sampled.start, record.time),
				                           OP_MAX(self->sampled.end, record.time) };
		}
	}
	/* Where only samples have times, the file's order is the best there is. */
	if (!self->file.events.items->layout.lacks_sample_id)
		OP_SORT(&self->order, compare_places);
	return self->samples ? NULL : op_fail("it has no samples");
}

static struct op_error *read_recording(struct importer *self)
{
	OP_TRY(map_file(self));
	opd_past_host_init(&self->past, &self->file, self->import->root);
	OP_TRY(describe(self));
	OP_TRY(survey(self));
	self->past.recorded_at = op_nanoseconds(self->status.st_mtim);
	self->past.now = self->sampled.start;
	self->past.utc_offset =
		self->file.knows_utc
			? self->file.utc_offset
			: OP_MAX(self->past.recorded_at, self->sampled.end - self->sampled.start) - self->sampled.end;
	return NULL;
}

static struct op_error *claim_store(const struct opd_import *import, struct odb_store **store)
{
	struct odb_usage usage;
	bool locked = false;

	OP_TRY(odb_store_open(import->session_dir, true, store));
	OP_TRY(odb_store_try_lock(*store, &locked));
	if (!locked)
		return op_error_hint(op_fail("%s is being recorded into", import->session_dir),
		                     "Choose another --session-dir.");
	odb_store_usage(*store, &usage);
	if (usage.windows && !import->appends)
		return op_error_hint(
			op_fail("%s has a current session already", import->session_dir),
			"Give --append, choose another --session-dir, or use opctl --save=NAME or --reset there.");
	return NULL;
}

static struct op_error *replay_all(struct importer *self, struct odb_store *store)
{
	const uint8_t *end = self->file.records.at + self->file.records.left;
	OPD_REPLAY struct opd_replay replay = { 0 };
	struct opd_record record;

	OP_TRY(opd_replay_init(&replay, self->import->config, store, &self->past.host, &self->manifest));
	OP_EACH(place, &self->order) {
		struct op_cursor in = op_cursor_over(place->record, end - place->record, self->file.records.big_endian);

		self->past.now = OP_MAX(self->past.now, OP_MIN(place->time, self->sampled.end));
		if (!decode(self, &in, &record))
			continue;
		OP_TRY(opd_replay_feed(&replay, &record));
		if (record.type == OPD_TALLY && record.tally.kind == ODB_LOST)
			op_note(self->import->notes,
			        "warning: perf lost records; if one was a library's mapping, its samples are "
			        "under [unknown], or under what was there before");
	}
	return opd_replay_seal(&replay);
}

static void note_paths(struct op_strings *notes, struct op_strings *paths, const char *what)
{
	struct op_strings first = { paths->items, OP_MIN(paths->count, MAX_LISTED_PATHS) };
	OP_FREE char *list = op_strings_join(&first, ", ");

	if (paths->count > first.count)
		op_note(notes, "warning: %s: %s and %zu more", what, list, paths->count - first.count);
	else if (paths->count)
		op_note(notes, "warning: %s: %s", what, list);
}

struct op_error *opd_import_perf(const struct opd_import *import)
{
	OP_AUTO(importer_deinit) struct importer self = { import };
	ODB_STORE_AUTO struct odb_store *store = NULL;

	OP_TRY(op_error_prefix(read_recording(&self), "cannot import %s", import->path));
	OP_TRY(opd_past_host_find_kallsyms(&self.past, import->kallsyms));
	OP_TRY(claim_store(import, &store));
	OP_TRY(replay_all(&self, store));
	OP_EACH(note, &self.manifest.notes)
		op_note(import->notes, "warning: %s", *note);
	note_paths(import->notes, &self.past.unverified,
	           "taken from --root unchecked, for lack of a recorded build ID");
	note_paths(import->notes, &self.past.missing,
	           "no names for what was not found in its recorded build (import again, and give --root a directory "
	           "that has it; opreport --why says more)");
	op_note(import->notes, "%" PRIu64 " samples imported; opreport --session-dir=%s shows them", self.samples,
	        import->session_dir);
	return NULL;
}
