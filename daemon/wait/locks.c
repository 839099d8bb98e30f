#include "daemon/wait/locks.h"

#include <errno.h>
#include <hashtab.h>

/* A thread that never unlocks, as when another does that for it, must not grow for ever. */
enum { MAX_HOLDS = 1024 };

struct lock {
	uint64_t pid, address; /* first, as the key */
	unsigned attempts;     /* that refer to it: waits and holds */
	unsigned readers, writers;
	uint64_t changes[2]; /* of hands: by anyone, and by writers */
};

/* A wait, and then the hold that follows it. */
struct opd_attempt {
	struct lock *lock;
	const struct opd_function *function;
	struct opd_location near, site; /* each with a reference to its image */
	struct opd_held_stack stack;
	uint64_t since, changes;
	bool found_it_taken;
	unsigned depth; /* of a recursive mutex */
};

static hashval_t hash_lock(const void *entry)
{
	return iterative_hash(entry, 2 * sizeof(uint64_t), 0);
}

static int same_lock(const void *a, const void *b)
{
	return memcmp(a, b, 2 * sizeof(uint64_t)) == 0;
}

void opd_locks_init(struct opd_locks *locks)
{
	locks->table = htab_create(64, hash_lock, same_lock, free);
}

void opd_locks_deinit(struct opd_locks *locks)
{
	htab_delete(locks->table);
}

/* A lock in a file's data lies above that file's code. */
static struct opd_location locate_lock(struct opd_counter *counter, struct opd_thread *thread, uint64_t address,
                                       uint64_t time)
{
	const struct opd_space *space = &thread->process->space;
	size_t rank = OP_RANK(space, start, address);
	struct opd_mapping *code =
		rank && space->items[rank - 1].backing->kind == OPD_BACKED_BY_FILE ? &space->items[rank - 1] : NULL;

	if (!code || address - code->start > INT32_MAX)
		return (struct opd_location){ counter->nowhere[OPD_UNMAPPED] };
	return (struct opd_location){ opd_files_bind(&counter->files, thread->tid, code, time),
		                      opd_mapping_offset(code, address) };
}

static struct opd_attempt *create_attempt(struct opd_locks *locks, const struct opd_timer *timer,
                                          const struct opd_call *call, uint64_t address)
{
	struct opd_counter *counter = timer->counter;
	struct opd_thread *thread = opd_tasks_find(&counter->tasks, timer->who->tid);
	struct lock key = { timer->who->pid, address };
	void **slot = htab_find_slot(locks->table, &key, INSERT);
	struct opd_attempt *attempt = xmalloc(sizeof(*attempt));

	*slot = *slot ? *slot : xmemdup(&key, sizeof(key), sizeof(key));
	*attempt = (struct opd_attempt){ *slot, call->function, locate_lock(counter, thread, address, timer->now),
		                         opd_count_locate(counter, thread, call->return_address - 1, timer->now),
		                         .since = timer->now };
	attempt->lock->attempts++;
	opd_image_retain(attempt->near.image);
	opd_image_retain(attempt->site.image);
	return attempt;
}

static void destroy_attempt(struct opd_locks *locks, struct opd_attempt *attempt)
{
	if (!--attempt->lock->attempts)
		htab_remove_elt(locks->table, attempt->lock);
	opd_image_release(attempt->near.image);
	opd_image_release(attempt->site.image);
	opd_stack_release(&attempt->stack);
	free(attempt->stack.items);
	free(attempt);
}

static uint32_t node_at(struct opd_counter *counter, const struct opd_location *at)
{
	return odb_stacks_node(&counter->batch.window.stacks,
	                       (struct odb_node){ at->offset, 0, opd_count_image(counter, at->image) }) -
	       1;
}

/* Adds to the figures of the attempt's lock, thread and call site. */
static void note(const struct opd_timer *timer, const struct opd_attempt *attempt, const uint64_t *counts,
                 int histogram, uint64_t nanoseconds)
{
	struct opd_counter *counter = timer->counter;
	const struct opd_thread *thread =
		opd_identity_thread(counter, timer->who, timer->probes->wait_event, timer->now);

	if (!thread)
		return;
	struct odb_timing_key key = { attempt->function->lock_kind,
		                      thread->context.index,
		                      node_at(counter, &attempt->near),
		                      node_at(counter, &attempt->site),
		                      attempt->lock->pid,
		                      timer->who->tid,
		                      attempt->lock->address };
	struct odb_timing *timing = odb_timings_entry(&counter->batch.window.timings, &key);

	for (size_t i = 0; i < ODB_TIMING_COUNTS; i++)
		timing->counts[i] += counts[i];
	if (histogram >= 0)
		odb_histogram_note(&timing->times[histogram], nanoseconds);
}

static struct opd_attempt **find_hold(const struct opd_holds *holds, uint64_t address)
{
	for (size_t i = holds->count; i--;)
		if (holds->items[i]->lock->address == address)
			return &holds->items[i];
	return NULL;
}

static void change_hands(const struct opd_attempt *hold, int by)
{
	*(hold->function->is_shared ? &hold->lock->readers : &hold->lock->writers) += by;
	hold->lock->changes[0]++;
	hold->lock->changes[1] += !hold->function->is_shared;
}

