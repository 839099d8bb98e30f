#include "daemon/unwind/unwinder.h"

#include <linux/perf_event.h>

enum { IDLE_SWEEPS = 120 };

static bool locate(struct opd_unwinder *unwinder, struct opd_thread *thread, uint64_t address, uint64_t time,
                   struct opd_user_frame *frame)
{
	frame->mapping = opd_thread_mapping(unwinder->files, thread, address, time);
	if (!frame->mapping)
		return false;
	frame->image = opd_files_bind(unwinder->files, thread->tid, frame->mapping, time);
	frame->offset = address - frame->mapping->start + frame->mapping->offset;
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
	}
	image->unwinding.idle = 0;
	return image->unwinding.rules;
}

static bool unwind_by_rules(struct opd_unwinder *unwinder, const struct op_arch *arch, struct opd_thread *thread,
                            const struct opd_record *record, size_t limit, struct opd_user_frames *frames)
{
	const struct opd_stack *stack = &record->sample.stack;
	enum opd_step step = OPD_STEPPED;
	struct opd_unwinding state;
	struct opd_user_frame frame;

	opd_unwinding_init(&state, arch, unwinder->arch->perf_registers, stack->registers, stack->bytes);
	while (step == OPD_STEPPED && frames->count < limit &&
	       locate(unwinder, thread, opd_unwinding_address(&state), record->time, &frame)) {
		struct opd_rules *rules = rules_for(unwinder, arch, &frame);
		const struct opd_rule *rule = rules ? opd_rules_find(rules, frame.offset) : NULL;
		enum odb_image_kind kind = frame.image->record.kind;

		/* Nothing called a signal's trampoline: the handler returns to its first byte. */
		frame.offset += rule && rule->kind == OPD_SIGNAL_RULE && !state.interrupted;
		*OP_PUSH(frames) = frame;
		/* A file that could not be read may well have no frame pointers. */
		step = rules || kind == ODB_ANONYMOUS ? opd_unwinding_step(&state, rules, rule) : OPD_STUCK;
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

	return rules && opd_rules_find(rules, frame.offset)->kind == OPD_OUTERMOST;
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
