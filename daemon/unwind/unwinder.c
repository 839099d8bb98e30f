#include "daemon/unwind/unwinder.h"

#include "libop/file.h"

#include <linux/perf_event.h>

enum { IDLE_SWEEPS = 120, MAX_NOTES = 16, LOCAL_ENTRY = 8 /* ppc64 calls a neighbour past its first instructions */ };

static bool locate(struct opd_unwinder *unwinder, struct opd_thread *thread, uint64_t address, uint64_t time,
                   struct opd_user_frame *frame)
{
	frame->mapping = opd_thread_mapping(unwinder->files, thread, address, time);
	if (!frame->mapping)
		return false;
	frame->image = opd_files_bind(unwinder->files, thread->tid, frame->mapping, time);
	frame->offset = opd_mapping_offset(frame->mapping, address);
	return true;
}

static struct opd_rules *rules_for(struct opd_unwinder *unwinder, const struct op_arch *arch,
                                   const struct opd_user_frame *frame)
{
	const struct opd_backing *backing = frame->mapping->backing;
	struct opd_image *image = frame->image;

	/* Binding has just checked that the open file is this version. */
	if (!image->unwinding.loaded && image == backing->latest && backing->pin >= 0) {
		image->unwinding.loaded = true;
		image->unwinding.rules = opd_rules_create(backing->pin, arch, unwinder->budget / 2);
		*OP_PUSH(&unwinder->loaded) = opd_image_retain(image);
		if (image->unwinding.rules && image->unwinding.rules->problem && unwinder->notes->count < MAX_NOTES)
			op_note(unwinder->notes, "the unwind tables of %s were not read: %s", backing->name,
			        image->unwinding.rules->problem);
	}
	image->unwinding.idle = 0;
	return image->unwinding.rules;
}

/* Generated code is taken to keep frame pointers. Java's does so only if it is told to. */
static bool keeps_frame_pointers(struct opd_unwinder *unwinder, struct opd_thread *thread)
{
	static const char flag[] = "-XX:+PreserveFramePointer";
	struct opd_process *process = thread->process;

	if (!process->runtime_known) {
		process->runtime_known = true;
		OP_EACH(mapping, &process->space)
			process->omits_frame_pointers |= op_ends_with(mapping->backing->name, "/libjvm.so");
		size_t size = 0;
		OP_FREE char *line = process->omits_frame_pointers ? opd_host_text(unwinder->files->host,
		                                                                   OPD_COMMAND_LINE, thread->tid, &size)
		                                                   : NULL;

		process->omits_frame_pointers &= !line || !memmem(line, size, flag, strlen(flag));
	}
	if (process->omits_frame_pointers && process->noted_in != unwinder->files->round)
		op_note(unwinder->notes, "stacks are cut in Java code, which needs %s on its command line", flag);
	process->noted_in = unwinder->files->round;
	return !process->omits_frame_pointers;
}

static struct opd_rule rule_for(struct opd_unwinder *unwinder, struct opd_thread *thread, struct opd_rules *rules,
                                const struct opd_user_frame *frame, uint64_t offset)
{
	struct opd_rule rule = rules ? *opd_rules_find(rules, frame->mapping->backing->pin, offset)
	                             : (struct opd_rule){ .kind = OPD_NO_RULE };
	/* A JIT's runtime has generated code in its file too, as V8 has its builtins: with neither tables nor, often,
	 * symbols. */
	bool is_generated = rules ? rule.kind == OPD_NO_RULE && !rules->problem && thread->process->jit
	                          : frame->image->record.kind == ODB_ANONYMOUS;

	if (is_generated && keeps_frame_pointers(unwinder, thread))
		rule.kind = OPD_CHAIN_RULE;
	return rule;
}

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
	struct opd_user_frame frame;

	opd_unwinding_init(&state, arch, unwinder->arch->perf_registers, stack->registers, stack->bytes);
	while (step == OPD_STEPPED && frames->count < limit &&
	       locate(unwinder, thread, opd_unwinding_address(&state), record->time, &frame) &&
	       (!unconfirmed || calls(&state, &frame, unconfirmed))) {
		struct opd_rules *rules = rules_for(unwinder, arch, &frame);
		struct opd_rule rule = rule_for(unwinder, thread, rules, &frame, frame.offset);

		/* Nothing called a signal's or a coroutine's trampoline: the return is to its first byte. */
		if (rules && !state.interrupted &&
		    (rule.kind == OPD_SIGNAL_RULE ||
		     (rule.kind == OPD_NO_RULE &&
		      rule_for(unwinder, thread, rules, &frame, frame.offset + 1).kind != OPD_NO_RULE)))
			frame.offset++;
		*OP_PUSH(frames) = frame;
		unconfirmed = opd_rule_kind_at(&state, &rule) == OPD_FRAMELESS
		                      ? opd_unwinding_address(&state) - rule.into
		                      : 0;
		step = opd_unwinding_step(&state, rules, &rule);
	}
	return step == OPD_AT_ROOT;
}

/* The kernel has followed the frame pointers, and does not say why it stopped. */
static bool follow_chain(struct opd_unwinder *unwinder, struct opd_thread *thread, const struct opd_record *record,
                         size_t limit, struct opd_user_frames *frames)
{
	struct op_cursor chain = record->sample.stack.user_chain;
	struct opd_user_frame frame = { 0 };

	for (uint64_t address; (address = op_read_uint(&chain, 8)); *OP_PUSH(frames) = frame)
		if (frames->count == limit ||
		    !locate(unwinder, thread, address - (frames->count > 0), record->time, &frame))
			return false;
	struct opd_rules *rules = frames->count && unwinder->arch ? rules_for(unwinder, unwinder->arch, &frame) : NULL;

	return rules && rule_for(unwinder, thread, rules, &frame, frame.offset).kind == OPD_OUTERMOST;
}

bool opd_unwind(struct opd_unwinder *unwinder, struct opd_thread *thread, const struct opd_record *sample, size_t limit,
                struct opd_user_frames *frames)
{
	const struct opd_stack *stack = &sample->sample.stack;
	const struct op_arch *arch = unwinder->arch;

	frames->count = 0;
	if (stack->user_chain.left)
		return follow_chain(unwinder, thread, sample, limit, frames);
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
