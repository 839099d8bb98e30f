#include "daemon/recorder.h"

#include "daemon/shortcut.h"
#include "daemon/wait/hits.h"
#include "daemon/wait/off_cpu.h"

enum { THOROUGH_SWEEP_EVERY = 30 };
/* A node costs up to 64 bytes, in the batch and again in the open window; they get a quarter of --max-memory. */
enum { MEMORY_A_NODE = 512, MAX_NODES = 1 << 21, NODES_A_TIMING = 16 };

struct opd_recorder {
	const struct odb_window *manifest;
	struct opd_keeper *keeper;
	struct opd_counter counter;
	struct opd_shortcut shortcut;
	struct opd_hits *hits;       /* NULL without probes */
	struct opd_off_cpu *off_cpu; /* likewise */
	size_t open_nodes;           /* of stacks, in the batches since the last seal */
	uint64_t started, swept;     /* CLOCK_MONOTONIC */
};

static void start_clocks(struct opd_recorder *recorder)
{
	recorder->counter.batch.window.utc.start = opd_host_clock(recorder->counter.files.host, CLOCK_REALTIME);
	recorder->counter.batch.window.boot_time.start = opd_host_clock(recorder->counter.files.host, CLOCK_BOOTTIME);
	recorder->started = opd_host_clock(recorder->counter.files.host, CLOCK_MONOTONIC);
}

static void begin_batch(struct opd_recorder *recorder)
{
	odb_window_merge_head(&recorder->counter.batch.window, recorder->manifest);
	start_clocks(recorder);
	recorder->counter.batch_number++;
	recorder->shortcut.count = 0;
}

struct opd_recorder *opd_recorder_create(const struct opd_config *config, struct opd_host *host,
                                         struct opd_keeper *keeper, const struct opd_probes *probes,
                                         struct odb_window *manifest)
{
	struct opd_recorder *recorder = xmalloc(sizeof(*recorder));

	*recorder = (struct opd_recorder){ manifest, keeper };
	opd_counter_init(&recorder->counter, config, host, keeper, manifest);
	recorder->hits = probes ? opd_hits_create(&recorder->counter, probes) : NULL;
	recorder->off_cpu = config->off_cpu ? opd_off_cpu_create(&recorder->counter) : NULL;
	begin_batch(recorder);
	return recorder;
}

void opd_recorder_destroy(struct opd_recorder *recorder)
{
	if (!recorder)
		return;
	opd_hits_destroy(recorder->hits);
	opd_off_cpu_destroy(recorder->off_cpu);
	opd_counter_deinit(&recorder->counter);
	free(recorder);
}

static void take(void *self, const struct opd_record *record)
{
	struct opd_recorder *recorder = self;

	if (record->type == OPD_SAMPLE) {
		opd_shortcut_count(&recorder->shortcut, &recorder->counter, record);
		return;
	}
	recorder->shortcut.count = 0;
	if (recorder->hits)
		opd_hits_take(recorder->hits, record);
	if (recorder->off_cpu)
		opd_off_cpu_take(recorder->off_cpu, record);
	switch (record->type) {
	case OPD_TALLY:
		opd_count_tally(&recorder->counter, record->event, record->tally.kind, record->tally.cause,
		                record->tally.count);
		break;
	case OPD_KERNEL_CODE:
		opd_kernel_apply(&recorder->counter.kernel, record);
		break;
	case OPD_NEW_CGROUP:
		opd_cgroups_announce(&recorder->counter.cgroups, record->map.inode, record->map.path);
		break;
	case OPD_GAP:
		if (!record->is_expected)
			op_note(&recorder->counter.batch.window.notes,
			        "records of forks and mappings were dropped, so some samples are under " OPD_UNKNOWN
			        "; raise --buffer-size");
		opd_kernel_apply(&recorder->counter.kernel, record);
		opd_tasks_apply(&recorder->counter.tasks, record);
		break;
	default:
		opd_tasks_apply(&recorder->counter.tasks, record);
	}
}

