#include "daemon/recorder.h"

#include "daemon/track/kernel.h"
#include "daemon/track/tasks.h"
#include "daemon/unwind/chain.h"
#include "libop/cgroup.h"
#include "libop/file.h"
#include "libop/naming.h"

#define UNKNOWN "[unknown]"

enum { THOROUGH_SWEEP_EVERY = 30, USUAL_LONGEST_CHAIN = 127 };
/* A node costs up to 64 bytes, in the batch and again in the open window; they get a quarter of --max-memory. */
enum { MEMORY_A_NODE = 512, MAX_NODES = 1 << 21 };
enum nowhere { UNMAPPED, UNKNOWN_KERNEL_CODE, HYPERVISOR, GUEST, CUT_OFF, NOWHERES };

struct opd_recorder {
	const struct opd_config *config;
	const struct odb_window *manifest;
	struct opd_keeper *keeper;
	struct opd_files files;
	struct opd_tasks tasks;
	struct opd_cgroups cgroups;
	struct opd_kernel kernel;
	struct opd_unwinder unwinder;
	struct opd_image *nowhere[NOWHERES];
	size_t longest_chain; /* the kernel cuts its own there */

	/* Of the sample in hand. */
	OP_VEC(struct opd_frame) frames;
	struct op_numbers kernel_callers;
	struct opd_user_frames user_frames;

	struct opd_batch batch;
	uint64_t batch_number;
	size_t open_nodes;       /* of stacks, in the batches since the last seal */
	uint64_t started, swept; /* CLOCK_MONOTONIC */
};

/* Where a sample was. */
struct location {
	struct opd_image *image;
	uint64_t offset;
	const char *symbol;          /* for generated code */
	struct opd_mapping *mapping; /* for user code */
};

static void start_clocks(struct opd_recorder *recorder)
{
	recorder->batch.window.utc.start = opd_host_clock(recorder->files.host, CLOCK_REALTIME);
	recorder->batch.window.boot_time.start = opd_host_clock(recorder->files.host, CLOCK_BOOTTIME);
	recorder->started = opd_host_clock(recorder->files.host, CLOCK_MONOTONIC);
}

static void begin_batch(struct opd_recorder *recorder)
{
	odb_window_merge_head(&recorder->batch.window, recorder->manifest);
	start_clocks(recorder);
	recorder->batch_number++;
}

static struct opd_image *create_nowhere(const char *path, const char *problem)
{
	struct opd_image *image = opd_image_create(ODB_UNKNOWN_CODE, path);

	image->record.problem = xstrdup(problem);
	return image;
}

struct opd_recorder *opd_recorder_create(const struct opd_config *config, struct opd_host *host,
                                         struct opd_keeper *keeper, struct odb_window *manifest)
{
	const struct op_arch *arch = op_arch_find(op_facts_get(&manifest->facts, "architecture"));
	struct opd_recorder *recorder = xmalloc(sizeof(*recorder));

	*recorder = (struct opd_recorder){ .config = config, .manifest = manifest, .keeper = keeper };
	recorder->nowhere[UNMAPPED] =
		create_nowhere(UNKNOWN, "no known mapping held the address: the process is outside "
	                                "the daemon's PID namespace, or its records were dropped");
	recorder->nowhere[UNKNOWN_KERNEL_CODE] =
		create_nowhere("[unknown kernel code]", "kallsyms lists nothing there");
	recorder->nowhere[HYPERVISOR] =
		create_nowhere("[hypervisor]", "the hypervisor's code cannot be seen from here");
	recorder->nowhere[GUEST] =
		create_nowhere("[guest]", "a virtual machine's code is named by profiling inside it");

	recorder->nowhere[CUT_OFF] = opd_image_create(ODB_UNKNOWN_CODE, ODB_TRUNCATED_PATH);
	recorder->longest_chain = host->is_recording ? USUAL_LONGEST_CHAIN
	                                             : op_kernel_setting("perf_event_max_stack", USUAL_LONGEST_CHAIN);
	recorder->unwinder =
		(struct opd_unwinder){ &recorder->files, arch, config->max_memory / 2, &recorder->batch.window.notes };

	bool sees_kernel = false;

