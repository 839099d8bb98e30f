#include "daemon/counter.h"

#include "daemon/unwind/chain.h"
#include "libop/cgroup.h"
#include "libop/naming.h"

enum { USUAL_LONGEST_CHAIN = 127 };

static struct opd_image *create_nowhere(const char *path, const char *problem)
{
	struct opd_image *image = opd_image_create(ODB_UNKNOWN_CODE, path);

	image->record.problem = xstrdup(problem);
	return image;
}

void opd_counter_init(struct opd_counter *counter, const struct opd_config *config, struct opd_host *host,
                      struct opd_keeper *keeper, struct odb_window *manifest)
{
	const struct op_arch *arch = op_arch_find(op_facts_get(&manifest->facts, "architecture"));

	*counter = (struct opd_counter){ config };
	counter->nowhere[OPD_UNMAPPED] =
		create_nowhere(OPD_UNKNOWN, "no known mapping held the address: the process is outside "
	                                    "the daemon's PID namespace, or its records were dropped");
	counter->nowhere[OPD_UNKNOWN_KERNEL_CODE] =
		create_nowhere("[unknown kernel code]", "kallsyms lists nothing there");
	counter->nowhere[OPD_IN_HYPERVISOR] =
		create_nowhere("[hypervisor]", "the hypervisor's code cannot be seen from here");
	counter->nowhere[OPD_IN_GUEST] =
		create_nowhere("[guest]", "a virtual machine's code is named by profiling inside it");

	counter->nowhere[OPD_CUT_OFF] = opd_image_create(ODB_UNKNOWN_CODE, ODB_TRUNCATED_PATH);
	counter->longest_chain = host->is_recording ? USUAL_LONGEST_CHAIN
	                                            : op_kernel_setting("perf_event_max_stack", USUAL_LONGEST_CHAIN);
	counter->unwinder =
		(struct opd_unwinder){ &counter->files, arch, config->max_memory / 2, &counter->batch.window.notes };

	bool sees_kernel = false;

	OP_EACH(event, &manifest->events)
		sees_kernel |= event->kernel && config->sampler != OPD_PTRACE && !host->lacks_kernel_samples;
	opd_kernel_init(&counter->kernel, host, keeper, config->vmlinux ? config->vmlinux : ODB_KALLSYMS_PATH,
	                op_facts_get(&manifest->facts, "kernel"));
	counter->kernel.wants_functions = arch && arch->chain == OP_BACK_CHAIN && config->callgraph;
	/* With the whole machine, even a user-only event may skid into the kernel. */
	if ((sees_kernel || (!opd_config_follows_tasks(config) && !host->is_recording)) &&
	    !opd_kernel_read(&counter->kernel))
		op_note(&manifest->notes, "%s", counter->kernel.image->record.problem);
	opd_cgroups_init(&counter->cgroups, host);
	opd_files_init(&counter->files, host, keeper);
	opd_tasks_init(&counter->tasks, &counter->files);
	opd_tasks_scan(&counter->tasks, opd_config_follows_tasks(config) ? &config->pids : NULL);
	OP_EACH(pid, &config->pids)
		opd_tasks_select(&counter->tasks, *pid);
}

void opd_counter_deinit(struct opd_counter *counter)
{
	opd_unwinder_deinit(&counter->unwinder);
	free(counter->frames.items);
	opd_pending_deinit(&counter->pending);
	free(counter->kernel_callers.items);
	free(counter->user_frames.items);
	opd_tasks_deinit(&counter->tasks);
	opd_cgroups_deinit(&counter->cgroups);
	opd_files_deinit(&counter->files);
	opd_kernel_deinit(&counter->kernel);
	for (size_t i = 0; i < OPD_NOWHERES; i++)
		opd_image_release(counter->nowhere[i]);
	odb_window_deinit(&counter->batch.window);
	opd_images_deinit(&counter->batch.images);
}

void opd_count_tally(struct opd_counter *counter, uint32_t event, enum odb_tally_kind kind, const char *cause,
                     uint64_t count)
{
	*odb_event_tally(&counter->batch.window.events.items[event], kind, cause) += count;
}