struct opd_sink opd_recorder_sink(struct opd_recorder *recorder)
{
	return (struct opd_sink){ take, recorder };
}

void opd_recorder_tick(struct opd_recorder *recorder)
{
	uint64_t now = opd_host_clock(recorder->counter.files.host, CLOCK_MONOTONIC);

	opd_tasks_settle_jits(
		&recorder->counter.tasks, false,
		&(struct opd_jit_sink){ &recorder->counter.batch.window, opd_count_store, &recorder->counter });
	opd_files_tick(&recorder->counter.files);
	recorder->shortcut.count = 0;
	recorder->counter.kernel.modules_checked = false;
	if (now - recorder->swept < OP_SECOND)
		return;
	recorder->swept = now;
	opd_tasks_sweep(&recorder->counter.tasks, recorder->counter.tasks.sweeps % THOROUGH_SWEEP_EVERY == 0 &&
	                                                  !recorder->counter.files.host->is_recording);
	if (recorder->hits)
		opd_hits_sweep(recorder->hits);
	if (recorder->off_cpu)
		opd_off_cpu_sweep(recorder->off_cpu);
	opd_files_sweep(&recorder->counter.files);
	opd_unwinder_sweep(&recorder->counter.unwinder);
}

static size_t nodes_in(const struct odb_window *window)
{
	return window->stacks.nodes.count + NODES_A_TIMING * window->timings.count;
}

bool opd_recorder_is_full(const struct opd_recorder *recorder)
{
	return recorder->open_nodes + nodes_in(&recorder->counter.batch.window) >
	       OP_MIN(MAX_NODES, recorder->counter.config->max_memory / MEMORY_A_NODE);
}

/* Hands over only the accounts. Ending the batch would cost JIT samples the names that are yet to come. */
static void submit_accounts(struct opd_recorder *recorder, struct opd_request *request)
{
	struct opd_batch accounts = { 0 };

	odb_window_merge_head(&accounts.window, &recorder->counter.batch.window);
	OP_EACH(event, &recorder->counter.batch.window.events) {
		event->stored = 0;
		OP_EACH(counter, &event->tallies)
			counter->count = 0;
	}
	start_clocks(recorder);
	opd_keeper_submit(recorder->keeper, &accounts, request);
}

void opd_recorder_submit(struct opd_recorder *recorder, struct opd_request *request, uint64_t known_until)
{
	struct odb_window *window = &recorder->counter.batch.window;

	window->utc.end = opd_host_clock(recorder->counter.files.host, CLOCK_REALTIME);
	window->boot_time.end = opd_host_clock(recorder->counter.files.host, CLOCK_BOOTTIME);
	window->duration = opd_host_clock(recorder->counter.files.host, CLOCK_MONOTONIC) - recorder->started;
	if (request->verb == OPD_TELL_STATUS) {
		submit_accounts(recorder, request);
		return;
	}
	if (recorder->hits)
		opd_hits_flush(recorder->hits, request->verb == OPD_STOP, known_until);
	if (recorder->off_cpu)
		opd_off_cpu_flush(recorder->off_cpu, known_until);
	opd_tasks_settle_jits(
		&recorder->counter.tasks, true,
		&(struct opd_jit_sink){ &recorder->counter.batch.window, opd_count_store, &recorder->counter });
	opd_pending_finish(&recorder->counter.pending, window);
	if (request->verb == OPD_RESET) {
		opd_tasks_images(&recorder->counter.tasks, &request->in_use);
		opd_files_images(&recorder->counter.files, &request->in_use);
		opd_space_images(&recorder->counter.kernel.space, &request->in_use);
	}
	recorder->open_nodes = request->verb == OPD_SNAPSHOT ? recorder->open_nodes + nodes_in(window) : 0;
	opd_keeper_submit(recorder->keeper, &recorder->counter.batch, request);
	opd_cgroups_sweep(&recorder->counter.cgroups); /* between batches, when no thread remembers a path */
	begin_batch(recorder);
}
