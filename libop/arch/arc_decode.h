/* What an ARCv2 or ARCompact instruction does to the flow of control, and to registers that hold addresses. */
#ifndef LIBOP_ARCH_ARC_DECODE_H
#define LIBOP_ARCH_ARC_DECODE_H

#include "libop/bytes.h"

enum { OP_ARC_SCRATCH = 12, OP_ARC_FP = 27, OP_ARC_SP = 28, OP_ARC_BLINK = 31, OP_ARC_NO_REGISTER = 62 };

enum op_arc_action {
	OP_ARC_OTHER,  /* `target`, if there is one, gets a value that we do not follow */
	OP_ARC_ADD,    /* target = source + amount */
	OP_ARC_SET,    /* target = amount */
	OP_ARC_LOAD,   /* target = [source + amount]; then source += step */
	OP_ARC_STORE,  /* [source + amount] = target; then source += step */
	OP_ARC_ENTER,  /* pushes `amount` registers, and fp and blink if it says so */
	OP_ARC_LEAVE,  /* pops them */
	OP_ARC_BRANCH, /* by `amount`, from the instruction's address rounded down to 4 */
	OP_ARC_JUMP,   /* to `source` */
	OP_ARC_CALL,
	OP_ARC_INVALID,
};

struct op_arc_instruction {
	enum op_arc_action action;
	unsigned size, target, source;
	int32_t amount, step;
	bool is_conditional, has_delay_slot;
	bool is_pair, is_narrow;              /* of a load or store: two registers, or less than one */
	bool reads_pool;                      /* it loads a word relative to the PC */
	bool by_scratch;                      /* and its amount and step are so many times r12 */
	bool with_fp, with_blink, and_return; /* of enter and leave */
};

struct op_arc_instruction op_arc_decode(struct op_cursor code, bool is_arcompact);

#endif