static const char *application_of(const struct opd_counter *counter, const struct opd_process *process)
{
	return process->executable  ? process->executable->name
	       : process->in_kernel ? counter->kernel.image->record.path
	                            : OPD_UNKNOWN;
}

/* Brings the thread's cached context up to date for this sample. */
static void update_context(struct opd_counter *counter, struct opd_thread *thread, const struct opd_record *record)
{
	const struct opd_config *config = counter->config;
	struct opd_process *process = thread->process;
	const char *cgroup = opd_cgroup_of(&counter->cgroups, &process->cgroup, record);
	struct odb_window *window = &counter->batch.window;
	uint32_t cpu = config->separate_cpus ? record->sample.cpu : 0;
	struct odb_context context = { 0 };

	if (thread->context.batch == counter->batch_number && thread->context.event == record->event &&
	    thread->context.cpu == cpu && thread->context.executable == process->executable &&
	    thread->context.cgroup == cgroup)
		return;
	odb_context_set(&context, ODB_EVENT, record->event);
	odb_context_set_text(window, &context, ODB_APP, application_of(counter, process));
	odb_context_set_text(window, &context, ODB_COMM, opd_thread_comm(&counter->tasks, thread));
	if (cgroup)
		odb_context_set_text(window, &context, ODB_CGROUP, cgroup);
	if (config->separate_threads) {
		odb_context_set(&context, ODB_TGID, process->pid == UINT32_MAX ? 0 : process->pid);
		odb_context_set(&context, ODB_TID, thread->tid == UINT32_MAX ? 0 : thread->tid);
	}
	if (config->separate_cpus)
		odb_context_set(&context, ODB_CPU, cpu);
	thread->context.batch = counter->batch_number;
	thread->context.executable = process->executable;
	thread->context.event = record->event;
	thread->context.cpu = cpu;
	thread->context.cgroup = cgroup;
	thread->context.in_cgroup = !config->cgroups.count || (cgroup && op_cgroup_matches(&config->cgroups, cgroup));
	thread->context.index = odb_window_add_context(window, &context);
	thread->context.selected =
		!config->images.count || op_path_matches(&config->images, application_of(counter, process));
}

static struct opd_location locate_in_kernel(struct opd_counter *counter, uint64_t address, uint64_t time)
{
	const struct opd_mapping *mapping = opd_kernel_find(&counter->kernel, address, time);

	if (!mapping)
		return (struct opd_location){ .image = counter->kernel.hidden
			                                       ? counter->kernel.image
			                                       : counter->nowhere[OPD_UNKNOWN_KERNEL_CODE] };
	return (struct opd_location){
		.image = mapping->image,
		.offset = opd_mapping_offset(mapping, address),
		.symbol = mapping->backing->kind == OPD_BACKED_BY_NAME ? mapping->backing->name : NULL,
	};
}

static struct opd_location locate(struct opd_counter *counter, struct opd_thread *thread,
                                  const struct opd_record *record)
{
	enum opd_mode mode = record->sample.mode;

	if (mode == OPD_KERNEL)
		return locate_in_kernel(counter, record->sample.address, record->time);
	struct opd_mapping *mapping =
		mode == OPD_USER ? opd_thread_mapping(&counter->files, thread, record->sample.address, record->time)
				 : NULL;

	if (!mapping)
		return (struct opd_location){ .image = counter->nowhere[mode == OPD_HYPERVISOR ? OPD_IN_HYPERVISOR
			                                                : mode == OPD_GUEST    ? OPD_IN_GUEST
			                                                                       : OPD_UNMAPPED] };
	return (struct opd_location){ .offset = opd_mapping_offset(mapping, record->sample.address),
		                      .mapping = mapping };
}

uint32_t opd_count_image(struct opd_counter *counter, struct opd_image *image)
{
	const struct op_strings *patterns = &counter->config->images;

	if (image->batch == counter->batch_number)
		return image->database;
	image->batch = counter->batch_number;
	image->database = counter->batch.images.count;
	image->selected = op_path_matches(patterns, image->record.path) ||
	                  (image->record.kind == ODB_KERNEL && op_kernel_matches(patterns));
	*OP_PUSH(&counter->batch.images) = opd_image_retain(image);
	OP_PUSH(&counter->batch.window.databases);
	return image->database;
}

