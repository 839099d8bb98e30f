#include "daemon/unwind/frames.h"

enum { MAX_NOTES = 16 };

bool opd_frame_locate(struct opd_unwinder *unwinder, struct opd_thread *thread, uint64_t address, uint64_t time,
                      struct opd_user_frame *frame)
{
	frame->mapping = opd_thread_mapping(unwinder->files, thread, address, time);
	if (!frame->mapping)
		return false;
	frame->image = opd_files_bind(unwinder->files, thread->tid, frame->mapping, time);
	frame->offset = opd_mapping_offset(frame->mapping, address);
	return true;
}

struct opd_rules *opd_frame_rules(struct opd_unwinder *unwinder, const struct opd_user_frame *frame)
{
	const struct opd_backing *backing = frame->mapping->backing;
	struct opd_image *image = frame->image;

	/* Binding has just checked that the open file is this version. */
	if (!image->unwinding.loaded && image == backing->latest && backing->pin >= 0) {
		image->unwinding.loaded = true;
		image->unwinding.rules = opd_rules_create(backing->pin, unwinder->arch, unwinder->budget / 2);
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

struct opd_rule opd_frame_rule(struct opd_unwinder *unwinder, struct opd_thread *thread, struct opd_rules *rules,
                               const struct opd_user_frame *frame, uint64_t offset, bool in_delay_slot)
{
	struct opd_rule rule = rules ? *opd_rules_find(rules, frame->mapping->backing->pin, offset, in_delay_slot)
	                             : (struct opd_rule){ .kind = OPD_NO_RULE };
	/* A JIT's runtime has generated code in its file too, as V8 has its builtins: with neither tables nor, often,
	 * symbols. */
	bool is_generated = rules ? rule.kind == OPD_NO_RULE && !rules->problem && thread->process->jit
	                          : frame->image->record.kind == ODB_ANONYMOUS;

	if (is_generated && unwinder->arch->chain != OP_NO_CHAIN && keeps_frame_pointers(unwinder, thread))
		rule.kind = OPD_CHAIN_RULE;
	return rule;
}
