#include "daemon/unwind/step.h"

#include <dwarf.h>

enum { EXPRESSION_DEPTH = 16 };

static uint64_t fit(const struct opd_unwinding *state, uint64_t value)
{
	return state->arch->word == 4 ? (uint32_t)value : value;
}

static void set_slot(struct opd_registers *registers, uint8_t slot, bool known, uint64_t value)
{
	registers->value[slot] = value;
	registers->known = (registers->known & ~(UINT64_C(1) << slot)) | (uint64_t)known << slot;
}

static bool get_slot(const struct opd_unwinding *state, uint8_t slot, uint64_t *value)
{
	*value = slot < OP_SLOTS ? state->registers.value[slot] : 0;
	return slot < OP_SLOTS && state->registers.known >> slot & 1;
}

/* The caller has checked that the copy has it. */
static inline uint64_t word_at(const struct opd_unwinding *state, size_t position)
{
	struct op_cursor word = op_cursor_over(state->stack.at + position, sizeof(uint64_t), state->stack.big_endian);

	return state->arch->word == 4 ? op_read_uint(&word, 4) : op_read_uint(&word, 8);
}

static bool load(const struct opd_unwinding *state, uint64_t address, uint64_t *value)
{
	struct op_cursor stack = state->stack;

	op_read_bytes(&stack, fit(state, address) - state->stack_start);
	*value = state->arch->word == 4 ? op_read_uint(&stack, 4) : op_read_uint(&stack, 8);
	return !stack.bad;
}

void opd_unwinding_init(struct opd_unwinding *state, const struct op_arch *arch, const struct opd_stack *stack)
{
	struct op_cursor values = stack->registers;

	*state = (struct opd_unwinding){ .arch = arch, .stack = stack->bytes, .interrupted = true };
	for (unsigned number = 0; !stack->mask && number < arch->regset_words; number++) {
		uint64_t value = op_read_uint(&values, arch->word);

		if (arch->regset_slots[number] != OP_NO_SLOT)
			set_slot(&state->registers, arch->regset_slots[number], !values.bad, value);
	}
	for (uint64_t left = stack->mask; left; left &= left - 1) {
		unsigned number = __builtin_ctzll(left);
		uint64_t value = op_read_uint(&values, 8);

		if (arch->perf_registers >> number & 1)
			set_slot(&state->registers, arch->perf_slots[number], !values.bad, fit(state, value));
	}
	state->stack_start = state->registers.value[arch->sp];
}

static bool apply_binary(uint8_t code, uint64_t *left, uint64_t right)
{
	switch (code) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_shl:
		*left <<= right % 64;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	default:
		return false;
	}
}

/* The operations that PLTs, signal frames and realigned stacks use. */
static bool evaluate(const struct opd_unwinding *state, const struct opd_operation *operation, size_t length,
                     uint64_t cfa, uint64_t *result)
{
	uint64_t stack[EXPRESSION_DEPTH] = { 0 }, *top = stack;

	for (bool valid = true; length--; operation++) {
		uint8_t code = operation->code;
		bool by_number = code == DW_OP_bregx;

		if (top == stack + EXPRESSION_DEPTH - 1)
			return false;
		if (by_number || (code >= DW_OP_breg0 && code <= DW_OP_breg31)) {
			uint8_t slot =
				opd_slot_of(state->arch, by_number ? operation->first : (uint64_t)code - DW_OP_breg0);

			/* x86 has a DWARF number for its PC: the one after its general registers. */
			valid = get_slot(state,
			                 state->arch->link == OP_NO_SLOT && slot == 2 * state->arch->word ? OP_SLOT_PC
			                                                                                  : slot,
			                 ++top);
			*top += by_number ? operation->second : operation->first;
		} else if (code >= DW_OP_lit0 && code <= DW_OP_lit31) {
			*++top = code - DW_OP_lit0;
		} else if (code >= DW_OP_const1u && code <= DW_OP_consts) {
			*++top = operation->first;
		} else if (code == DW_OP_call_frame_cfa) {
			*++top = cfa;
		} else if (code == DW_OP_plus_uconst) {
			*top += operation->first;
		} else if (code == DW_OP_deref) {
			valid = load(state, *top, top);
		} else if (code != DW_OP_stack_value) {
			valid = top > stack + 1 && apply_binary(code, top - 1, *top);
			top--;
		}
		if (!valid)
			return false;
	}
	*result = fit(state, *top);
	return top > stack;
}

static bool follow_recipe(const struct opd_unwinding *state, const struct opd_rules *rules,
                          const struct opd_recipe *recipe, uint64_t cfa, uint64_t *value)
{
	uint64_t address = cfa + recipe->offset;

	if (recipe->kind == OPD_FROM_SLOT) {
		bool known = get_slot(state, recipe->source, value);

		*value = fit(state, *value + recipe->offset);
		return known;
	}
	if (recipe->kind == OPD_EXPRESSION) {
		const struct opd_operation *code = &rules->operations.items[recipe->offset];

		if (!evaluate(state, code, recipe->length, cfa, &address))
			return false;
		*value = address;
		if (!cfa || code[recipe->length - 1].code == DW_OP_stack_value)
			return true;
	} else if (recipe->kind != OPD_SAVED_AT_CFA) {
		return false;
	}
	/* Below the copy lies what an epilogue has popped, or a leaf's red zone; the register is our best guess. */
	if (fit(state, address) < state->stack_start)
		return get_slot(state, recipe->slot == OP_SLOT_PC ? state->arch->link : recipe->slot, value);
	return load(state, address, value);
}

