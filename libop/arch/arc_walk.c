#include "libop/arch/arc_walk.h"

#include "libop/arch/arc_decode.h"

#include <elf.h>

enum { MAX_INSTRUCTIONS = 4096, MAX_BRANCHES = 256, MAX_PUSHED = 4, MAX_FRAME = 1 << 28 };

/* One way through the code. Values are in terms of the registers where the walk began. */
struct path {
	uint64_t offset;
	struct op_return registers;
	struct {
		struct op_value address, value;
	} pushed[MAX_PUSHED]; /* where fp and blink have been stored on the way */
	unsigned pushes;
	bool is_in_stub; /* r12 has been loaded relative to the PC, as a PLT does */
	int32_t scratch; /* the last number put in r12, or 0 */
};

struct walk {
	const struct op_code *code;
	OP_VEC(struct path) pending;
	uint64_t branches[MAX_BRANCHES]; /* the targets that a path has been to */
	size_t branch_count, instructions;
};

static struct op_arc_instruction decode_at(const struct op_code *code, uint64_t offset)
{
	return op_arc_decode(code->read(code, offset), code->machine == EM_ARC_COMPACT);
}

static struct op_value *register_of(struct path *path, unsigned number)
{
	return number == OP_ARC_SP      ? &path->registers.sp
	       : number == OP_ARC_FP    ? &path->registers.fp
	       : number == OP_ARC_BLINK ? &path->registers.link
	                                : NULL;
}

static void set(struct path *path, unsigned number, struct op_value value)
{
	if (register_of(path, number))
		*register_of(path, number) = value;
}

static struct op_value sum(struct path *path, unsigned number, int32_t amount)
{
	const struct op_value *from = register_of(path, number);

	if (!from || (amount && from->kind != OP_IN_REGISTER) || llabs((long long)from->offset + amount) > MAX_FRAME)
		return (struct op_value){ OP_NOT_KNOWN };
	return (struct op_value){ from->kind, from->slot, from->offset + amount };
}

static void load(struct path *path, unsigned number, struct op_value address)
{
	struct op_value value = { address.kind == OP_IN_REGISTER ? OP_IN_MEMORY : OP_NOT_KNOWN, address.slot,
		                  address.offset };

	for (unsigned i = 0; i < path->pushes; i++)
		if (value.kind && path->pushed[i].address.slot == address.slot &&
		    path->pushed[i].address.offset == address.offset)
			value = path->pushed[i].value;
	set(path, number, value);
}

static bool store(struct path *path, unsigned number, struct op_value address)
{
	if ((number != OP_ARC_FP && number != OP_ARC_BLINK) || address.kind != OP_IN_REGISTER)
		return true;
	/* Only the next function would save blink after a call. */
	if (path->pushes == MAX_PUSHED || (number == OP_ARC_BLINK && !path->registers.link.kind))
		return false;
	path->pushed[path->pushes].address = address;
	path->pushed[path->pushes++].value = *register_of(path, number);
	return true;
}

static bool access_memory(struct path *path, const struct op_arc_instruction *is)
{
	struct op_value updated = sum(path, is->source, is->step), address[2];
	bool fits = true;

	for (int i = 0; i <= is->is_pair; i++)
		address[i] =
			is->is_narrow ? (struct op_value){ OP_NOT_KNOWN } : sum(path, is->source, is->amount + 4 * i);
	if (is->step)
		set(path, is->source, updated);
	for (int i = 0; i <= is->is_pair; i++) {
		if (is->action == OP_ARC_LOAD)
			load(path, is->target + i, address[i]);
		else
			fits &= store(path, is->target + i, address[i]);
	}
	return fits;
}

/* From the bottom up, the frame holds blink, r13 and those after it, and fp. */
static bool enter_or_leave(struct path *path, const struct op_arc_instruction *is)
{
	int32_t size = 4 * (is->amount + is->with_fp + is->with_blink);

	if (is->action == OP_ARC_ENTER) {
		path->registers.sp = sum(path, OP_ARC_SP, -size);
		bool fits = (!is->with_blink || store(path, OP_ARC_BLINK, path->registers.sp)) &&
		            (!is->with_fp || store(path, OP_ARC_FP, sum(path, OP_ARC_SP, size - 4)));

		if (is->with_fp)
			path->registers.fp = path->registers.sp;
		return fits;
	}
	if (is->with_fp) {
		path->registers.sp = path->registers.fp;
		load(path, OP_ARC_FP, sum(path, OP_ARC_SP, size - 4));
	}
	if (is->with_blink)
		load(path, OP_ARC_BLINK, path->registers.sp);
	path->registers.sp = sum(path, OP_ARC_SP, size);
	return true;
}

