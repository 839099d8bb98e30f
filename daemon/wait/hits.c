#include "daemon/wait/hits.h"

#include "daemon/probe/scope.h"
#include "daemon/wait/locks.h"
#include "libop/naming.h"

#include <linux/perf_event.h>
#include <unistd.h>

enum { MAX_CALLS = 1 << 16 };

struct story {
	struct opd_identity who;
	struct opd_calls calls;
	struct opd_holds holds;
	int result;                  /* at the last place where the innermost call may have ended */
	const struct opd_site *site; /* of the last record */
	uint64_t turn;               /* likewise */
};

struct opd_hits {
	struct opd_counter *counter;
	const struct opd_probes *probes;
	struct opd_by_thread stories;
	struct opd_locks locks;
	uint32_t own_pids[2];
	bool awaits_exec;
	uint64_t now, hits, foreign_hits; /* the last two since the last flush */
};

static void destroy_story(void *entry)
{
	struct story *story = entry;

	free(story->calls.items);
	free(story->holds.items);
	free(story);
}

struct opd_hits *opd_hits_create(struct opd_counter *counter, const struct opd_probes *probes)
{
	struct opd_hits *hits = xmalloc(sizeof(*hits));

	*hits = (struct opd_hits){ counter, probes, .own_pids = { getpid(), getppid() },
		                   .awaits_exec = counter->config->scope == OPD_COMMAND };
	opd_by_thread_init(&hits->stories, sizeof(struct story), destroy_story);
	opd_locks_init(&hits->locks);
	return hits;
}

static struct opd_call *innermost(const struct story *story)
{
	return story->calls.count ? &story->calls.items[story->calls.count - 1] : NULL;
}

/* `ended` is 0 if it was not seen to; then the last place where it may have ended was where it did. */
static void pop(struct opd_hits *hits, struct story *story, uint64_t ended)
{
	const struct opd_timer timer = { hits->counter, hits->probes, &story->who, hits->now };
	struct opd_call *call = &story->calls.items[story->calls.count - 1];

	ended = ended ? ended : call->may_have_ended;
	if (call->attempt)
		opd_locks_leave(&hits->locks, &timer, &story->holds, call->attempt, ended, story->result);
	opd_calls_pop(&timer, &story->calls, ended);
}

static bool end_story(void *context, void *entry)
{
	struct story *story = entry;

	while (story->calls.count)
		pop(context, story, 0);
	opd_locks_abandon(&((struct opd_hits *)context)->locks, &story->holds);
	return false;
}

/* At its end, or the recording's, a thread may be waiting still, as in a deadlock. */
static bool finish_story(void *context, void *entry)
{
	struct opd_hits *hits = context;
	struct story *story = entry;
	const struct opd_call *call = innermost(story);

	if (call && call->attempt && !call->may_have_ended)
		opd_locks_cut_short(&(struct opd_timer){ hits->counter, hits->probes, &story->who, hits->now },
		                    call->attempt);
	return end_story(hits, story);
}

void opd_hits_destroy(struct opd_hits *hits)
{
	if (!hits)
		return;
	opd_by_thread_visit(&hits->stories, end_story, hits);
	opd_by_thread_deinit(&hits->stories);
	opd_locks_deinit(&hits->locks);
	free(hits);
}

static void pop_deeper(struct opd_hits *hits, struct story *story, uint64_t sp)
{
	while (innermost(story) && innermost(story)->sp < sp)
		pop(hits, story, 0);
}