static bool step_by_rule(const struct opd_unwinding *state, const struct opd_rules *rules, const struct opd_rule *rule,
                         struct opd_registers *caller)
{
	uint64_t cfa = 0, value = 0;

	if (!follow_recipe(state, rules, &rule->cfa, 0, &cfa) || !cfa)
		return false;
	set_slot(caller, state->arch->sp, true, cfa);
	for (const struct opd_recipe *recipe = &rules->recipes.items[rule->first], *end = recipe + rule->count;
	     recipe < end; recipe++) {
		bool known = follow_recipe(state, rules, recipe, cfa, &value);

		set_slot(caller, recipe->slot, known, value);
	}
	return true;
}

/* A stub has no frame: the return address is where the call left it. */
static bool step_from_stub(const struct opd_unwinding *state, struct opd_registers *caller)
{
	uint64_t sp = state->registers.value[state->arch->sp];

	if (state->arch->link != OP_NO_SLOT)
		return get_slot(state, state->arch->link, &caller->value[OP_SLOT_PC]);
	caller->value[state->arch->sp] = sp + state->arch->word;
	return load(state, sp, &caller->value[OP_SLOT_PC]);
}

static bool step_by_chain(const struct opd_unwinding *state, struct opd_registers *caller)
{
	const struct op_arch *arch = state->arch;
	uint64_t frame, next, pc;

	if (!get_slot(state, arch->fp, &frame) || frame % arch->word || frame < state->registers.value[arch->sp] ||
	    !load(state, frame, &next) ||
	    !load(state, arch->chain == OP_BACK_CHAIN ? next + arch->saved_link : frame + arch->word, &pc))
		return false;
	caller->known = 0;
	set_slot(caller, arch->sp, true, frame + 2 * arch->word);
	set_slot(caller, arch->fp, true, next);
	set_slot(caller, OP_SLOT_PC, true, pc);
	return pc != 0;
}

enum opd_rule_kind opd_rule_kind_at(const struct opd_unwinding *state, const struct opd_rule *rule)
{
	if (rule->kind == OPD_CHAIN_RULE && rule->at_return && state->interrupted)
		return OPD_STUB;
	/* A function that has made a call has moved its return address. */
	return rule->kind == OPD_FRAMELESS && !state->interrupted ? OPD_NO_RULE : rule->kind;
}

/* Most frames have only this: a CFA from a register, and registers that are saved in the copy. It changes nothing
 * unless it steps. */
static bool step_plainly(struct opd_unwinding *state, const struct opd_recipe *recipes, const struct opd_rule *rule)
{
	const struct op_arch *arch = state->arch;
	struct opd_registers *registers = &state->registers;
	uint64_t cfa, pc;

	if (!get_slot(state, rule->cfa.source, &cfa))
		return false;
	cfa = fit(state, cfa + rule->cfa.offset);
	uint64_t above = cfa - state->stack_start;

	if (above > state->stack.left || above < rule->depth ||
	    cfa < registers->value[arch->sp] + !state->interrupted ||
	    !(pc = word_at(state, above + recipes->offset) & arch->address_mask))
		return false;
	set_slot(registers, arch->sp, true, cfa);
	set_slot(registers, OP_SLOT_PC, true, pc);
	for (const struct opd_recipe *recipe = recipes + 1; recipe < recipes + rule->count; recipe++)
		set_slot(registers, recipe->slot, true, word_at(state, above + recipe->offset));
	if (arch->link != OP_NO_SLOT)
		set_slot(registers, arch->link, false, 0);
	state->interrupted = false;
	return true;
}

static __attribute__((noinline)) enum opd_step step_anyhow(struct opd_unwinding *state, const struct opd_rules *rules,
                                                           const struct opd_rule *rule)
{
	const struct op_arch *arch = state->arch;
	enum opd_rule_kind kind = opd_rule_kind_at(state, rule);
	struct opd_registers caller = state->registers;
	uint64_t sp = caller.value[arch->sp];

	if (kind == OPD_OUTERMOST || kind == OPD_NO_RULE)
		return kind == OPD_OUTERMOST ? OPD_AT_ROOT : OPD_STUCK;
	if (!(kind == OPD_CHAIN_RULE                      ? step_by_chain(state, &caller)
	      : kind == OPD_STUB || kind == OPD_FRAMELESS ? step_from_stub(state, &caller)
	                                                  : step_by_rule(state, rules, rule, &caller)) ||
	    !(caller.known >> OP_SLOT_PC & 1))
		return OPD_STUCK;
	caller.value[OP_SLOT_PC] &= arch->address_mask;
	/* PowerPC's start-up code ends a stack with a return address of 0. Elsewhere that is a stale word. */
	if (!caller.value[OP_SLOT_PC])
		return arch->chain == OP_BACK_CHAIN ? OPD_AT_ROOT : OPD_STUCK;
	/* Only a function that was interrupted can be without a frame. */
	if (kind != OPD_SIGNAL_RULE && caller.value[arch->sp] < sp + !state->interrupted)
		return OPD_STUCK;
	if (kind != OPD_SIGNAL_RULE && arch->link != OP_NO_SLOT)
		set_slot(&caller, arch->link, false, 0);
	state->registers = caller;
	state->interrupted = kind == OPD_SIGNAL_RULE;
	return OPD_STEPPED;
}

enum opd_step opd_unwinding_step(struct opd_unwinding *state, const struct opd_rules *rules,
                                 const struct opd_rule *rule)
{
	return rule->kind == OPD_CALLER_RULE && rule->depth &&
	                       step_plainly(state, &rules->recipes.items[rule->first], rule)
	               ? OPD_STEPPED
	               : step_anyhow(state, rules, rule);
}