/* Decodes the next instruction, and does what it does besides changing the flow. */
static bool execute(struct walk *walk, struct path *path, struct op_arc_instruction *is)
{
	*is = decode_at(walk->code, path->offset);
	path->offset += is->size;
	if (is->by_scratch) {
		is->amount *= path->scratch;
		is->step *= path->scratch;
		if (!path->scratch && is->source == OP_ARC_SP)
			return false;
	}
	if (is->action == OP_ARC_CALL || (is->target == OP_ARC_SCRATCH && is->action <= OP_ARC_LOAD))
		path->scratch = is->action == OP_ARC_SET ? is->amount : 0;
	if (is->action != OP_ARC_JUMP && is->size > 4)
		path->is_in_stub = is->target == OP_ARC_SCRATCH && is->reads_pool;
	if (is->action == OP_ARC_LOAD || is->action == OP_ARC_STORE)
		return access_memory(path, is);
	if (is->action == OP_ARC_ENTER || is->action == OP_ARC_LEAVE)
		return enter_or_leave(path, is);
	if (is->action <= OP_ARC_SET)
		set(path, is->target,
		    is->action == OP_ARC_ADD ? sum(path, is->source, is->amount) : (struct op_value){ OP_NOT_KNOWN });
	return is->action != OP_ARC_INVALID && walk->instructions++ < MAX_INSTRUCTIONS;
}

static void branch_to(struct walk *walk, const struct path *from, uint64_t target)
{
	for (size_t i = 0; i < walk->branch_count; i++)
		if (walk->branches[i] == target)
			return;
	if (walk->branch_count == MAX_BRANCHES)
		return;
	walk->branches[walk->branch_count++] = target;
	struct path *next = OP_PUSH(&walk->pending);

	*next = *from;
	next->offset = target;
}

/*
 * Tells whether the path comes to a return. One that runs past a call that never returns, into the next
 * function, does not: blink is then unknown, whatever that function does with it.
 */
static bool follow(struct walk *walk, struct path *path)
{
	for (struct op_arc_instruction is, in_slot;;) {
		uint64_t base = path->offset & ~UINT64_C(3);

		if (!execute(walk, path, &is))
			return false;
		struct op_value link = path->registers.link;

		if (is.has_delay_slot && (!execute(walk, path, &in_slot) || in_slot.action >= OP_ARC_BRANCH))
			return false;
		if (is.action == OP_ARC_CALL)
			path->registers.link.kind = OP_NOT_KNOWN;
		if (is.action == OP_ARC_BRANCH)
			branch_to(walk, path, base + is.amount);
		/* Another register's jump is a switch, unless it is a PLT's. */
		bool returns = is.and_return ||
		               (is.action == OP_ARC_JUMP &&
		                (is.source == OP_ARC_BLINK || (is.source == OP_ARC_SCRATCH && path->is_in_stub)));

		if (is.source == OP_ARC_BLINK && returns)
			path->registers.link = link;
		if (returns && path->registers.link.kind && path->registers.sp.kind == OP_IN_REGISTER)
			return true;
		if (is.and_return || ((is.action == OP_ARC_BRANCH || is.action == OP_ARC_JUMP) && !is.is_conditional))
			return false;
	}
}

/* Until its delay slot has run, a branch has changed nothing that matters here. */
static bool back_to_branch(const struct op_code *code, uint64_t *offset)
{
	uint64_t slot = *offset;
	unsigned found = 0;

	for (unsigned size = 2; size <= 4; size += 2) {
		struct op_arc_instruction is = decode_at(code, slot - size);

		if (is.has_delay_slot && is.size == size && !found++)
			*offset = slot - size;
	}
	return found == 1;
}

bool op_arc_find_return(const struct op_code *code, uint64_t offset, enum op_position position, struct op_return *found)
{
	struct walk walk = { code };
	struct path path = { .registers = {
				     { OP_IN_REGISTER, OP_ARC_SP },
				     { OP_IN_REGISTER, OP_ARC_FP },
				     { position == OP_AFTER_CALL ? OP_NOT_KNOWN : OP_IN_REGISTER, OP_ARC_BLINK } } };
	bool returns = false;

	if (position == OP_IN_DELAY_SLOT && !back_to_branch(code, &offset))
		return false;
	for (branch_to(&walk, &path, offset); walk.pending.count && !returns; returns = follow(&walk, &path))
		path = walk.pending.items[--walk.pending.count];
	free(walk.pending.items);
	*found = path.registers;
	return returns;
}
