#include "daemon/wait/calls.h"

static bool is_same_function(const struct opd_call *a, const struct opd_call *b)
{
	return a->image == b->image && a->function->offset == b->function->offset;
}

/* A path has each function once, so this goes no deeper than there are functions. */
static uint32_t node_of(const struct opd_timer *timer, struct opd_calls *calls, struct opd_call *call)
{
	struct opd_counter *counter = timer->counter;
	struct odb_window *window = &counter->batch.window;

	call = call->outermost ? &calls->items[call->outermost - 1] : call;
	if (call->batch != counter->batch_number) {
		uint32_t parent = call->caller ? node_of(timer, calls, &calls->items[call->caller - 1]) : 0;
		uint32_t name =
			op_intern_text(&window->texts, opd_probes_text(timer->probes, call->function->name)) + 1;

		call->node = odb_stacks_node(&window->stacks,
		                             (struct odb_node){ call->function->offset, parent,
		                                                opd_count_image(counter, call->image), name });
		call->batch = counter->batch_number;
	}
	return call->node;
}

static struct odb_timing *timing_of(const struct opd_timer *timer, struct opd_calls *calls, struct opd_call *call)
{
	const struct opd_thread *thread =
		opd_identity_thread(timer->counter, timer->who, timer->probes->call_event, timer->now);

	if (!thread)
		return NULL;
	uint32_t node = node_of(timer, calls, call) - 1;

	return odb_timings_entry(&timer->counter->batch.window.timings,
	                         &(struct odb_timing_key){ ODB_CALL, thread->context.index, node, node });
}

void opd_calls_count(const struct opd_timer *timer, struct opd_calls *calls, struct opd_image *image)
{
	struct opd_call *call = &calls->items[calls->count - 1];

	call->image = opd_image_retain(image);
	for (size_t below = calls->count - 1; below && !call->caller; below--)
		call->caller = calls->items[below - 1].image ? below : 0;
	for (uint32_t below = call->caller; below && !call->outer; below = calls->items[below - 1].caller)
		call->outer = is_same_function(&calls->items[below - 1], call) ? below : 0;
	if (call->outer)
		call->outermost =
			calls->items[call->outer - 1].outermost ? calls->items[call->outer - 1].outermost : call->outer;
	struct odb_timing *timing = timing_of(timer, calls, call);

	if (timing)
		timing->counts[ODB_CALLS]++;
}

void opd_calls_pop(const struct opd_timer *timer, struct opd_calls *calls, uint64_t ended)
{
	struct opd_call *call = &calls->items[calls->count - 1];
	uint64_t duration = ended ? ended - OP_MIN(call->began, ended) : 0;
	struct odb_timing *timing = call->image && (ended || call->in_itself) ? timing_of(timer, calls, call) : NULL;

	/* What a call that is given up has seen of others goes to those below it. */
	if (call->caller)
		calls->items[call->caller - 1].in_callees += ended ? duration : call->in_callees;
	if (call->outer)
		calls->items[call->outer - 1].in_itself += ended ? duration : call->in_itself;
	else if (timing)
		timing->counts[ODB_TOTAL_TIME] += ended ? duration : call->in_itself;
	if (timing && ended) {
		timing->counts[ODB_SELF_TIME] += duration - OP_MIN(call->in_callees, duration);
		odb_histogram_note(&timing->times[ODB_DURATIONS], duration);
	}
	opd_image_release(call->image);
	calls->count--;
}