static void enter(struct opd_hits *hits, struct story *story, struct opd_thread *thread,
                  const struct opd_record *record, const struct opd_function *function,
                  const struct opd_unwinding *state)
{
	const struct opd_timer timer = { hits->counter, hits->probes, &story->who, record->time };
	const struct op_arch *arch = state->arch;
	const uint64_t *registers = state->registers.value;
	struct op_cursor stack = state->stack;
	struct opd_call call = { function, registers[arch->sp],
		                 arch->link == OP_NO_SLOT ? op_read_uint(&stack, arch->word)
		                                          : registers[arch->link] & arch->address_mask,
		                 record->time };
	struct opd_counter *counter = hits->counter;

	/* At the same depth, it is a loop's next round, a tail call, or the successor of a call that never returned. */
	pop_deeper(hits, story, call.sp);
	for (struct opd_call *last; function->has_return && (last = innermost(story)) && last->sp == call.sp;
	     pop(hits, story, 0)) {
		bool goes_on = !last->may_have_ended &&
		               (last->return_address == call.return_address || last->function->is_hijacked);

		if (goes_on && last->function == function && function->loops_to_entry)
			return;
		if (goes_on && last->function != function)
			break;
	}
	bool is_inner = innermost(story) && innermost(story)->attempt &&
	                !innermost(story)->may_have_ended; /* one lock function has called another */

	counter->frames.count = 0;
	if ((function->name || (counter->config->callgraph && function->lock_action == OPD_LOCK)) &&
	    opd_count_trace(counter, thread, record))
		return;
	struct opd_image *image = function->name ? counter->batch.images.items[counter->frames.items->database] : NULL;

	if (function->name)
		opd_count_frames(counter, thread, record->time, 1, 1);
	if (function->lock_action && !is_inner)
		call.attempt =
			opd_locks_enter(&hits->locks, &timer, &story->holds, &call,
		                        (uint64_t[]){ registers[arch->arguments[0]], registers[arch->arguments[1]] });
	*OP_PUSH(&story->calls) = call;
	if (image)
		opd_calls_count(&timer, &story->calls, image);
	if (!function->has_return || story->calls.count > MAX_CALLS)
		pop(hits, story, 0);
}

static void leave(struct opd_hits *hits, struct story *story, enum opd_leaving leaving,
                  const struct opd_unwinding *state)
{
	const struct op_arch *arch = state->arch;
	/* After a return, the return address has been popped. */
	uint64_t sp = state->registers.value[arch->sp] -
	              (leaving == OPD_HAS_LEFT && arch->link == OP_NO_SLOT ? arch->word : 0);

	pop_deeper(hits, story, sp);
	story->result = (int)state->registers.value[arch->result];
	for (size_t i = story->calls.count; i-- && story->calls.items[i].sp == sp;) {
		if (leaving == OPD_MAY_LEAVE)
			story->calls.items[i].may_have_ended = hits->now;
		else
			pop(hits, story, hits->now);
	}
}

/* With operf, the tracking knows only the tasks that it follows. */
static struct opd_thread *thread_in_scope(struct opd_hits *hits, const struct opd_record *record)
{
	struct opd_counter *counter = hits->counter;
	struct opd_thread *thread = opd_config_follows_tasks(counter->config)
	                                    ? opd_tasks_find(&counter->tasks, record->tid)
	                                    : opd_tasks_thread(&counter->tasks, record->pid, record->tid);

	if (!thread || hits->awaits_exec || (counter->config->pids.count && !thread->process->selected) ||
	    opd_count_select(counter, thread, record))
		return NULL;
	/* --image takes a program, or the calls within a library. */
	const struct opd_mapping *code =
		thread->context.selected ? NULL : opd_space_find(&thread->process->space, record->sample.address);

	return thread->context.selected || opd_by_thread_find(&hits->stories, record->tid) ||
	                       (code && op_path_matches(&counter->config->images, code->backing->name))
	               ? thread
	               : NULL;
}

static void take_hit(struct opd_hits *hits, const struct opd_record *record)
{
	const struct odb_entry *known = odb_counts_find(&hits->probes->ids, record->sample.id, 0);
	const struct op_arch *arch = hits->counter->unwinder.arch;
	struct opd_unwinding state;

	if (!known || record->pid == hits->own_pids[0] || record->pid == hits->own_pids[1])
		return;
	const struct opd_site *site = &hits->probes->sites.items[known->count - 1];
	struct opd_thread *thread = thread_in_scope(hits, record);

	hits->foreign_hits += !thread && known->weight < hits->probes->cpus;
	if (!thread)
		return;
	struct story *story = opd_by_thread_enter(&hits->stories, record);
	bool is_same_hit = site == story->site && known->weight > story->turn;

	story->site = site;
	story->turn = known->weight;
	if (is_same_hit)
		return;
	hits->hits++;
	opd_unwinding_init(&state,
	                   record->sample.stack.abi == PERF_SAMPLE_REGS_ABI_32 && arch->narrow ? arch->narrow : arch,
	                   &record->sample.stack);
	if (site->enters)
		enter(hits, story, thread, record, &hits->probes->functions.items[site->enters - 1], &state);
	if (site->leaving)
		leave(hits, story, site->leaving, &state);
}

