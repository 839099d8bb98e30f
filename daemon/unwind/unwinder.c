#include "daemon/unwind/unwinder.h"

#include "daemon/unwind/chain.h"
#include "daemon/unwind/frames.h"
#include "libop/file.h"

#include <linux/perf_event.h>

enum { IDLE_SWEEPS = 120, LOCAL_ENTRY = 8 /* ppc64 calls a neighbour past its first instructions */ };

/* Whether the instruction before the frame's return address is a direct call to `function`. */
static bool calls(const struct opd_unwinding *state, const struct opd_user_frame *frame, uint64_t function)
{
	uint8_t code[8];

	if (frame->offset < sizeof(code) ||
	    op_failed(op_read_at(frame->mapping->backing->pin, frame->offset + 1 - sizeof(code), code, sizeof(code))))
		return false;
	return state->registers.value[OP_SLOT_PC] +
	               state->arch->call_target(op_cursor_over(code, sizeof(code), state->arch->big_endian)) -
	               function <=
	       LOCAL_ENTRY;
}

static bool unwind_by_rules(struct opd_unwinder *unwinder, const struct op_arch *arch, struct opd_thread *thread,
                            const struct opd_record *record, size_t limit, struct opd_user_frames *frames)
{
	const struct opd_stack *stack = &record->sample.stack;
	enum opd_step step = OPD_STEPPED;
	uint64_t unconfirmed = 0; /* the function that the next frame must be seen to call */
	struct opd_unwinding state;
	struct opd_user_frame frame = { 0 };

	opd_unwinding_init(&state, arch, stack);
	while (step == OPD_STEPPED && frames->count < limit &&
	       (opd_frame_move(&frame, opd_unwinding_address(&state)) ||
	        opd_frame_locate(unwinder, thread, opd_unwinding_address(&state), record->time, &frame)) &&
	       (!unconfirmed || calls(&state, &frame, unconfirmed))) {
		struct opd_rules *rules = opd_frame_rules(unwinder, &frame);

		rules = rules && rules->arch == arch ? rules : NULL;
		struct opd_rule rule = opd_frame_rule(unwinder, thread, rules, &frame, frame.offset,
		                                      opd_unwinding_in_delay_slot(&state));

		/* Nothing called a signal's or a coroutine's trampoline: the return is to its first byte. */
		if (rules && !state.interrupted &&
		    (rule.kind == OPD_SIGNAL_RULE ||
		     (rule.kind == OPD_NO_RULE && !arch->find_return &&
		      opd_frame_rule(unwinder, thread, rules, &frame, frame.offset + 1, false).kind != OPD_NO_RULE)))
			frame.offset++;
		*OP_PUSH(frames) = frame;
		unconfirmed = opd_rule_kind_at(&state, &rule) == OPD_FRAMELESS
		                      ? opd_unwinding_address(&state) - rule.into
		                      : 0;
		step = opd_unwinding_step(&state, rules, &rule);
	}
	return step == OPD_AT_ROOT;
}

bool opd_unwind(struct opd_unwinder *unwinder, struct opd_thread *thread, const struct opd_record *sample, size_t limit,
                struct opd_user_frames *frames)
{
	const struct opd_stack *stack = &sample->sample.stack;
	const struct op_arch *arch = unwinder->arch;

	frames->count = 0;
	if (stack->user_chain.left)
		return opd_follow_user_chain(unwinder, thread, sample, limit, frames);
	if (arch && stack->abi == PERF_SAMPLE_REGS_ABI_32 && arch->word == 8)
		arch = arch->narrow;
	/* In execve and exit, the registers are those of a program whose memory has gone. */
	if (!arch || !stack->registers.left || (!stack->bytes.left && sample->sample.mode != OPD_USER))
		return false;
	return unwind_by_rules(unwinder, arch, thread, sample, limit, frames);
}

static void unload(struct opd_image *image)
{
	opd_rules_destroy(image->unwinding.rules);
	memset(&image->unwinding, 0, sizeof(image->unwinding));
	opd_image_release(image);
}

static int compare_idleness(const void *a, const void *b)
{
	return OP_COMPARE((*(struct opd_image *const *)a)->unwinding.idle,
	                  (*(struct opd_image *const *)b)->unwinding.idle);
}

void opd_unwinder_sweep(struct opd_unwinder *unwinder)
{
	size_t used = 0, kept = 0;

	OP_SORT(&unwinder->loaded, compare_idleness);
	OP_EACH(image, &unwinder->loaded) {
		used += (*image)->unwinding.rules ? opd_rules_size((*image)->unwinding.rules) : 0;
		if (used > unwinder->budget || (*image)->unwinding.idle++ > IDLE_SWEEPS)
			unload(*image);
		else
			unwinder->loaded.items[kept++] = *image;
	}
	unwinder->loaded.count = kept;
}

void opd_unwinder_deinit(struct opd_unwinder *unwinder)
{
	OP_EACH(image, &unwinder->loaded)
		unload(*image);
	free(unwinder->loaded.items);
}
