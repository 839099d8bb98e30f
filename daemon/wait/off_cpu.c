#include "daemon/wait/off_cpu.h"

#include "daemon/wait/by_thread.h"

#include <unistd.h>

struct sleeper {
	struct opd_identity who;
	uint64_t since; /* 0 while it runs */
	struct opd_held_stack stack;
};

struct opd_off_cpu {
	struct opd_counter *counter;
	struct opd_by_thread sleepers;
	uint32_t event, own_pids[2];
	uint64_t now;
};

static void destroy_sleeper(void *entry)
{
	struct sleeper *sleeper = entry;

	opd_stack_release(&sleeper->stack);
	free(sleeper->stack.items);
	free(sleeper);
}

struct opd_off_cpu *opd_off_cpu_create(struct opd_counter *counter)
{
	struct opd_off_cpu *self = xmalloc(sizeof(*self));

	*self = (struct opd_off_cpu){ counter, .event = UINT32_MAX, .own_pids = { getpid(), getppid() } };
	opd_by_thread_init(&self->sleepers, sizeof(struct sleeper), destroy_sleeper);
	return self;
}

void opd_off_cpu_destroy(struct opd_off_cpu *self)
{
	if (self)
		opd_by_thread_deinit(&self->sleepers);
	free(self);
}

/* Every stack ends in the scheduler. What called that tells what the thread waits for. */
static size_t scheduler_frames(const struct opd_counter *counter, const struct opd_record *record)
{
	const struct op_range *scheduler = &counter->kernel.scheduler;
	size_t count = 0;

	for (size_t i = 0; i <= counter->kernel_callers.count && i + 1 < counter->frames.count; i++) {
		uint64_t address = i ? counter->kernel_callers.items[i - 1] : record->sample.address;

		if (address >= scheduler->start && address < scheduler->end)
			count = i + 1;
		else if (count)
			break;
	}
	return count;
}

static void begin(struct opd_off_cpu *self, const struct opd_record *record)
{
	struct opd_counter *counter = self->counter;

	self->event = record->event;
	if (!record->pid || record->pid == UINT32_MAX || record->pid == self->own_pids[0] ||
	    record->pid == self->own_pids[1])
		return;
	struct opd_thread *thread = opd_tasks_thread(&counter->tasks, record->pid, record->tid);

	/* The kernel's own threads sleep for want of work. */
	if (thread->ended_in || (thread->process->in_kernel && !counter->config->keep_idle) ||
	    opd_count_select(counter, thread, record) || opd_count_trace(counter, thread, record))
		return;
	struct sleeper *sleeper = opd_by_thread_enter(&self->sleepers, record);

	sleeper->since = record->time;
	opd_stack_hold(counter, scheduler_frames(counter, record), &sleeper->stack);
}

static bool count_until_now(void *context, void *entry)
{
	struct opd_off_cpu *self = context;
	struct sleeper *sleeper = entry;
	struct opd_thread *thread = sleeper->since && sleeper->since < self->now
	                                    ? opd_identity_thread(self->counter, &sleeper->who, self->event, self->now)
	                                    : NULL;

	if (thread) {
		opd_stack_restore(self->counter, &sleeper->stack);
		opd_count_frames(self->counter, thread, sleeper->since, opd_microseconds(self->now - sleeper->since),
		                 self->now - sleeper->since);
		sleeper->since = self->now;
	}
	return true;
}

static bool forget(void *self, void *entry)
{
	return false;
}

void opd_off_cpu_take(struct opd_off_cpu *self, const struct opd_record *record)
{
	struct sleeper *sleeper = record->type == OPD_RESUMED || record->type == OPD_PREEMPTED
	                                  ? opd_by_thread_find(&self->sleepers, record->tid)
	                                  : NULL;

	self->now = record->time;
	if (sleeper && record->type == OPD_RESUMED)
		count_until_now(self, sleeper);
	if (sleeper)
		sleeper->since = 0;
	else if (record->type == OPD_BLOCKING)
		begin(self, record);
	else if (record->type == OPD_EXIT)
		opd_by_thread_remove(&self->sleepers, record->tid);
	/* Any of them may have been woken in the records that were lost. */
	else if (record->type == OPD_TALLY && record->event == self->event && record->tally.kind == ODB_LOST)
		opd_by_thread_visit(&self->sleepers, forget, NULL);
}

void opd_off_cpu_flush(struct opd_off_cpu *self, uint64_t now)
{
	self->now = now;
	opd_by_thread_visit(&self->sleepers, count_until_now, self);
}

static bool is_blocked(void *context, void *entry)
{
	const struct sleeper *sleeper = entry;

	return sleeper->since && opd_tasks_find(&((struct opd_off_cpu *)context)->counter->tasks, sleeper->who.tid);
}

void opd_off_cpu_sweep(struct opd_off_cpu *self)
{
	opd_by_thread_visit(&self->sleepers, is_blocked, self);
}