	OP_EACH(event, &manifest->events)
		sees_kernel |= event->kernel && config->sampler != OPD_PTRACE;
	opd_kernel_init(&recorder->kernel, host, keeper, config->vmlinux ? config->vmlinux : ODB_KALLSYMS_PATH,
	                op_facts_get(&manifest->facts, "kernel"));
	recorder->kernel.wants_functions = arch && arch->chain == OP_BACK_CHAIN && config->callgraph;
	/* With the whole machine, even a user-only event may skid into the kernel. */
	if ((sees_kernel || (!opd_config_follows_tasks(config) && !host->is_recording)) &&
	    !opd_kernel_read(&recorder->kernel))
		op_note(&manifest->notes, "%s", recorder->kernel.image->record.problem);
	opd_cgroups_init(&recorder->cgroups, host);
	opd_files_init(&recorder->files, host, keeper);
	opd_tasks_init(&recorder->tasks, &recorder->files);
	opd_tasks_scan(&recorder->tasks, opd_config_follows_tasks(config) ? &config->pids : NULL);
	OP_EACH(pid, &config->pids)
		opd_tasks_select(&recorder->tasks, *pid);
	begin_batch(recorder);
	return recorder;
}

void opd_recorder_destroy(struct opd_recorder *recorder)
{
	if (!recorder)
		return;
	opd_unwinder_deinit(&recorder->unwinder);
	free(recorder->frames.items);
	free(recorder->kernel_callers.items);
	free(recorder->user_frames.items);
	opd_tasks_deinit(&recorder->tasks);
	opd_cgroups_deinit(&recorder->cgroups);
	opd_files_deinit(&recorder->files);
	opd_kernel_deinit(&recorder->kernel);
	for (size_t i = 0; i < NOWHERES; i++)
		opd_image_release(recorder->nowhere[i]);
	odb_window_deinit(&recorder->batch.window);
	opd_images_deinit(&recorder->batch.images);
	free(recorder);
}

static void tally(struct opd_recorder *recorder, uint32_t event, enum odb_tally_kind kind, const char *cause,
                  uint64_t count)
{
	*odb_event_tally(&recorder->batch.window.events.items[event], kind, cause) += count;
}

static const char *application_of(const struct opd_recorder *recorder, const struct opd_process *process)
{
	return process->executable  ? process->executable->name
	       : process->in_kernel ? recorder->kernel.image->record.path
	                            : UNKNOWN;
}

/* Brings the thread's cached context up to date for this sample. */
static void update_context(struct opd_recorder *recorder, struct opd_thread *thread, const struct opd_record *record)
{
	const struct opd_config *config = recorder->config;
	struct opd_process *process = thread->process;
	const char *cgroup = opd_cgroup_of(&recorder->cgroups, &process->cgroup, record);
	struct odb_window *window = &recorder->batch.window;
	uint32_t cpu = config->separate_cpus ? record->sample.cpu : 0;
	struct odb_context context = { 0 };

	if (thread->context.batch == recorder->batch_number && thread->context.event == record->event &&
	    thread->context.cpu == cpu && thread->context.executable == process->executable &&
	    thread->context.cgroup == cgroup)
		return;
	odb_context_set(&context, ODB_EVENT, record->event);
	odb_context_set_text(window, &context, ODB_APP, application_of(recorder, process));
	odb_context_set_text(window, &context, ODB_COMM, opd_thread_comm(&recorder->tasks, thread));
	if (cgroup)
		odb_context_set_text(window, &context, ODB_CGROUP, cgroup);
	if (config->separate_threads) {
		odb_context_set(&context, ODB_TGID, process->pid == UINT32_MAX ? 0 : process->pid);
		odb_context_set(&context, ODB_TID, thread->tid == UINT32_MAX ? 0 : thread->tid);
	}
	if (config->separate_cpus)
		odb_context_set(&context, ODB_CPU, cpu);
	thread->context.batch = recorder->batch_number;
	thread->context.executable = process->executable;
	thread->context.event = record->event;
	thread->context.cpu = cpu;
	thread->context.cgroup = cgroup;
	thread->context.in_cgroup = !config->cgroups.count || (cgroup && op_cgroup_matches(&config->cgroups, cgroup));
	thread->context.index = odb_window_add_context(window, &context);
	thread->context.selected =
		!config->images.count || op_path_matches(&config->images, application_of(recorder, process));
}

static struct location locate_in_kernel(struct opd_recorder *recorder, uint64_t address, uint64_t time)
{
	const struct opd_mapping *mapping = opd_kernel_find(&recorder->kernel, address, time);

