/*
 * Runs the daemon's pipeline on a made-up machine whose clocks run as the script on stdin says, and prints its own
 * memory. Usage: replay-history [SETTING...] PROGRAM. A line of the script is one of:
 *
 *   run MINUTES SAMPLES   so many windows, each with so many samples, with stacks, in PROGRAM
 *   clock SECONDS         sets UTC
 *   sleep SECONDS         suspends
 *   boot                  starts the machine and the daemon again, in 1970
 *   memory                prints the resident KiB
 */
#include "daemon/import/past_host.h"
#include "daemon/import/replay.h"
#include "libop/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <unistd.h>

#define MINUTE (60 * OP_SECOND)

enum { PROCESSES = 8, DEPTH = 6, CALLERS = 4 };

struct machine {
	struct opd_options options;
	struct opd_config config;
	struct odb_store *store;
	struct opd_perf_file nothing;
	struct opd_past_host past;
	struct odb_window manifest;
	struct opd_replay replay;
	const char *program;
	struct op_segment code;
	unsigned seed, boots;
};

static struct op_error *boot(struct machine *self)
{
	OP_FREE char *id = op_format("boot %u", self->boots++);

	opd_replay_deinit(&self->replay);
	self->past.now = self->past.utc_offset = 0;
	op_facts_set(&self->manifest.facts, "boot-id", id);
	OP_TRY(opd_replay_init(&self->replay, &self->config, self->store, &self->past.host, &self->manifest));
	for (uint32_t pid = 1; pid <= PROCESSES; pid++) {
		OP_FREE char *comm = op_format("worker %" PRIu32, pid);
		struct opd_map map = { self->code.vma, self->code.size, self->code.offset, .path = self->program };

		OP_TRY(opd_replay_feed(&self->replay, &(struct opd_record){ OPD_EXEC, pid, pid, .comm = comm }));
		OP_TRY(opd_replay_feed(&self->replay, &(struct opd_record){ OPD_MAP, pid, pid, .map = map }));
	}
	return NULL;
}

/* Few addresses are hot and many are rare, as in a real profile. Each has a few callers. */
static struct op_error *feed_sample(struct machine *self)
{
	uint64_t place = rand_r(&self->seed) % (1 << rand_r(&self->seed) % 17), chain[DEPTH];
	uint32_t pid = 1 + rand_r(&self->seed) % (1 + rand_r(&self->seed) % PROCESSES);
	struct opd_record record = { OPD_SAMPLE, pid, pid, .time = self->past.now, .sample.weight = OP_SECOND / 97 };

	for (size_t i = 0; i < DEPTH; i++, place = place / 16 + (i == 1 ? rand_r(&self->seed) % CALLERS : 0))
		chain[i] = self->code.vma + 1 + place * 2654435761u % (self->code.size - 1);
	record.sample.address = chain[0];
	record.sample.stack.user_chain = op_cursor_over(chain, sizeof(chain), OP_HOST_IS_BIG_ENDIAN);
	return opd_replay_feed(&self->replay, &record);
}

static struct op_error *obey(struct machine *self, char *line)
{
	const char *verb = strtok_r(line, " \n", &line);
	uint64_t first = strtoull(line, &line, 10), second = strtoull(line, NULL, 10);

	if (!verb || !strstr("run clock sleep boot memory", verb))
		return op_fail("the script has an unknown line");
	if (strcmp(verb, "boot") == 0)
		return boot(self);
	if (strcmp(verb, "clock") == 0)
		self->past.utc_offset = first * OP_SECOND - self->past.now;
	if (strcmp(verb, "sleep") == 0)
		self->past.now += first * OP_SECOND;
	if (strcmp(verb, "memory") == 0) {
		OP_FREE char *pages = op_read_value("/proc/self/statm");

		printf("%ld\n", strtol(strchr(pages, ' '), NULL, 10) * (sysconf(_SC_PAGESIZE) >> 10));
	}
	for (uint64_t minute = 0; strcmp(verb, "run") == 0 && minute < first; minute++) {
		for (uint64_t i = 0; i < second; i++)
			OP_TRY(feed_sample(self));
		self->past.now += MINUTE;
		OP_TRY(opd_replay_seal(&self->replay));
	}
	return NULL;
}

static struct op_error *run(struct op_tool *tool, void *context)
{
	struct machine *self = context;
	OPD_SETTINGS_AUTO struct opd_settings settings = { 0 };
	OP_FREE_ITEMS struct op_segments segments = { 0 };
	OP_ELF struct op_elf *file = NULL;
	OP_CLOSE int fd = -1;

	self->program = tool->arguments.count ? tool->arguments.items[0] : "";
	OP_TRY(op_open_regular(AT_FDCWD, self->program, 0, &fd));
	OP_TRY(op_elf_create(fd, false, &file));
	op_elf_segments(file, &segments);
	self->code = segments.items[0];
	OP_TRY(opd_options_settings(&self->options, &settings));
	OP_TRY(opd_config_init(&self->config, &settings));
	OP_TRY(odb_store_open(opd_options_session_dir(&self->options), true, &self->store));
	opd_config_bound(&self->config, self->store);
	op_facts_set(&self->manifest.facts, "host", "replay");
	odb_window_add_event(&self->manifest, &(struct odb_event){ .name = (char *)"cpu-clock",
	                                                           .period = OP_SECOND / 97,
	                                                           .frequency = 97,
	                                                           .user = true });
	OP_TRY(boot(self));
	for (char line[128]; fgets(line, sizeof(line), stdin);)
		OP_TRY(obey(self, line));
	return self->past.missing.count ? op_fail("the pipeline could not open %s", self->program) : NULL;
}

int main(int argc, const char **argv)
{
	struct machine self = { 0 };
	struct op_tool tool = { .name = "replay-history",
		                .synopsis = "[SETTING...] PROGRAM",
		                .options = self.options.table };

	opd_options_init(&self.options);
	opd_options_prepare(argc, argv);
	opd_past_host_init(&self.past, &self.nothing, "/");
	int status = op_tool_main(&tool, argc, argv, run, &self);

	opd_replay_deinit(&self.replay);
	opd_past_host_deinit(&self.past);
	odb_window_deinit(&self.manifest);
	odb_store_destroy(self.store);
	opd_config_deinit(&self.config);
	return status;
}
