#include "daemon/track/tasks.h"

#include "daemon/track/copied_text.h"
#include "daemon/track/procfs.h"

#include <fcntl.h>
#include <hashtab.h>
#include <unistd.h>

/* A task that has been reaped, but is still on its way out, has the ID -1. */
#define NO_ID UINT32_MAX

enum { MAX_WAITING_FRAMES = 1 << 18, MANY_MAPPINGS = 1024 };

static hashval_t hash_id(const void *entry)
{
	return *(const uint32_t *)entry;
}

static int same_id(const void *a, const void *b)
{
	return *(const uint32_t *)a == *(const uint32_t *)b;
}

struct htab *opd_id_table_create(void (*destroy)(void *entry))
{
	return htab_create(256, hash_id, same_id, destroy);
}

static void leave_process(struct opd_tasks *tasks, struct opd_process *process)
{
	if (!process || --process->threads)
		return;
	if (htab_find(tasks->processes, &process->pid) == process)
		htab_remove_elt(tasks->processes, &process->pid);
	if (process->jit)
		process->jit->ended = true;
	opd_space_deinit(&process->space);
	opd_backing_release(process->executable);
	free(process);
}

/* Replaces any process of that PID. It needs a thread at once. */
static struct opd_process *new_process(struct opd_tasks *tasks, uint32_t pid)
{
	struct opd_process *process = xcalloc(1, sizeof(*process));

	process->pid = pid;
	process->gaps = tasks->gaps;
	return *htab_find_slot(tasks->processes, process, INSERT) = process;
}

static void set_comm(struct opd_thread *thread, const char *comm)
{
	snprintf(thread->comm, sizeof(thread->comm), "%s", comm);
	thread->comm_known = true;
	thread->context.batch = 0;
}

/* Replaces any thread of that TID. */
static struct opd_thread *new_thread(struct opd_tasks *tasks, struct opd_process *process, uint32_t tid)
{
	void **slot = htab_find_slot(tasks->threads, &tid, INSERT);
	struct opd_thread *thread = *slot ? *slot : xcalloc(1, sizeof(*thread));

	process->threads++;
	leave_process(tasks, thread->process);
	*thread = (struct opd_thread){ .tid = tid, .process = process };
	return *slot = thread;
}

static void set_executable(struct opd_process *process, struct opd_backing *backing)
{
	opd_backing_retain(backing);
	opd_backing_release(process->executable);
	process->executable = backing;
	process->awaits_executable = process->in_kernel = false;
}

static bool shows_the_same(const struct opd_mapping *a, const struct opd_mapping *b)
{
	return a->start - a->offset == b->start - b->offset && a->backing->inode == b->backing->inode &&
	       strcmp(a->backing->name, b->backing->name) == 0;
}

struct opd_jit *opd_process_jit(struct opd_tasks *tasks, struct opd_process *process)
{
	if (!process->jit && tasks->jits.count < (size_t)sysconf(_SC_OPEN_MAX) / 8)
		*OP_PUSH(&tasks->jits) = process->jit = opd_jit_create(process->pid);
	return process->jit;
}

void opd_tasks_settle_jits(struct opd_tasks *tasks, bool all, const struct opd_jit_sink *sink)
{
	size_t waiting = 0, kept = 0;

	OP_EACH(jit, &tasks->jits)
		waiting += (*jit)->waiting_frames;
	OP_EACH(jit, &tasks->jits) {
		opd_jit_settle(*jit, tasks->files->host, all || (*jit)->ended || waiting > MAX_WAITING_FRAMES, sink);
		if ((*jit)->ended && !(*jit)->is_behind)
			opd_jit_destroy(*jit);
		else
			tasks->jits.items[kept++] = *jit;
	}
	tasks->jits.count = kept;
}

/* A JIT announces its jitdump by mapping it. */
static void add_mapping(struct opd_tasks *tasks, struct opd_process *process, struct opd_mapping mapping)
{
	const struct opd_backing *backing = mapping.backing;
	struct opd_jit *jit =
		backing->pin >= 0 && opd_is_jitdump(backing->name) ? opd_process_jit(tasks, process) : NULL;

	if (jit && !jit->log.is_dump)
		opd_jit_use_dump(jit, fcntl(backing->pin, F_DUPFD_CLOEXEC, 0));
	opd_space_map(&process->space, mapping);
}

static bool borders_file(const struct opd_listed_maps *maps, const struct opd_listed_map *listed)
{
	const struct opd_map *below = listed > maps->items ? &listed[-1].map : NULL;
	const struct opd_map *above = listed + 1 < maps->items + maps->count ? &listed[1].map : NULL;

	return (below && below->start + below->size == listed->map.start && opd_is_file_path(below->path)) ||
	       (above && above->start == listed->map.start + listed->map.size && opd_is_file_path(above->path));
}

