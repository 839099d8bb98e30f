#include "libop/arch/arc_decode.h"

/* As a source, register 62 is a 32-bit constant that follows the instruction. */
enum { CONSTANT = OP_ARC_NO_REGISTER, PC };
enum { PLAIN, UPDATE_BEFORE, UPDATE_AFTER, SCALED };

static uint32_t bits(uint32_t word, unsigned low, unsigned count)
{
	return word >> low & ((1u << count) - 1);
}

static int32_t extend(uint32_t value, unsigned width)
{
	return (int32_t)(value << (32 - width)) >> (32 - width);
}

/* The upper half comes first in either byte order. */
static uint32_t read_halves(struct op_cursor *code)
{
	uint32_t high = op_read_uint(code, 2);

	return high << 16 | op_read_uint(code, 2);
}

static unsigned field_b(uint32_t word)
{
	return bits(word, 24, 3) | bits(word, 12, 3) << 3;
}

static void decode_branch(uint32_t word, struct op_arc_instruction *is)
{
	bool is_far = bits(word, 16, 1);
	uint32_t distance = bits(word, 17, 10) << 1 | bits(word, 6, 10) << 11;

	is->has_delay_slot = bits(word, 5, 1);
	is->action = OP_ARC_BRANCH;
	if (word >> 27 == 0) {
		is->is_conditional = !is_far && bits(word, 0, 5);
		is->amount = is_far ? extend(distance | bits(word, 0, 4) << 21, 25) : extend(distance, 21);
	} else if (!is_far) {
		is->action = OP_ARC_CALL;
	} else { /* compare and branch */
		is->is_conditional = true;
		is->amount = extend(bits(word, 17, 7) << 1 | bits(word, 15, 1) << 8, 9);
		is->size += field_b(word) == CONSTANT || (!bits(word, 4, 1) && bits(word, 6, 6) == CONSTANT) ? 4 : 0;
	}
}

static void decode_memory(uint32_t word, struct op_arc_instruction *is)
{
	bool stores = word >> 27 == 3, stores_number = stores && bits(word, 0, 1);
	unsigned mode = bits(word, stores ? 3 : 9, 2), width = bits(word, stores ? 1 : 7, 2);
	int32_t offset = extend(bits(word, 16, 8) | bits(word, 15, 1) << 8, 9);

	is->action = stores ? OP_ARC_STORE : OP_ARC_LOAD;
	is->source = field_b(word);
	is->target = stores_number ? OP_ARC_NO_REGISTER : bits(word, stores ? 6 : 0, 6);
	is->is_pair = width == 3;
	is->is_narrow = width == 1 || width == 2;
	is->amount = mode == UPDATE_AFTER ? 0 : mode == SCALED ? offset * (is->is_narrow ? 2 : 4) : offset;
	is->step = mode == UPDATE_BEFORE || mode == UPDATE_AFTER ? offset : 0;
	is->size += is->source == CONSTANT || (stores && !stores_number && is->target == CONSTANT) ? 4 : 0;
}

static void decode_operation(uint32_t word, uint32_t constant, struct op_arc_instruction *is)
{
	enum { TWO_REGISTERS, SMALL_NUMBER, SIGNED_NUMBER, CONDITIONAL };
	enum {
		ADD,
		SUB = 2,
		MOV = 10,
		TST,
		CMP,
		RCMP,
		BTST = 17,
		ADD1 = 20,
		SUB1 = 23,
		SUB3 = 25,
		J = 32,
		JL = 34,
		BI = 36,
		BIH,
		LP = 40,
		FLAG,
		LR,
		SR,
		ONE_OPERAND = 47,
		LD,
		LAST_LD = 55
	};
	bool is_basic = word >> 27 == 4;
	unsigned code = bits(word, 16, 6), b = field_b(word), c = bits(word, 6, 6);
	unsigned form = is_basic && code >= LD && code <= LAST_LD ? TWO_REGISTERS : bits(word, 22, 2);
	bool c_is_register = form == TWO_REGISTERS || (form == CONDITIONAL && !bits(word, 5, 1));
	bool only_sets_b = code == ONE_OPERAND || (is_basic && (code == MOV || code == LR));
	bool is_number = !c_is_register || c == CONSTANT;
	uint32_t number = c_is_register           ? constant
	                  : form == SIGNED_NUMBER ? (uint32_t)extend(c | bits(word, 0, 6) << 6, 12)
	                                          : c;

	is->size += (c_is_register && c == CONSTANT) || (b == CONSTANT && !only_sets_b) ? 4 : 0;
	is->is_conditional = form == CONDITIONAL && bits(word, 0, 5);
	is->target = only_sets_b || form >= SIGNED_NUMBER ? b : bits(word, 0, 6);
	if (!is_basic)
		return;
	is->reads_pool = code == LD && b == PC;
	if (code >= J && code <= BIH) {
		is->action = (code & ~1u) == JL ? OP_ARC_CALL : OP_ARC_JUMP;
		is->has_delay_slot = code < BI && code & 1;
		is->source = c_is_register && code < BI ? c : OP_ARC_NO_REGISTER;
	} else if ((code >= TST && code <= RCMP) || code == BTST || code == LP || code == FLAG || code == SR) {
		is->target = OP_ARC_NO_REGISTER;
	} else if (code == LD && c == OP_ARC_SCRATCH &&
	           bits(word, 22, 2) != SCALED) { /* as -Os's shared epilogues do */
		is->action = OP_ARC_LOAD;
		is->source = b;
		is->by_scratch = true;
		is->amount = bits(word, 22, 2) != UPDATE_AFTER;
		is->step = bits(word, 22, 2) != PLAIN;
	} else if (code == MOV && !is->is_conditional) {
		is->action = is_number ? OP_ARC_SET : OP_ARC_ADD;
		is->amount = is_number ? (int32_t)number : 0;
		is->source = c;
	} else if ((code == ADD || code == SUB || (code >= ADD1 && code <= SUB3)) && is_number && !is->is_conditional) {
		number <<= code >= ADD1 ? (code - ADD1) % 3 + 1 : 0;
		is->action = OP_ARC_ADD;
		is->source = b;
		is->amount = (int32_t)(code == SUB || code >= SUB1 ? -number : number);
	}
}

