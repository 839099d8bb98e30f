/*
 * Runs the daemon's pipeline on as many samples as a large machine makes. They are a perf recording's, over and over,
 * and each CPU has its own copy of each process. Prints the CPU seconds that this took.
 * Usage: replay-cpus [SETTING...] PERF.DATA CPUS HZ SECONDS
 */
#include "daemon/import/past_host.h"
#include "daemon/import/replay.h"
#include "libop/file.h"

#include <fcntl.h>
#include <linux/perf_event.h>

enum { FIRST_COPY = 1 << 23, DRAINS_A_SECOND = 10, FIRST_USER_RECORD = 64 };

struct machine {
	struct opd_options options;
	struct opd_config config;
	struct odb_store *store;
	struct op_buffer bytes;
	struct opd_perf_file file;
	struct opd_past_host past;
	struct odb_window manifest;
	struct opd_replay replay;
	OP_VEC(struct op_cursor) samples;
	struct odb_counts copies; /* from a PID and a CPU to the copy's PID, as the count */
};

static bool decode(struct machine *self, struct op_cursor bytes, struct opd_record *record)
{
	const struct opd_recorded_event *event = opd_perf_file_event(&self->file, bytes);
	bool is_useful = event && opd_perf_decode(&event->layout, bytes.at, bytes.left, record);

	record->event = 0;
	return is_useful;
}

/* The first pass shows the host each mapping. The second feeds them, and lists the samples. */
static struct op_error *read_records(struct machine *self, bool is_first)
{
	struct opd_record record;

	for (struct op_cursor in = self->file.records; in.left && !in.bad;) {
		struct op_cursor header = in;
		uint64_t type = op_read_uint(&header, 4), size = (op_read_uint(&header, 2), op_read_uint(&header, 2));
		struct op_cursor bytes = op_read_slice(&in, size ? size : UINT64_MAX);

		if (in.bad || type >= FIRST_USER_RECORD || !decode(self, bytes, &record))
			continue;
		if (record.type == OPD_MAP)
			opd_past_host_meet(&self->past, &record.map);
		if (!is_first && record.type == OPD_SAMPLE)
			*OP_PUSH(&self->samples) = bytes;
		else if (!is_first && record.type != OPD_EXIT)
			OP_TRY(opd_replay_feed(&self->replay, &record));
	}
	return NULL;
}

static struct op_error *feed_sample(struct machine *self, struct op_cursor bytes, uint32_t cpu)
{
	struct opd_record record = { 0 };

	decode(self, bytes, &record);
	struct odb_entry *copy = odb_counts_entry(&self->copies, record.pid, cpu);

	if (!copy->count) {
		copy->count = FIRST_COPY + self->copies.used;
		OP_TRY(opd_replay_feed(&self->replay, &(struct opd_record){ OPD_FORK, copy->count, copy->count,
		                                                            .parent = { record.pid, record.tid } }));
	}
	record.pid = record.tid = copy->count;
	record.sample.cpu = cpu;
	return opd_replay_feed(&self->replay, &record);
}

static struct op_error *prepare(struct machine *self, const char *path)
{
	OPD_SETTINGS_AUTO struct opd_settings settings = { 0 };

	op_strings_add(&settings.values[OPD_SET_CALLGRAPH], "dwarf");
	OP_TRY(opd_options_settings(&self->options, &settings));
	OP_TRY(opd_config_init(&self->config, &settings));
	OP_TRY(op_read_file(AT_FDCWD, path, SIZE_MAX, &self->bytes));
	OP_TRY(opd_perf_file_init(&self->file, self->bytes.items, self->bytes.count));
	opd_past_host_init(&self->past, &self->file, "/");
	OP_EACH(fact, &self->file.facts)
		op_facts_set(&self->manifest.facts, fact->name, fact->value);
	odb_window_add_event(&self->manifest,
	                     &(struct odb_event){ .name = (char *)"cpu-clock", .kernel = true, .user = true });
	OP_TRY(read_records(self, true));
	OP_TRY(opd_past_host_find_kallsyms(&self->past, NULL));
	OP_TRY(odb_store_open(opd_options_session_dir(&self->options), true, &self->store));
	OP_TRY(opd_replay_init(&self->replay, &self->config, self->store, &self->past.host, &self->manifest));
	OP_TRY(read_records(self, false));
	return NULL;
}

static struct op_error *run(struct op_tool *tool, void *context)
{
	struct machine *self = context;
	uint64_t cpus = 0, rate = 0, seconds = 0, fed = 0;

	if (tool->arguments.count != 4 || !op_parse_number(tool->arguments.items[1], 10, &cpus) ||
	    !op_parse_number(tool->arguments.items[2], 10, &rate) ||
	    !op_parse_number(tool->arguments.items[3], 10, &seconds))
		return op_fail_usage("give PERF.DATA CPUS HZ SECONDS");
	OP_TRY(prepare(self, tool->arguments.items[0]));
	size_t count = self->samples.count;
	uint64_t start = op_now(CLOCK_PROCESS_CPUTIME_ID);

	if (!count)
		return op_fail("it has no samples");
	for (uint64_t turn = 0; turn < seconds * DRAINS_A_SECOND * cpus; turn++)
		while (fed < (turn + 1) * rate / DRAINS_A_SECOND)
			OP_TRY(feed_sample(self, self->samples.items[fed++ % count], turn % cpus));
	OP_TRY(opd_replay_seal(&self->replay));
	printf("%f\n", (double)(op_now(CLOCK_PROCESS_CPUTIME_ID) - start) / 1e9);
	return NULL;
}

int main(int argc, const char **argv)
{
	static struct machine self;
	struct op_tool tool = { .name = "replay-cpus",
		                .synopsis = "[SETTING...] PERF.DATA CPUS HZ SECONDS",
		                .options = self.options.table };

	opd_options_init(&self.options);
	opd_options_prepare(argc, argv);
	int status = op_tool_main(&tool, argc, argv, run, &self);

	opd_replay_deinit(&self.replay);
	return status;
}
