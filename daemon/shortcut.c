#include "daemon/shortcut.h"

/* The counter looks at a thread's cgroup again only when it sees its samples. */
#define LIFETIME (100 * OP_MILLISECOND)

static bool applies(const struct opd_shortcut *shortcut, const struct opd_record *record)
{
	return record->tid == shortcut->tid && record->pid == shortcut->pid && record->event == shortcut->event &&
	       record->sample.cpu == shortcut->cpu && record->sample.cgroup == shortcut->cgroup &&
	       record->time - shortcut->since < LIFETIME;
}

static void learn(struct opd_shortcut *shortcut, const struct opd_counter *counter, struct opd_thread *thread,
                  const struct opd_record *record)
{
	if (!thread || !applies(shortcut, record) || shortcut->thread != thread ||
	    shortcut->context != thread->context.index)
		*shortcut = (struct opd_shortcut){
			thread,      record->time,  record->sample.cgroup, record->pid,
			record->tid, record->event, record->sample.cpu,    thread ? thread->context.index : 0
		};
	if (!thread || record->sample.mode != OPD_USER || shortcut->count == OP_COUNT(shortcut->spans))
		return;
	const struct opd_mapping *mapping = opd_space_find(&thread->process->space, record->sample.address);
	uint32_t database = counter->frames.items->database;

	/* Any other image is a stopgap, which a later sample may not need. */
	if (mapping && mapping->backing->kind == OPD_BACKED_BY_FILE &&
	    counter->batch.images.items[database] == mapping->backing->latest) {
		shortcut->spans[shortcut->count++] =
			(struct opd_shortcut_span){ mapping->start, mapping->end - mapping->start, mapping->offset,
			                            database };
		shortcut->since = record->time;
	}
}

static void count_in_span(const struct opd_shortcut *shortcut, const struct opd_shortcut_span *span,
                          struct opd_counter *counter, const struct opd_record *record)
{
	counter->frames.count = 1;
	*counter->frames.items = (struct opd_frame){ .offset = record->sample.address - span->start + span->offset,
		                                     .database = span->database };
	if (counter->config->callgraph != OPD_NO_STACKS) {
		opd_count_callers(counter, shortcut->thread, record);
		opd_count_frames(counter, shortcut->thread, record->time, 1, record->sample.weight);
		return;
	}
	opd_pending_add(&counter->pending, &counter->batch.window,
	                &(struct opd_sample){ record->time, 1, record->sample.weight, shortcut->context, 1,
	                                      counter->frames.items },
	                false);
	counter->batch.window.events.items[record->event].stored++;
}

void opd_shortcut_count(struct opd_shortcut *shortcut, struct opd_counter *counter, const struct opd_record *record)
{
	size_t count = record->sample.mode == OPD_USER && applies(shortcut, record) ? shortcut->count : 0;

	for (const struct opd_shortcut_span *span = shortcut->spans; span < shortcut->spans + count; span++) {
		if (record->sample.address - span->start < span->size) {
			count_in_span(shortcut, span, counter, record);
			return;
		}
	}
	learn(shortcut, counter, opd_count_sample(counter, record), record);
}