/* Replaces what we know of a process by what /proc says. `since`: the time from which that is sure to hold. */
static bool read_process(struct opd_tasks *tasks, struct opd_process *process, uint32_t tid, uint64_t since)
{
	struct opd_host *host = tasks->files->host;
	OPD_LISTED_MAPS struct opd_listed_maps maps = { 0 };
	struct opd_space old = process->space;

	process->read_at = opd_host_now(host);
	process->gaps = tasks->gaps;
	process->space = (struct opd_space){ 0 };
	bool exists = opd_read_maps(host, tid, &maps);
	OP_FREE char *executable = maps.count ? opd_host_text(host, OPD_EXECUTABLE, tid, NULL) : NULL;

	process->in_kernel = exists && !maps.count && !process->executable;
	OP_EACH(listed, &maps) {
		bool is_program = executable && strcmp(executable, listed->map.path) == 0;

		if (!listed->executable && !is_program)
			continue;
		struct opd_mapping mapping = opd_files_mapping(tasks->files, tid, &listed->map, false);
		const struct opd_mapping *before = opd_space_find(&old, mapping.start);

		/* Only the program cannot have been closed, replaced and opened again in between. */
		mapping.since = is_program && before && shows_the_same(before, &mapping) ? before->since : since;
		mapping.may_be_copy = mapping.backing->kind == OPD_BACKED_BY_IMAGE && borders_file(&maps, listed);
		if (is_program)
			set_executable(process, mapping.backing);
		if (listed->executable)
			add_mapping(tasks, process, mapping);
		else
			opd_mapping_release(&mapping);
	}
	opd_space_deinit(&old);
	return maps.count > 0;
}

/* The idle task, and tasks without an ID in our PID namespace, have nothing in /proc. */
static struct opd_thread *add_placeholder(struct opd_tasks *tasks, uint32_t id, const char *comm)
{
	struct opd_thread *thread = new_thread(tasks, new_process(tasks, id), id);

	thread->process->in_kernel = true;
	set_comm(thread, comm);
	return thread;
}

void opd_tasks_init(struct opd_tasks *tasks, struct opd_files *files)
{
	*tasks = (struct opd_tasks){
		.files = files,
		.processes = opd_id_table_create(NULL),
		.threads = opd_id_table_create(free),
		.sweeps = 1,
	};
	add_placeholder(tasks, 0, "swapper");
	add_placeholder(tasks, NO_ID, "[exiting]");
}

static int forget_thread(void **slot, void *context)
{
	struct opd_tasks *tasks = context;

	leave_process(tasks, ((struct opd_thread *)*slot)->process);
	htab_clear_slot(tasks->threads, slot);
	tasks->recent = NULL;
	return 1;
}

void opd_tasks_deinit(struct opd_tasks *tasks)
{
	htab_traverse_noresize(tasks->threads, forget_thread, tasks);
	htab_delete(tasks->threads);
	htab_delete(tasks->processes);
	OP_EACH(jit, &tasks->jits)
		opd_jit_destroy(*jit);
	free(tasks->jits.items);
}

void opd_tasks_scan(struct opd_tasks *tasks, const struct op_numbers *only)
{
	OP_FREE_ITEMS struct op_numbers pids = { 0 };
	OP_FREE_ITEMS struct op_numbers tids = { 0 };

	if (!only)
		opd_read_ids(tasks->files->host, OPD_PROCESSES, 0, &pids);
	OP_EACH(pid, only ? only : &pids) {
		struct opd_process *process = new_process(tasks, *pid);
		bool known = false;

		new_thread(tasks, process, *pid);
		tids.count = 0;
		opd_read_ids(tasks->files->host, OPD_THREADS, *pid, &tids);
		OP_EACH(tid, &tids) {
			new_thread(tasks, process, *tid);
			/* If the main thread has exited, only the others show the mappings. */
			known = known || read_process(tasks, process, *tid, 0);
		}
	}
}

void opd_tasks_select(struct opd_tasks *tasks, uint32_t id)
{
	struct opd_thread *thread = htab_find(tasks->threads, &id);

	if (thread)
		thread->process->selected = true;
}

struct opd_thread *opd_tasks_find(const struct opd_tasks *tasks, uint32_t tid)
{
	return htab_find(tasks->threads, &tid);
}

static bool is_real(uint32_t id)
{
	return id && id != NO_ID;
}