	if (!mapping)
		return (struct location){ .image = recorder->kernel.hidden ? recorder->kernel.image
			                                                   : recorder->nowhere[UNKNOWN_KERNEL_CODE] };
	return (struct location){
		.image = mapping->image,
		.offset = opd_mapping_offset(mapping, address),
		.symbol = mapping->backing->kind == OPD_BACKED_BY_NAME ? mapping->backing->name : NULL,
	};
}

static struct location locate(struct opd_recorder *recorder, struct opd_thread *thread, const struct opd_record *record)
{
	enum opd_mode mode = record->sample.mode;

	if (mode == OPD_KERNEL)
		return locate_in_kernel(recorder, record->sample.address, record->time);
	struct opd_mapping *mapping =
		mode == OPD_USER ? opd_thread_mapping(&recorder->files, thread, record->sample.address, record->time)
				 : NULL;

	if (!mapping)
		return (struct location){ .image = recorder->nowhere[mode == OPD_HYPERVISOR ? HYPERVISOR
			                                             : mode == OPD_GUEST    ? GUEST
			                                                                    : UNMAPPED] };
	return (struct location){ .offset = opd_mapping_offset(mapping, record->sample.address), .mapping = mapping };
}

static void enter_batch(struct opd_recorder *recorder, struct opd_image *image)
{
	const struct op_strings *patterns = &recorder->config->images;

	if (image->batch == recorder->batch_number)
		return;
	image->batch = recorder->batch_number;
	image->database = recorder->batch.images.count;
	image->selected = op_path_matches(patterns, image->record.path) ||
	                  (image->record.kind == ODB_KERNEL && op_kernel_matches(patterns));
	*OP_PUSH(&recorder->batch.images) = opd_image_retain(image);
	OP_PUSH(&recorder->batch.window.databases);
}

static void note_mapping(struct opd_recorder *recorder, const struct opd_thread *thread, const struct location *at)
{
	struct odb_window *window = &recorder->batch.window;
	struct opd_mapping *mapping = at->mapping;

	mapping->batch = recorder->batch_number;
	odb_window_add_mapping(
		window, (struct odb_mapping){
				.app = odb_context_get(odb_window_context(window, thread->context.index), ODB_APP),
				.image = at->image->database,
				.pid = thread->process->pid,
				.start = mapping->start,
				.size = mapping->end - mapping->start,
				.offset = at->image->record.kind == ODB_ANONYMOUS ? 0 : mapping->offset,
			});
}

static void store(void *self, const struct opd_sample *sample)
{
	struct opd_recorder *recorder = self;
	struct odb_window *window = &recorder->batch.window;
	const struct opd_frame *leaf = sample->frames;
	uint32_t index = sample->context, node = 0;

	if (leaf->symbol) {
		struct odb_context context = *odb_window_context(window, index);

		context.labels[ODB_SYMBOL] = leaf->symbol;
		odb_context_set(&context, ODB_SYMBOL_START, leaf->symbol_start);
		index = odb_window_add_context(window, &context);
	}
	odb_counts_add(&window->databases.items[leaf->database].counts, leaf->offset, index, 1, sample->weight);
	if (recorder->config->callgraph == OPD_NO_STACKS)
		return;
	for (const struct opd_frame *frame = leaf + sample->depth; frame-- > leaf;)
		node = odb_stacks_node(&window->stacks,
		                       (struct odb_node){ frame->offset, node, frame->database, frame->symbol });
	odb_counts_add(&window->stacks.counts, node - 1, index, 1, sample->weight);
}

/* Returns whether the frame is in the process's generated code. */
static bool add_frame(struct opd_recorder *recorder, struct location at)
{
	bool is_generated = at.image->record.kind == ODB_ANONYMOUS && !at.symbol;

	enter_batch(recorder, at.image);
	*OP_PUSH(&recorder->frames) = (struct opd_frame){
		.offset = at.offset,
		.database = at.image->database,
		.symbol = at.symbol ? op_intern_text(&recorder->batch.window.texts, at.symbol) + 1 : 0,
		.awaits_name = is_generated,
	};
	return is_generated;
}

