#include "daemon/unwind/chain.h"

#include "daemon/unwind/frames.h"
#include "daemon/unwind/prologue.h"

#include <linux/perf_event.h>

/* What the innermost function has done so far. */
struct progress {
	bool is_known;
	bool has_saved_link, has_frame;
	bool is_outermost;
};

/* A chain begins again behind a marker where a signal or an interrupt came in. */
static bool is_marker(uint64_t entry)
{
	return entry >= (uint64_t)PERF_CONTEXT_MAX;
}

static uint64_t peek(struct op_cursor chain, size_t index)
{
	op_read_bytes(&chain, 8 * index);
	return op_read_uint(&chain, 8);
}

static struct progress progress_at(const struct op_arch *arch, const struct opd_rules *rules,
                                   const struct opd_rule *rule)
{
	if (rules && rule->kind == OPD_CALLER_RULE)
		return (struct progress){ true, rules->recipes.items[rule->first].kind != OPD_FROM_SLOT,
			                  rule->cfa.kind != OPD_FROM_SLOT || rule->cfa.source != arch->sp ||
			                          rule->cfa.offset };
	bool is_set_up = rule->kind == OPD_CHAIN_RULE && !rule->at_return;

	return (struct progress){ rule->kind == OPD_CHAIN_RULE || rule->kind == OPD_STUB, is_set_up, is_set_up,
		                  rule->kind == OPD_OUTERMOST };
}

struct user_walk {
	struct opd_unwinder *unwinder;
	struct opd_thread *thread;
	const struct opd_record *record;
	size_t limit;
	struct opd_user_frames *frames;
};

static bool add_frame(const struct user_walk *walk, uint64_t address)
{
	struct opd_user_frames *frames = walk->frames;

	OP_RESERVE(frames, 1);
	struct opd_user_frame *frame = &frames->items[frames->count];

	frame->mapping = frames->count ? frame[-1].mapping : NULL;
	frame->image = frames->count ? frame[-1].image : NULL;
	if (frames->count == walk->limit ||
	    !(opd_frame_move(frame, address) ||
	      opd_frame_locate(walk->unwinder, walk->thread, address, walk->record->time, frame)))
		return false;
	frames->count++;
	return true;
}

/* Of the last frame added. */
static struct progress last_progress(const struct user_walk *walk, struct opd_rules **rules)
{
	const struct opd_user_frame *frame = &walk->frames->items[walk->frames->count - 1];

	*rules = opd_frame_rules(walk->unwinder, frame);
	struct opd_rule rule = opd_frame_rule(walk->unwinder, walk->thread, *rules, frame, frame->offset, false);

	return progress_at(*rules ? (*rules)->arch : walk->unwinder->arch, *rules, &rule);
}

/* After the PC come the link register, and then the slot in which the function saves it, whether it has or not. */
static bool settle_back_chain(const struct user_walk *walk, uint64_t pc, struct op_cursor *chain)
{
	const struct opd_user_frame frame = walk->frames->items[walk->frames->count - 1];
	uint64_t link = op_read_uint(chain, 8), saved = peek(*chain, 0);
	struct opd_rules *rules;
	struct progress progress = last_progress(walk, &rules);

	if (is_marker(link) || is_marker(saved) || chain->bad)
		return false;
	if (link == saved || (progress.has_saved_link && progress.has_frame)) {
		/* Without a frame, the next entry is the caller's own slot: the caller has called itself. */
		return !progress.is_known || progress.has_frame || add_frame(walk, link - 1);
	}
	/* It points into the function itself once that has made a call, or has read its own address. */
	if (!progress.is_known || (rules && opd_is_one_function(rules, frame.mapping->backing->pin, frame.offset,
	                                                        frame.offset + (link - 1 - pc))))
		return false;
	op_read_bytes(chain, progress.has_frame ? 8 : 0);
	return add_frame(walk, link - 1);
}

/* Frame pointers lead past the caller of a function that has not stored the link register. */
static bool settle_frame_pointers(const struct user_walk *walk)
{
	const struct opd_stack *stack = &walk->record->sample.stack;
	const struct op_arch *arch = walk->unwinder->arch;
	struct opd_unwinding state;
	struct opd_rules *rules;

	opd_unwinding_init(&state, arch, stack);
	if (!(state.registers.known >> arch->link & 1) || stack->abi == PERF_SAMPLE_REGS_ABI_32)
		return true;
	struct progress progress = last_progress(walk, &rules);

	return !progress.is_known || progress.has_saved_link ||
	       add_frame(walk, (state.registers.value[arch->link] & arch->address_mask) - 1);
}

bool opd_follow_user_chain(struct opd_unwinder *unwinder, struct opd_thread *thread, const struct opd_record *record,
                           size_t limit, struct opd_user_frames *frames)
{
	const struct user_walk walk = { unwinder, thread, record, limit, frames };
	const struct op_arch *arch = unwinder->arch;
	bool has_back_chain = arch && arch->chain == OP_BACK_CHAIN, is_innermost = true;
	struct op_cursor chain = record->sample.stack.user_chain;
	struct opd_rules *rules;

	for (uint64_t entry; (entry = op_read_uint(&chain, 8)); is_innermost = is_marker(entry)) {
		if (is_marker(entry))
			continue;
		if (!add_frame(&walk, entry - !is_innermost))
			return false;
		if (is_innermost && has_back_chain && !settle_back_chain(&walk, entry, &chain))
			return false;
		if (is_innermost && arch && !has_back_chain && arch->link != OP_NO_SLOT &&
		    !settle_frame_pointers(&walk))
			return false;
	}
	/* The kernel does not say why it stopped. PowerPC's start-up code leaves a return address of 0. */
	if (frames->count && has_back_chain && !chain.bad)
		return true;
	/* A chain that got nowhere is not worth a look at the tables, at each new address. */
	return frames->count > 1 && arch && last_progress(&walk, &rules).is_outermost;
}

enum opd_chain_end opd_follow_kernel_chain(struct opd_kernel *kernel, const struct op_arch *arch,
                                           const struct opd_record *record, size_t longest, struct op_numbers *callers)
{
	struct op_cursor chain = record->sample.stack.kernel_chain;
	bool has_back_chain = arch && arch->chain == OP_BACK_CHAIN;
	size_t length = chain.left / 8, level = 0;
	uint64_t inner = op_read_uint(&chain, 8);

	for (callers->count = 0; chain.left; level++) {
		uint64_t entry = op_read_uint(&chain, 8);
		/* What lies above the entry code was interrupted there, and made no call. */
		bool was_interrupted = is_marker(entry) || opd_kernel_is_entry(kernel, inner);

		if (is_marker(entry)) {
			entry = op_read_uint(&chain, 8);
			level = SIZE_MAX;
		}
		/*
		 * The kernel has no unwind tables. A stale link register points into the same function, and so, as a
		 * rule, does a slot that is not yet in use. Where stacks change, a slot holds anything.
		 */
		if (has_back_chain &&
		    (!entry || (!kernel->hidden && !opd_kernel_find(kernel, entry - !was_interrupted, record->time)) ||
		     (level < 2 && opd_kernel_is_one_function(kernel, inner - (level && callers->count), entry - 1))))
			continue;
		*OP_PUSH(callers) = entry - !was_interrupted;
		inner = entry;
	}
	if (length >= longest)
		return OPD_CHAIN_CUT;
	return arch && arch->longest_kernel_chain && length == arch->longest_kernel_chain &&
	                       !opd_kernel_is_entry(kernel, inner)
	               ? OPD_CHAIN_SHORT
	               : OPD_CHAIN_WHOLE;
}