static unsigned short_register(uint32_t number)
{
	return number < 4 ? number : number + 8;
}

/* The 16-bit instructions that can name any register. */
static void decode_short_move(uint32_t half, bool is_arcompact, struct op_arc_instruction *is)
{
	unsigned h = bits(half, 5, 3) | bits(half, 0, is_arcompact ? 3 : 2) << 3, code = bits(half, 2, 3);
	bool is_constant = h == (is_arcompact ? CONSTANT : 30);

	is->size += is_constant && (is_arcompact ? code >> 1 != 3 : half >> 11 == 8 || code != 3) ? 4 : 0;
	if (half >> 11 == 8 && !(code & 1)) {
		is->action = is_constant ? OP_ARC_OTHER : OP_ARC_ADD;
		is->target = bits(half, 8, 3) | bits(half, 3, 2) << 3;
		is->source = h;
	} else if (half >> 11 != 8 && (is_arcompact ? code >> 1 == 3 : code == 1 || code == 3)) {
		is->action = !is_arcompact && code == 1 ? OP_ARC_ADD : OP_ARC_OTHER;
		is->target = is->source = h;
		is->amount = bits(half, 8, 3) == 7 ? -1 : (int32_t)bits(half, 8, 3);
	}
}

static void decode_short_stack(uint32_t half, struct op_arc_instruction *is)
{
	enum { ADJUST = 5, POP, PUSH };
	unsigned code = bits(half, 5, 3), b = bits(half, 8, 3), number = bits(half, 0, 5);

	is->source = OP_ARC_SP;
	if (code == ADJUST) {
		is->action = OP_ARC_ADD;
		is->target = OP_ARC_SP;
		is->amount = (b ? -4 : 4) * (int32_t)number;
	} else if (code >= POP && number & 1) {
		is->action = code == POP ? OP_ARC_LOAD : OP_ARC_STORE;
		is->target = number & 16 ? OP_ARC_BLINK : short_register(b);
		is->step = code == POP ? 4 : -4;
		is->amount = OP_MIN(is->step, 0);
	} else if (code >= POP) {
		is->action = code == POP ? OP_ARC_LEAVE : OP_ARC_ENTER;
		is->amount = (int32_t)number / 2;
		is->with_fp = b & 1;
		is->with_blink = b & 2;
		is->and_return = b & 4;
	}
}

static void decode_short_jump(uint32_t half, struct op_arc_instruction *is)
{
	unsigned b = bits(half, 8, 3), code = bits(half, 5, 3);

	if (bits(half, 0, 5))
		return;
	if (code < 4) {
		is->action = code < 2 ? OP_ARC_JUMP : OP_ARC_CALL;
		is->source = short_register(b);
		is->has_delay_slot = code & 1;
	} else if (code == 7 && b) {
		is->action = b >= 4 ? OP_ARC_JUMP : OP_ARC_INVALID;
		is->source = OP_ARC_BLINK;
		is->is_conditional = b < 6;
		is->has_delay_slot = b == 7;
	}
}

static void decode_short(uint32_t half, bool is_arcompact, struct op_arc_instruction *is)
{
	switch (half >> 11) {
	case 0x08:
	case 0x0e:
		decode_short_move(half, is_arcompact, is);
		break;
	case 0x0f:
		decode_short_jump(half, is);
		break;
	case 0x18:
		decode_short_stack(half, is);
		break;
	case 0x1b:
		*is = (struct op_arc_instruction){ OP_ARC_SET, is->size, short_register(bits(half, 8, 3)),
			                           .amount = (int32_t)bits(half, 0, 8) };
		break;
	case 0x1d:
	case 0x1e:
		is->action = OP_ARC_BRANCH;
		is->is_conditional = half >> 9 != 0x78;
		is->amount = extend(half << 1, half >> 11 == 0x1d ? 8 : bits(half, 9, 2) == 3 ? 7 : 10);
		break;
	case 0x0b:
	case 0x1f:
		is->action = OP_ARC_CALL;
		break;
	default:
		break;
	}
}

struct op_arc_instruction op_arc_decode(struct op_cursor code, bool is_arcompact)
{
	struct op_cursor rest = code;
	uint32_t half = op_read_uint(&rest, 2), major = half >> 11;
	bool is_long = major < (is_arcompact ? 0x0cu : 0x08u);
	uint32_t word = is_long ? half << 16 | op_read_uint(&rest, 2) : half, constant = read_halves(&rest);
	struct op_arc_instruction is = { .size = is_long ? 4 : 2, .target = OP_ARC_NO_REGISTER };

	if (!is_long)
		decode_short(word, is_arcompact, &is);
	else if (major < 2)
		decode_branch(word, &is);
	else if (major < 4)
		decode_memory(word, &is);
	else
		decode_operation(word, constant, &is);
	if (is.size > code.left || !word)
		is.action = OP_ARC_INVALID;
	return is;
}