/* Adds the frames above the sampled one: the kernel's chain, and then the user's. Returns as add_frame does, of any. */
static bool add_callers(struct opd_recorder *recorder, struct opd_thread *thread, const struct opd_record *record)
{
	const struct op_numbers *callers = &recorder->kernel_callers;
	enum opd_mode mode = record->sample.mode;
	size_t depth = recorder->config->depth, sampled = mode == OPD_USER;
	bool whole = sampled, generated = false;

	if (mode == OPD_KERNEL) {
		enum opd_chain_end end = opd_follow_kernel_chain(&recorder->kernel, recorder->unwinder.arch, record,
		                                                 recorder->longest_chain, &recorder->kernel_callers);

		for (size_t i = 0; i < callers->count && recorder->frames.count < depth; i++)
			add_frame(recorder, locate_in_kernel(recorder, callers->items[i], record->time));
		whole = end != OPD_CHAIN_CUT && recorder->frames.count > callers->count;
		if (end == OPD_CHAIN_SHORT && (whole &= recorder->frames.count < depth && !thread->process->in_kernel))
			add_frame(recorder, (struct location){ .image = recorder->nowhere[CUT_OFF] });
	}
	if (whole && (sampled || !thread->process->in_kernel)) {
		whole = opd_unwind(&recorder->unwinder, thread, record, depth - recorder->frames.count + sampled,
		                   &recorder->user_frames);
		for (size_t i = sampled; i < recorder->user_frames.count; i++)
			generated |= add_frame(recorder, (struct location){ recorder->user_frames.items[i].image,
			                                                    recorder->user_frames.items[i].offset });
	}
	if (!whole) {
		add_frame(recorder, (struct location){ .image = recorder->nowhere[CUT_OFF] });
		tally(recorder, record->event, ODB_INCIDENT, "stack cut", 1);
	}
	return generated;
}

/* POWER's mode comes from a register that an emulator, or POWER10 at times, does not set for the sampled address. */
static bool is_mislabelled(const struct opd_recorder *recorder, const struct opd_thread *thread,
                           const struct opd_record *record)
{
	const struct op_arch *arch = recorder->unwinder.arch;

	return record->sample.mode == OPD_KERNEL && arch && record->sample.address < arch->mislabels_below &&
	       !record->sample.stack.kernel_chain.left &&
	       opd_space_find(&thread->process->space, record->sample.address);
}

/* Returns why the sample is set aside, or NULL once it is stored. */
static const char *count_sample(struct opd_recorder *recorder, const struct opd_record *record)
{
	const struct opd_config *config = recorder->config;
	struct odb_window *window = &recorder->batch.window;

	if (!record->pid && record->sample.mode == OPD_KERNEL && !config->keep_idle &&
	    opd_kernel_is_idle(&recorder->kernel, record->sample.address))
		return "idle";
	struct opd_thread *thread = opd_tasks_thread(&recorder->tasks, record->pid, record->tid);
	if (config->pids.count && !thread->process->selected && !opd_config_follows_tasks(config))
		return "outside --pid";
	update_context(recorder, thread, record);
	if (!thread->context.in_cgroup)
		return "outside --cgroup";
	if (is_mislabelled(recorder, thread, record)) {
		struct opd_record corrected = *record;

		corrected.sample.mode = OPD_USER;
		return count_sample(recorder, &corrected);
	}
	struct location at = locate(recorder, thread, record);
	/* Checked before binding, so that nothing is kept of a file that is not to be recorded. */
	if (at.mapping && !at.mapping->image && !thread->context.selected &&
	    !op_path_matches(&config->images, at.mapping->backing->name))
		return "outside --image";
	if (at.mapping)
		at.image = opd_files_bind(&recorder->files, thread->tid, at.mapping, record->time);
	enter_batch(recorder, at.image);
	if (!thread->context.selected && !at.image->selected)
		return "outside --image";
	if (at.mapping && at.mapping->batch != recorder->batch_number)
		note_mapping(recorder, thread, &at);

	recorder->frames.count = 0;
	bool generated = add_frame(recorder, at);

	if (config->callgraph != OPD_NO_STACKS)
		generated |= add_callers(recorder, thread, record);
	struct opd_sample sample = { record->time, record->sample.weight, thread->context.index, recorder->frames.count,
		                     recorder->frames.items };
	struct opd_jit *jit = generated ? opd_process_jit(&recorder->tasks, thread->process) : NULL;

	if (jit)
		opd_jit_hold(jit, thread->tid, &sample);
	else
		store(recorder, &sample);
	window->events.items[record->event].stored++;
	return NULL;
}

