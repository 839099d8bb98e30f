/* Any user's binaries, as the daemon reads them. */
#include "daemon/unwind/step.h"
#include "libdb/kept.h"
#include "libop/arch/arc_walk.h"
#include "tests/fuzz/fuzz.h"

enum { PLACES = 24, STACK_WORDS = 64 };

/* Takes a step from a frame whose registers all point into its stack. */
static bool steps(const struct opd_rules *rules, const struct opd_rule *rule)
{
	uint64_t stack[STACK_WORDS];
	struct opd_unwinding state = { .arch = rules->arch,
		                       .registers.known = (UINT64_C(1) << OP_SLOTS) - 1,
		                       .stack = op_cursor_over(stack, sizeof(stack), rules->arch->big_endian),
		                       .stack_start = 0x1000,
		                       .interrupted = true };

	for (size_t i = 0; i < STACK_WORDS; i++)
		stack[i] = 0x1080 + 8 * i;
	for (size_t i = 0; i < OP_SLOTS; i++)
		state.registers.value[i] = 0x1040;
	return opd_unwinding_step(&state, rules, rule) == OPD_STEPPED;
}

static bool unwinds(int fd, const struct op_arch *arch, const struct op_ranges *functions)
{
	struct opd_rules *rules = opd_rules_create(fd, arch, 1 << 20);
	bool stepped = false;

	if (!rules)
		return false;
	for (size_t i = 0; rules->segments.count && i < PLACES; i++) {
		const struct op_segment *segment = &rules->segments.items[i % rules->segments.count];
		uint64_t into = i % 2 && functions->count
		                        ? functions->items[i / 2 % functions->count].start - segment->vma + i / 2
		                        : segment->size / PLACES * i;

		stepped |= steps(rules, opd_rules_find(rules, fd, segment->offset + into, i % 5 == 4));
	}
	opd_rules_destroy(rules);
	return stepped;
}

FUZZ_TARGET(elf)
{
	static const struct op_arch *const kernels[] = { &op_arch_x86_64, &op_arch_aarch64, &op_arch_ppc64,
		                                         &op_arch_ppc64le, &op_arch_arc };
	OP_CLOSE int fd = fuzz_file(in);
	OP_ELF struct op_elf *file = NULL;
	ODB_IMAGE struct odb_image image = { 0 };
	OP_FREE_ITEMS struct op_ranges functions = { 0 };
	OP_FREE_ITEMS struct op_ranges parts = { 0 };
	bool stepped = false;

	if (op_failed(op_elf_create(fd, false, &file)))
		return false;
	op_failed(odb_image_describe(&image, file));
	op_elf_naming_parts(file, &parts);
	OP_EACH(part, &parts)
		REQUIRE(part->start <= part->end && part->end <= in.left);
	op_elf_function_bounds(file, &functions);
	OP_EACH(function, &functions)
		REQUIRE(function->start < function->end);
	for (size_t i = 0; i < OP_COUNT(kernels); i++)
		stepped |= unwinds(fd, kernels[i], &functions);
	return stepped;
}

struct given_code {
	struct op_code code;
	struct op_cursor bytes;
};

static struct op_cursor read_code(const struct op_code *code, uint64_t offset)
{
	struct op_cursor in = ((const struct given_code *)code)->bytes;

	op_read_bytes(&in, offset);
	return in;
}

/* The first byte has the instruction set and the position, and the second the offset. */
FUZZ_TARGET(arc_walk)
{
	unsigned kind = op_read_uint(&in, 1), offset = op_read_uint(&in, 1);
	struct given_code given = { { kind & 1 ? op_arch_arc.older_machine : op_arch_arc.machine, read_code }, in };
	struct op_return found;

	if (!op_arc_find_return(&given.code, offset, kind / 2 % (OP_IN_DELAY_SLOT + 1), &found))
		return false;
	REQUIRE(found.sp.slot < OP_SLOTS && found.fp.slot < OP_SLOTS && found.link.slot < OP_SLOTS);
	return true;
}
