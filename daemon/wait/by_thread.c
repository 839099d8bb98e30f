#include "daemon/wait/by_thread.h"

#include <hashtab.h>

struct visit {
	struct htab *table;
	bool (*visit)(void *self, void *entry);
	void *self;
};

void opd_by_thread_init(struct opd_by_thread *threads, size_t size, void (*destroy)(void *entry))
{
	*threads = (struct opd_by_thread){ opd_id_table_create(destroy), size };
}

void opd_by_thread_deinit(struct opd_by_thread *threads)
{
	htab_delete(threads->table);
}

void *opd_by_thread_find(const struct opd_by_thread *threads, uint32_t tid)
{
	return htab_find(threads->table, &tid);
}

void *opd_by_thread_enter(struct opd_by_thread *threads, const struct opd_record *sample)
{
	void **slot = htab_find_slot(threads->table, &sample->tid, INSERT);
	struct opd_identity *who = *slot ? *slot : xcalloc(1, threads->size);

	*who = (struct opd_identity){ sample->tid, sample->pid, sample->sample.cpu, sample->sample.cgroup };
	return *slot = who;
}

void opd_by_thread_remove(struct opd_by_thread *threads, uint32_t tid)
{
	if (opd_by_thread_find(threads, tid))
		htab_remove_elt(threads->table, &tid);
}

static int visit_slot(void **slot, void *context)
{
	const struct visit *visit = context;

	if (!visit->visit(visit->self, *slot))
		htab_clear_slot(visit->table, slot);
	return 1;
}

void opd_by_thread_visit(struct opd_by_thread *threads, bool (*visit)(void *self, void *entry), void *self)
{
	htab_traverse(threads->table, visit_slot, &(struct visit){ threads->table, visit, self });
}

struct opd_thread *opd_identity_thread(struct opd_counter *counter, const struct opd_identity *who, uint32_t event,
                                       uint64_t time)
{
	struct opd_record sample = { OPD_SAMPLE, who->pid, who->tid,
		                     event,      time,     .sample = { .cgroup = who->cgroup, .cpu = who->cpu } };
	struct opd_thread *thread = opd_tasks_find(&counter->tasks, who->tid);

	return thread && thread->process->pid == who->pid && !opd_count_select(counter, thread, &sample) ? thread
	                                                                                                 : NULL;
}