static void note_mapping(struct opd_counter *counter, const struct opd_thread *thread, const struct opd_location *at)
{
	struct odb_window *window = &counter->batch.window;
	struct opd_mapping *mapping = at->mapping;

	mapping->batch = counter->batch_number;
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

void opd_count_store(void *self, const struct opd_sample *sample)
{
	struct opd_counter *counter = self;

	opd_pending_add(&counter->pending, &counter->batch.window, sample, counter->config->callgraph != OPD_NO_STACKS);
}

static inline void add_frame(struct opd_counter *counter, struct opd_location at)
{
	if (at.image->batch != counter->batch_number)
		opd_count_image(counter, at.image);
	*OP_PUSH(&counter->frames) = (struct opd_frame){
		.offset = at.offset,
		.database = at.image->database,
		.symbol = at.symbol ? op_intern_text(&counter->batch.window.texts, at.symbol) + 1 : 0,
		.awaits_name = at.image->record.kind == ODB_ANONYMOUS && !at.symbol,
	};
}

/* Without frame pointers that is every sample, so the tally is looked up only once. */
static void count_cut(struct opd_counter *counter, uint32_t index)
{
	struct odb_event *event = &counter->batch.window.events.items[index];

	if (counter->cuts.batch != counter->batch_number || counter->cuts.event != index ||
	    counter->cuts.among != event->tallies.count) {
		counter->cuts.count = odb_event_tally(event, ODB_INCIDENT, "stack cut");
		counter->cuts.batch = counter->batch_number;
		counter->cuts.event = index;
		counter->cuts.among = event->tallies.count;
	}
	++*counter->cuts.count;
}

void opd_count_callers(struct opd_counter *counter, struct opd_thread *thread, const struct opd_record *record)
{
	const struct op_numbers *callers = &counter->kernel_callers;
	enum opd_mode mode = record->sample.mode;
	size_t depth = counter->config->depth, sampled = mode == OPD_USER;
	bool whole = sampled;

	if (mode == OPD_KERNEL) {
		enum opd_chain_end end = opd_follow_kernel_chain(&counter->kernel, counter->unwinder.arch, record,
		                                                 counter->longest_chain, &counter->kernel_callers);

		for (size_t i = 0; i < callers->count && counter->frames.count < depth; i++)
			add_frame(counter, locate_in_kernel(counter, callers->items[i], record->time));
		whole = end != OPD_CHAIN_CUT && counter->frames.count > callers->count;
		if (end == OPD_CHAIN_SHORT && (whole &= counter->frames.count < depth && !thread->process->in_kernel))
			add_frame(counter, (struct opd_location){ .image = counter->nowhere[OPD_CUT_OFF] });
	}
	if (whole && (sampled || !thread->process->in_kernel)) {
		whole = opd_unwind(&counter->unwinder, thread, record, depth - counter->frames.count + sampled,
		                   &counter->user_frames);
		for (size_t i = sampled; i < counter->user_frames.count; i++)
			add_frame(counter, (struct opd_location){ counter->user_frames.items[i].image,
			                                          counter->user_frames.items[i].offset });
	}
	if (!whole) {
		add_frame(counter, (struct opd_location){ .image = counter->nowhere[OPD_CUT_OFF] });
		count_cut(counter, record->event);
	}
}

/* POWER's mode comes from a register that an emulator, or POWER10 at times, does not set for the sampled address. */
static bool is_mislabelled(const struct opd_counter *counter, const struct opd_thread *thread,
                           const struct opd_record *record)
{
	const struct op_arch *arch = counter->unwinder.arch;

	return record->sample.mode == OPD_KERNEL && arch && record->sample.address < arch->mislabels_below &&
	       !record->sample.stack.kernel_chain.left &&
	       opd_space_find(&thread->process->space, record->sample.address);
}

const char *opd_count_select(struct opd_counter *counter, struct opd_thread *thread, const struct opd_record *record)
{
	if (counter->config->pids.count && !thread->process->selected && !opd_config_follows_tasks(counter->config))
		return "outside --pid";
	update_context(counter, thread, record);
	return thread->context.in_cgroup ? NULL : "outside --cgroup";
}

const char *opd_count_trace(struct opd_counter *counter, struct opd_thread *thread, const struct opd_record *record)
{
	struct opd_location at = locate(counter, thread, record);

	/* Checked before binding, so that nothing is kept of a file that is not to be recorded. */
	if (at.mapping && !at.mapping->image && !thread->context.selected &&
	    !op_path_matches(&counter->config->images, at.mapping->backing->name))
		return "outside --image";
	if (at.mapping)
		at.image = opd_files_bind(&counter->files, thread->tid, at.mapping, record->time);
	opd_count_image(counter, at.image);
	if (!thread->context.selected && !at.image->selected)
		return "outside --image";
	if (at.mapping && at.mapping->batch != counter->batch_number)
		note_mapping(counter, thread, &at);
	counter->frames.count = 0;
	add_frame(counter, at);
	if (counter->config->callgraph != OPD_NO_STACKS)
		opd_count_callers(counter, thread, record);
	return NULL;
}

void opd_count_frames(struct opd_counter *counter, struct opd_thread *thread, uint64_t time, uint64_t count,
                      uint64_t weight)
{
	struct opd_sample sample = {
		time, count, weight, thread->context.index, counter->frames.count, counter->frames.items
	};
	bool is_generated = false;

	OP_EACH(frame, &counter->frames)
		is_generated |= frame->awaits_name;
	struct opd_jit *jit = is_generated ? opd_process_jit(&counter->tasks, thread->process) : NULL;

	if (jit)
		opd_jit_hold(jit, thread->tid, &sample);
	else
		opd_count_store(counter, &sample);
	counter->batch.window.events.items[thread->context.event].stored += count;
}

struct opd_thread *opd_count_sample(struct opd_counter *counter, const struct opd_record *record)
{
	struct opd_thread *thread = opd_tasks_thread(&counter->tasks, record->pid, record->tid);
	bool is_idle = !record->pid && record->sample.mode == OPD_KERNEL && !counter->config->keep_idle &&
	               opd_kernel_is_idle(&counter->kernel, record->sample.address);
	struct opd_record corrected;

	if (is_mislabelled(counter, thread, record)) {
		corrected = *record;
		corrected.sample.mode = OPD_USER;
		record = &corrected;
	}
	const char *aside = is_idle ? "idle" : opd_count_select(counter, thread, record);

	if (aside || (aside = opd_count_trace(counter, thread, record)))
		opd_count_tally(counter, record->event, ODB_SET_ASIDE, aside, 1);
	else
		opd_count_frames(counter, thread, record->time, 1, record->sample.weight);
	return aside ? NULL : thread;
}

struct opd_location opd_count_locate(struct opd_counter *counter, struct opd_thread *thread, uint64_t address,
                                     uint64_t time)
{
	struct opd_location at =
		locate(counter, thread, &(struct opd_record){ .time = time, .sample = { address, .mode = OPD_USER } });

	if (at.mapping)
		at.image = opd_files_bind(&counter->files, thread->tid, at.mapping, time);
	return at;
}

void opd_stack_release(struct opd_held_stack *stack)
{
	OP_EACH(at, stack)
		opd_image_release(at->image);
	stack->count = 0;
}

void opd_stack_hold(const struct opd_counter *counter, size_t skipped, struct opd_held_stack *stack)
{
	opd_stack_release(stack);
	for (const struct opd_frame *frame = counter->frames.items + skipped;
	     frame < counter->frames.items + counter->frames.count; frame++)
		*OP_PUSH(stack) = (struct opd_location){ opd_image_retain(counter->batch.images.items[frame->database]),
			                                 frame->offset };
}

void opd_stack_restore(struct opd_counter *counter, const struct opd_held_stack *stack)
{
	counter->frames.count = 0;
	OP_EACH(at, stack)
		add_frame(counter, *at);
}