static void take(void *self, const struct opd_record *record)
{
	struct opd_recorder *recorder = self;
	const char *aside;

	switch (record->type) {
	case OPD_SAMPLE:
		if ((aside = count_sample(recorder, record)))
			tally(recorder, record->event, ODB_SET_ASIDE, aside, 1);
		break;
	case OPD_TALLY:
		tally(recorder, record->event, record->tally.kind, record->tally.cause, record->tally.count);
		break;
	case OPD_KERNEL_CODE:
		opd_kernel_apply(&recorder->kernel, record);
		break;
	case OPD_NEW_CGROUP:
		opd_cgroups_announce(&recorder->cgroups, record->map.inode, record->map.path);
		break;
	case OPD_GAP:
		if (!record->is_expected)
			op_note(&recorder->batch.window.notes,
			        "records of forks and mappings were dropped, so some samples are under " UNKNOWN
			        "; raise --buffer-size");
		opd_kernel_apply(&recorder->kernel, record);
		opd_tasks_apply(&recorder->tasks, record);
		break;
	default:
		opd_tasks_apply(&recorder->tasks, record);
	}
}

struct opd_sink opd_recorder_sink(struct opd_recorder *recorder)
{
	return (struct opd_sink){ take, recorder };
}

void opd_recorder_tick(struct opd_recorder *recorder)
{
	uint64_t now = opd_host_clock(recorder->files.host, CLOCK_MONOTONIC);

	opd_tasks_settle_jits(&recorder->tasks, false,
	                      &(struct opd_jit_sink){ &recorder->batch.window, store, recorder });
	opd_files_tick(&recorder->files);
	recorder->kernel.modules_checked = false;
	if (now - recorder->swept < OP_SECOND)
		return;
	recorder->swept = now;
	opd_tasks_sweep(&recorder->tasks,
	                recorder->tasks.sweeps % THOROUGH_SWEEP_EVERY == 0 && !recorder->files.host->is_recording);
	opd_files_sweep(&recorder->files);
	opd_unwinder_sweep(&recorder->unwinder);
}

bool opd_recorder_is_full(const struct opd_recorder *recorder)
{
	return recorder->open_nodes + recorder->batch.window.stacks.nodes.count >
	       OP_MIN(MAX_NODES, recorder->config->max_memory / MEMORY_A_NODE);
}

/* Hands over only the accounts. Ending the batch would cost JIT samples the names that are yet to come. */
static void submit_accounts(struct opd_recorder *recorder, struct opd_request *request)
{
	struct opd_batch accounts = { 0 };

	odb_window_merge_head(&accounts.window, &recorder->batch.window);
	OP_EACH(event, &recorder->batch.window.events) {
		event->stored = 0;
		OP_EACH(counter, &event->tallies)
			counter->count = 0;
	}
	start_clocks(recorder);
	opd_keeper_submit(recorder->keeper, &accounts, request);
}

void opd_recorder_submit(struct opd_recorder *recorder, struct opd_request *request)
{
	struct odb_window *window = &recorder->batch.window;

	window->utc.end = opd_host_clock(recorder->files.host, CLOCK_REALTIME);
	window->boot_time.end = opd_host_clock(recorder->files.host, CLOCK_BOOTTIME);
	window->duration = opd_host_clock(recorder->files.host, CLOCK_MONOTONIC) - recorder->started;
	if (request->verb == OPD_TELL_STATUS) {
		submit_accounts(recorder, request);
		return;
	}
	opd_tasks_settle_jits(&recorder->tasks, true,
	                      &(struct opd_jit_sink){ &recorder->batch.window, store, recorder });
	if (request->verb == OPD_RESET) {
		opd_tasks_images(&recorder->tasks, &request->in_use);
		opd_files_images(&recorder->files, &request->in_use);
		opd_space_images(&recorder->kernel.space, &request->in_use);
	}
	recorder->open_nodes = request->verb == OPD_SNAPSHOT ? recorder->open_nodes + window->stacks.nodes.count : 0;
	opd_keeper_submit(recorder->keeper, &recorder->batch, request);
	opd_cgroups_sweep(&recorder->cgroups); /* between batches, when no thread remembers a path */
	begin_batch(recorder);
}
