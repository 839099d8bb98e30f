#include "daemon/probe/exits.h"

#include "libop/file.h"

enum { MAX_FOLLOWED = 16, MAX_FUNCTION = 4 << 20, MAX_EXITS = 48 };

struct instruction {
	uint64_t address, target;
	int kind;
};

struct instructions {
	struct instruction *items;
	size_t count, room;
};

/* False unless the instructions fill the function exactly, and each jump within it lands on one. */
static bool decode(const struct opd_target *target, struct op_range function, struct instructions *all)
{
	const struct op_arch *arch = target->rules->arch;
	size_t size = function.end - function.start, step = 1;
	OP_FREE uint8_t *bytes = xmalloc(OP_MIN(size, MAX_FUNCTION));
	struct op_flow flow = { 0 };
	uint64_t offset, at = 0;

	if (size > MAX_FUNCTION || !opd_target_offset(target, function.start, &offset) ||
	    op_failed(op_read_at(target->file->fd, offset, bytes, size)))
		return false;
	for (; at < size && (step = arch->read_flow(op_cursor_over(bytes + at, size - at, arch->big_endian),
	                                            function.start + at, &flow));
	     at += step)
		*OP_PUSH(all) = (struct instruction){ function.start + at, flow.target, flow.kind };
	OP_EACH(jump, all) {
		size_t rank = jump->kind == OP_JUMPS && jump->target - function.start < size
		                      ? OP_RANK(all, address, jump->target)
		                      : 0;

		/* The C library jumps over a lock prefix when there is one thread. */
		if (rank && all->items[rank - 1].address != jump->target &&
		    bytes[jump->target - 1 - function.start] != 0xf0)
			return false;
	}
	return at == size;
}

/* A jump from within a frame is a switch, and no tail call. */
static bool has_frame(const struct opd_target *target, uint64_t address)
{
	const struct op_arch *arch = target->rules->arch;
	uint64_t offset = 0;

	opd_target_offset(target, address, &offset);
	const struct opd_rule *rule = opd_rules_find(target->rules, target->file->fd, offset, false);

	return rule->kind == OPD_CALLER_RULE && rule->cfa.kind == OPD_FROM_SLOT &&
	       (rule->cfa.source != arch->sp ||
	        rule->cfa.offset > (arch->link == OP_NO_SLOT ? (int32_t)arch->word : 0));
}

void opd_find_exits(const struct opd_target *target, uint64_t entry, struct opd_exits *exits)
{
	const struct op_range *followed[MAX_FOLLOWED] = { opd_target_function(target, entry) };
	size_t count = 1;

	exits->is_unreadable = !followed[0];
	for (size_t i = 0; i < count && !exits->is_unreadable; i++) {
		OP_FREE_ITEMS struct instructions all = { 0 };

		exits->is_unreadable = !decode(target, *followed[i], &all);
		OP_EACH(is, &all) {
			bool jumps = is->kind == OP_JUMPS;
			const struct op_range *other = jumps && !op_ranges_contain(&target->rules->stubs, is->target)
			                                       ? opd_target_function(target, is->target)
			                                       : NULL;
			size_t known = 0;

			while (known < count && (!other || followed[known]->start != other->start))
				known++;
			exits->loops_to_entry |= jumps && is->target == entry;
			if (other && known == count && count < MAX_FOLLOWED) {
				followed[count++] = other;
			} else if (is->kind == OP_RETURNS || is->kind == OP_MAY_RETURN) {
				*OP_PUSH(is->kind == OP_RETURNS ? &exits->sure : &exits->possible) = is->address;
			} else if (((jumps && known == count) || is->kind == OP_JUMPS_SOMEWHERE) &&
			           !has_frame(target, is->address)) {
				*OP_PUSH(&exits->possible) = is->address;
				exits->jumps_away = true;
			}
		}
	}
	exits->is_unreadable |= exits->sure.count + exits->possible.count > MAX_EXITS;
}

void opd_exits_deinit(struct opd_exits *exits)
{
	free(exits->sure.items);
	free(exits->possible.items);
}

void opd_find_variants(const struct opd_target *target, uint64_t resolver, struct op_numbers *addresses)
{
	const struct op_range *function = opd_target_function(target, resolver);
	OP_FREE_ITEMS struct instructions all = { 0 };

	if (!function || !decode(target, *function, &all))
		return;
	OP_EACH(is, &all) {
		const struct op_range *variant =
			is->kind == OP_GOES_ON && is->target ? opd_target_function(target, is->target) : NULL;

		if (variant && variant->start == is->target && variant != function &&
		    !op_numbers_contain(addresses, is->target))
			*OP_PUSH(addresses) = is->target;
	}
}
