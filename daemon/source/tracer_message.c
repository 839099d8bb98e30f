#include "daemon/source/tracer_message.h"

#include <linux/perf_event.h>

bool opd_sample_from_regset(const struct op_arch *kernel, struct op_cursor regset, struct opd_record *sample)
{
	const struct op_arch *arch = op_arch_of_regset(kernel, regset.left);

	if (!arch)
		return false;
	sample->type = OPD_SAMPLE;
	sample->sample.mode = OPD_USER;
	sample->sample.address = op_regset_value(arch, regset, OP_SLOT_PC);
	sample->sample.stack =
		(struct opd_stack){ .registers = regset,
		                    .abi = arch->word == 4 ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64 };
	return true;
}

/* A tally's cause is a literal, and so at one address in both processes. */
static const char **text_of(struct opd_record *record)
{
	return record->type == OPD_MAP                                  ? &record->map.path
	       : record->type == OPD_EXEC || record->type == OPD_RENAME ? &record->comm
	                                                                : NULL;
}

void opd_tracer_write_message(struct op_buffer *out, const struct opd_tracer_message *message)
{
	struct opd_record record = message->record;
	const char **text = text_of(&record);

	op_write_bytes(out, message, sizeof(*message));
	if (text)
		op_write_bytes(out, *text, strlen(*text) + 1);
	if (record.type == OPD_SAMPLE) {
		op_write_bytes(out, record.sample.stack.registers.at, record.sample.stack.registers.left);
		op_write_bytes(out, record.sample.stack.bytes.at, record.sample.stack.bytes.left);
	}
}

bool opd_tracer_read_message(struct op_cursor *in, struct opd_tracer_message *message)
{
	struct op_cursor rest = *in;
	const uint8_t *head = op_read_bytes(&rest, sizeof(*message));
	struct opd_stack *stack = &message->record.sample.stack;

	if (!head)
		return false;
	memcpy(message, head, sizeof(*message));
	if (text_of(&message->record))
		*text_of(&message->record) = op_read_string(&rest);
	if (message->record.type == OPD_SAMPLE) {
		stack->registers.at = op_read_bytes(&rest, stack->registers.left);
		stack->bytes.at = op_read_bytes(&rest, stack->bytes.left);
	}
	if (!rest.bad)
		*in = rest;
	return !rest.bad;
}