static bool maps_in_scope(struct opd_hits *hits, const struct opd_record *record)
{
	const struct opd_config *config = hits->counter->config;
	const struct opd_thread *thread =
		opd_identity_thread(hits->counter, &(struct opd_identity){ record->tid, record->pid },
	                            hits->probes->hit_event, record->time);

	return thread && (!config->pids.count || thread->process->selected) &&
	       (thread->context.selected || op_path_matches(&config->images, record->map.path));
}

/* Probes are set at the start, in the files of that time; this process can set no more. */
static void check_mapping(struct opd_hits *hits, const struct opd_record *record)
{
	struct op_strings *notes = &hits->counter->batch.window.notes;
	const char *path = record->map.path;
	bool is_successor = false;

	OP_EACH(file, &hits->probes->files) {
		if (!record->map.inode || (uint32_t)file->inode == (uint32_t)record->map.inode)
			return;
		is_successor |= strcmp(opd_probes_text(hits->probes, file->name), path) == 0;
	}
	bool has_locks =
		hits->counter->config->locks && opd_is_thread_library(path) && !op_after(lbasename(path), "libpthread");

	if (!(is_successor || has_locks) || !maps_in_scope(hits, record))
		return;
	if (is_successor)
		op_note(notes, "another %s than the probed one has run" ODB_INCOMPLETE "start again to probe it", path);
	else
		op_note(notes, "locks in %s were not probed, since it was mapped only later; use --pid on its process",
		        path);
}

void opd_hits_take(struct opd_hits *hits, const struct opd_record *record)
{
	struct story *story = record->type == OPD_EXIT || record->type == OPD_EXEC
	                              ? opd_by_thread_find(&hits->stories, record->tid)
	                              : NULL;

	hits->now = record->time ? record->time : hits->now;
	hits->awaits_exec &= record->type != OPD_EXEC && record->type != OPD_RENAME_OR_EXEC;
	if (story) {
		finish_story(hits, story);
		opd_by_thread_remove(&hits->stories, record->tid);
	} else if (record->type == OPD_HIT) {
		take_hit(hits, record);
	} else if (record->type == OPD_MAP) {
		check_mapping(hits, record);
	} else if (record->type == OPD_TALLY && record->event == hits->probes->hit_event &&
	           record->tally.kind == ODB_LOST) {
		op_note(&hits->counter->batch.window.notes,
		        "hits of probes were lost" ODB_INCOMPLETE "raise --buffer-size, or probe less");
		opd_by_thread_visit(&hits->stories, end_story, hits);
	}
}

void opd_hits_flush(struct opd_hits *hits, bool is_last, uint64_t now)
{
	if (is_last) {
		hits->now = OP_MAX(hits->now, now);
		opd_by_thread_visit(&hits->stories, finish_story, hits);
	}
	opd_count_tally(hits->counter, hits->probes->hit_event, ODB_INCIDENT, ODB_PROBE_HIT, hits->hits);
	opd_count_tally(hits->counter, hits->probes->hit_event, ODB_INCIDENT, ODB_FOREIGN_PROBE_HIT,
	                hits->foreign_hits);
	hits->hits = hits->foreign_hits = 0;
}

static bool goes_on(void *context, void *entry)
{
	const struct story *story = entry;

	return opd_tasks_find(&((struct opd_hits *)context)->counter->tasks, story->who.tid) ||
	       end_story(context, entry);
}

void opd_hits_sweep(struct opd_hits *hits)
{
	opd_by_thread_visit(&hits->stories, goes_on, hits);
}