struct opd_thread *opd_tasks_thread(struct opd_tasks *tasks, uint32_t pid, uint32_t tid)
{
	if (!is_real(pid) || !is_real(tid))
		pid = tid = pid ? NO_ID : 0;
	struct opd_thread *thread =
		tasks->recent && tasks->recent->tid == tid ? tasks->recent : htab_find(tasks->threads, &tid);

	if (!thread || thread->process->pid != pid) {
		struct opd_process *process = htab_find(tasks->processes, &pid);

		if (!process) {
			process = new_process(tasks, pid);
			process->gaps -= !tasks->files->host->is_recording;
			process->in_kernel = process->awaits_executable = tasks->files->host->is_recording;
		}
		thread = new_thread(tasks, process, tid);
	}
	if (thread->process->gaps != tasks->gaps && thread->tried_at != tasks->gaps + 1 && is_real(pid)) {
		uint64_t now = opd_host_now(tasks->files->host);

		thread->comm_known = false;
		thread->context.batch = 0;
		/* This thread may have gone since; then another will have to do. */
		if (!read_process(tasks, thread->process, tid, now) &&
		    (tid == pid || !read_process(tasks, thread->process, pid, now)) && !thread->process->in_kernel) {
			thread->process->gaps--;
			thread->tried_at = tasks->gaps + 1;
		}
	}
	return tasks->recent = thread;
}

const char *opd_thread_comm(struct opd_tasks *tasks, struct opd_thread *thread)
{
	if (!thread->comm_known) {
		size_t size = 0;
		OP_FREE char *comm = opd_host_text(tasks->files->host, OPD_COMM, thread->tid, &size);

		if (size) {
			comm[size - 1] = 0; /* the newline */
			set_comm(thread, comm);
		}
		thread->comm_known = true;
	}
	return *thread->comm ? thread->comm : "[unknown]";
}

struct opd_mapping *opd_thread_mapping(struct opd_files *files, struct opd_thread *thread, uint64_t address,
                                       uint64_t time)
{
	struct opd_space *space = &thread->process->space;
	struct opd_mapping *mapping = thread->last_mapping < space->count ? &space->items[thread->last_mapping] : NULL;

	if (!mapping || address < mapping->start || address >= mapping->end)
		mapping = opd_space_find(space, address);
	if (mapping && mapping->may_be_copy) {
		opd_reclaim_copied_text(files, thread->tid, space, address);
		mapping = opd_space_find(space, address);
	}
	if (mapping)
		thread->last_mapping = mapping - space->items;
	return mapping && mapping->since <= time ? mapping : NULL;
}

static void apply_fork(struct opd_tasks *tasks, const struct opd_record *record)
{
	struct opd_thread *parent = opd_tasks_thread(tasks, record->parent.pid, record->parent.tid);
	struct opd_process *from = parent->process, *process = from;
	OP_FREE char *comm = xstrdup(opd_thread_comm(tasks, parent));

	if (record->pid != record->parent.pid) {
		process = htab_find(tasks->processes, &record->pid);
		if (process && process->read_at > record->time) {
			process->selected |= from->selected;
			return;
		}
		process = new_process(tasks, record->pid);
		opd_space_copy(&process->space, &from->space);
		set_executable(process, from->executable);
		process->in_kernel = from->in_kernel;
		process->selected = from->selected;
		process->cgroup.parent = from->pid;
		/* The parent's mappings are from after the fork, or it is outside our PID namespace. */
		if (from->read_at > record->time || from->gaps != tasks->gaps || !is_real(from->pid))
			process->gaps--;
	}
	set_comm(new_thread(tasks, process, record->tid), comm);
}

static void apply_exec(struct opd_tasks *tasks, const struct opd_record *record)
{
	const struct opd_process *old = htab_find(tasks->processes, &record->pid);

	if (old && old->read_at > record->time && old->gaps == tasks->gaps && !old->in_kernel)
		return;
	struct opd_process *process = new_process(tasks, record->pid);

	/* Until the new program is mapped, the time that execve takes is its caller's. */
	set_executable(process, old ? old->executable : NULL);
	process->awaits_executable = true;
	process->selected = old && old->selected;
	process->cgroup.parent = old ? old->cgroup.parent : 0;
	set_comm(new_thread(tasks, process, record->tid), record->comm);
}

static bool covers_file(const struct opd_space *space, const struct opd_mapping *mapping)
{
	for (size_t i = OP_RANK(space, end, mapping->start); i < space->count && space->items[i].start < mapping->end;
	     i++)
		if (space->items[i].backing->kind == OPD_BACKED_BY_FILE || space->items[i].may_be_copy)
			return true;
	return false;
}