static void drop_hold(struct opd_locks *locks, struct opd_holds *holds, struct opd_attempt **hold)
{
	change_hands(*hold, -1);
	destroy_attempt(locks, *hold);
	memmove(hold, hold + 1, (holds->items + --holds->count - hold) * OP_ITEM_SIZE(holds));
}

/* A release counts for the call site that took the lock; if that was not seen, for its own. */
static void release(struct opd_locks *locks, const struct opd_timer *timer, struct opd_holds *holds,
                    const struct opd_call *call, uint64_t address)
{
	const uint64_t released[ODB_TIMING_COUNTS] = { [ODB_RELEASED] = 1 };
	struct opd_attempt **hold = find_hold(holds, address);

	if (!hold) {
		struct opd_attempt *unseen = create_attempt(locks, timer, call, address);

		change_hands(unseen, 0);
		note(timer, unseen, released, -1, 0);
		destroy_attempt(locks, unseen);
	} else if ((*hold)->depth) {
		(*hold)->depth--;
		note(timer, *hold, released, -1, 0);
	} else {
		note(timer, *hold, released, ODB_HOLDS, timer->now - OP_MIN((*hold)->since, timer->now));
		drop_hold(locks, holds, hold);
	}
}

struct opd_attempt *opd_locks_enter(struct opd_locks *locks, const struct opd_timer *timer, struct opd_holds *holds,
                                    const struct opd_call *call, const uint64_t *arguments)
{
	enum opd_lock_action action = call->function->lock_action;
	uint64_t address = arguments[action == OPD_CONDITION_WAIT];

	if (action == OPD_UNLOCK || action == OPD_CONDITION_WAIT)
		release(locks, timer, holds, call, address);
	if (action == OPD_UNLOCK)
		return NULL;
	struct opd_attempt *attempt = create_attempt(locks, timer, call, address);
	bool is_shared = call->function->is_shared;

	attempt->changes = attempt->lock->changes[is_shared];
	attempt->found_it_taken = attempt->lock->writers || (attempt->lock->readers && !is_shared);
	if (timer->counter->frames.count > 1)
		opd_stack_hold(timer->counter, 1, &attempt->stack);
	if (action != OPD_CONDITION_WAIT)
		note(timer, attempt, (uint64_t[ODB_TIMING_COUNTS]){ [ODB_ATTEMPTED] = 1 }, -1, 0);
	return attempt;
}

static void count_wait(const struct opd_timer *timer, struct opd_attempt *attempt, uint64_t nanoseconds)
{
	struct opd_thread *thread =
		opd_identity_thread(timer->counter, timer->who, timer->probes->wait_event, timer->now);

	if (!thread)
		return;
	opd_stack_restore(timer->counter,
	                  attempt->stack.count ? &attempt->stack : &(struct opd_held_stack){ &attempt->site, 1 });
	opd_count_frames(timer->counter, thread, attempt->since, opd_microseconds(nanoseconds), nanoseconds);
}

static bool has_met_another(const struct opd_attempt *attempt)
{
	return attempt->found_it_taken || attempt->changes != attempt->lock->changes[attempt->function->is_shared];
}

void opd_locks_cut_short(const struct opd_timer *timer, struct opd_attempt *attempt)
{
	uint64_t wait = timer->now - OP_MIN(attempt->since, timer->now);

	if (attempt->function->lock_action != OPD_LOCK)
		return;
	note(timer, attempt, (uint64_t[ODB_TIMING_COUNTS]){ [ODB_CONTENDED] = has_met_another(attempt) }, ODB_WAITS,
	     wait);
	if (has_met_another(attempt))
		count_wait(timer, attempt, wait);
}

void opd_locks_leave(struct opd_locks *locks, const struct opd_timer *timer, struct opd_holds *holds,
                     struct opd_attempt *attempt, uint64_t ended, int result)
{
	const struct opd_function *function = attempt->function;
	struct opd_attempt **held = find_hold(holds, attempt->lock->address);
	/* The wait for a condition is none for its mutex, which is taken again even when that times out. */
	bool is_condition = function->lock_action == OPD_CONDITION_WAIT, waits = function->lock_action == OPD_LOCK;
	bool has_it = !result || result == EOWNERDEAD || (is_condition && result == ETIMEDOUT);
	bool contended = waits && !held && has_met_another(attempt);
	uint64_t wait = ended - OP_MIN(attempt->since, ended);

	if (ended)
		note(timer, attempt, (uint64_t[]){ is_condition, !has_it, has_it, contended, 0 },
		     waits ? ODB_WAITS : -1, wait);
	if (ended && contended)
		count_wait(timer, attempt, wait);
	if (ended && has_it && held)
		(*held)->depth++;
	if (!ended || !has_it || held) {
		destroy_attempt(locks, attempt);
		return;
	}
	if (holds->count == MAX_HOLDS)
		drop_hold(locks, holds, holds->items);
	opd_stack_release(&attempt->stack);
	attempt->since = ended;
	change_hands(attempt, 1);
	*OP_PUSH(holds) = attempt;
}

void opd_locks_abandon(struct opd_locks *locks, struct opd_holds *holds)
{
	while (holds->count)
		drop_hold(locks, holds, &holds->items[holds->count - 1]);
}
