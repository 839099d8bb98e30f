/* From one frame's registers to its caller's, over a copy of the stack. It works alike on any host. */
#ifndef DAEMON_UNWIND_STEP_H
#define DAEMON_UNWIND_STEP_H

#include "daemon/source/record.h"
#include "daemon/unwind/rules.h"

struct opd_registers {
	uint64_t value[OP_SLOTS];
	uint64_t known; /* a bit for each slot */
};

struct opd_unwinding {
	const struct op_arch *arch;
	struct opd_registers registers;
	struct op_cursor stack;
	uint64_t stack_start;
	bool interrupted; /* the PC is an instruction that was about to run, not a return address */
};

enum opd_step { OPD_STEPPED, OPD_AT_ROOT, OPD_STUCK };

/* `arch` is the process's. */
void opd_unwinding_init(struct opd_unwinding *state, const struct op_arch *arch, const struct opd_stack *stack);
/* The address whose rule and name apply: for a caller, one byte before the return address. */
static inline uint64_t opd_unwinding_address(const struct opd_unwinding *state)
{
	return state->registers.value[OP_SLOT_PC] - !state->interrupted;
}

static inline bool opd_unwinding_in_delay_slot(const struct opd_unwinding *state)
{
	return state->interrupted && state->registers.value[state->arch->status] & state->arch->in_delay_slot;
}

/* What the rule comes to in this frame. */
enum opd_rule_kind opd_rule_kind_at(const struct opd_unwinding *state, const struct opd_rule *rule);
/* `rules` may be NULL for a rule without recipes. */
enum opd_step opd_unwinding_step(struct opd_unwinding *state, const struct opd_rules *rules,
                                 const struct opd_rule *rule);

#endif