/* Unmapping is not reported, so a JIT that maps at ever new addresses would grow the space without end. */
static void drop_unmapped(struct opd_tasks *tasks, struct opd_process *process, uint32_t tid, uint64_t time)
{
	OPD_LISTED_MAPS struct opd_listed_maps maps = { 0 };
	struct opd_space *space = &process->space;
	size_t kept = 0, next = 0;

	opd_read_maps(tasks->files->host, tid, &maps);
	OP_EACH(mapping, space) {
		while (next < maps.count && maps.items[next].map.start + maps.items[next].map.size <= mapping->start)
			next++;
		bool is_listed = next < maps.count && maps.items[next].map.start < mapping->end;

		/* The newest may yet have samples on their way. */
		if (is_listed || !maps.count || (mapping->since + 10 * OP_MILLISECOND > time && kept < MANY_MAPPINGS))
			space->items[kept++] = *mapping;
		else
			opd_mapping_release(mapping);
	}
	process->pruned_to = space->count = kept;
}

static void apply_map(struct opd_tasks *tasks, const struct opd_record *record)
{
	struct opd_process *process = opd_tasks_thread(tasks, record->pid, record->tid)->process;

	if (process->read_at > record->time)
		return;
	if (process->space.count > OP_MAX(MANY_MAPPINGS, 2 * process->pruned_to))
		drop_unmapped(tasks, process, record->tid, record->time);
	struct opd_mapping mapping =
		opd_files_mapping(tasks->files, record->tid, &record->map, !tasks->files->host->is_recording);
	const struct opd_mapping *before = opd_space_find(&process->space, mapping.start);

	/* mprotect reports a mapping again. */
	mapping.since = before && before->backing == mapping.backing && shows_the_same(before, &mapping) ? before->since
	                                                                                                 : record->time;
	if (process->awaits_executable && mapping.backing->kind == OPD_BACKED_BY_FILE)
		set_executable(process, mapping.backing);
	mapping.may_be_copy = mapping.backing->kind == OPD_BACKED_BY_IMAGE && covers_file(&process->space, &mapping);
	add_mapping(tasks, process, mapping);
}

void opd_tasks_apply(struct opd_tasks *tasks, const struct opd_record *record)
{
	struct opd_thread *thread;

	if (record->type == OPD_GAP)
		tasks->gaps++;
	if (!is_real(record->pid) || !is_real(record->tid))
		return;
	switch (record->type) {
	case OPD_MAP:
		apply_map(tasks, record);
		break;
	case OPD_FORK:
		apply_fork(tasks, record);
		break;
	case OPD_EXEC:
		apply_exec(tasks, record);
		break;
	case OPD_RENAME:
	case OPD_RENAME_OR_EXEC:
		thread = opd_tasks_thread(tasks, record->pid, record->tid);
		set_comm(thread, record->comm);
		if (record->type == OPD_RENAME_OR_EXEC && tasks->files->host->is_recording) {
			thread->process->awaits_executable |= record->pid == record->tid;
		} else if (record->type == OPD_RENAME_OR_EXEC && record->pid == record->tid) {
			bool alive = read_process(tasks, thread->process, record->tid, record->time);

			thread->process->awaits_executable = !alive;
		}
		break;
	case OPD_EXIT:
		if ((thread = htab_find(tasks->threads, &record->tid)))
			thread->ended_in = tasks->sweeps;
		break;
	default:
		break;
	}
}

struct sweep {
	struct opd_tasks *tasks;
	bool ask_host;
};

static int sweep_one(void **slot, void *context)
{
	const struct sweep *sweep = context;
	struct opd_host *host = sweep->tasks->files->host;
	struct opd_thread *thread = *slot;

	if (thread->ended_in && thread->ended_in < sweep->tasks->sweeps) {
		if (!host->is_alive(host, thread->tid))
			return forget_thread(slot, sweep->tasks);
		/* The kernel reports an exit for a task that runs a set-ID program, too. */
		thread->ended_in = 0;
	}
	/* An exit can be lost, and a thread that calls exec gives up its TID without one. */
	if (!thread->ended_in && sweep->ask_host && is_real(thread->tid) && !host->is_alive(host, thread->tid))
		thread->ended_in = sweep->tasks->sweeps;
	return 1;
}

void opd_tasks_sweep(struct opd_tasks *tasks, bool ask_host)
{
	htab_traverse(tasks->threads, sweep_one, &(struct sweep){ tasks, ask_host });
	tasks->sweeps++;
}

static int list_images(void **slot, void *images)
{
	opd_space_images(&((struct opd_process *)*slot)->space, images);
	return 1;
}

void opd_tasks_images(const struct opd_tasks *tasks, struct opd_images *images)
{
	htab_traverse_noresize(tasks->processes, list_images, images);
}
