/* Any user's binaries, as the daemon reads them. */
#include "daemon/probe/exits.h"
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

struct one_file {
	struct opd_host host;
	struct op_cursor content;
};

static struct op_error *open_the_file(struct opd_host *host, uint32_t tid, const struct opd_map *map,
                                      struct opd_opened *opened)
{
	opened->fd = fuzz_file(((const struct one_file *)host)->content);
	return NULL;
}

static bool finds_probes(struct opd_host *host, const struct op_arch *arch)
{
	OPD_TARGET struct opd_target target = { 0 };
	OPD_MATCHES struct opd_matches matches = { 0 };
	OP_FREE char *nearest = NULL;

	if (op_failed(opd_target_init(&target, host, arch, &(struct opd_scope_file){ (char *)"/a", (char *)"/a" })))
		return false;
	opd_target_match(&target, "sdt:*", &matches, &nearest);
	opd_target_match(&target, "wrok@*", &matches, &nearest);
	opd_target_match(&target, "*", &matches, &nearest);
	OP_EACH(match, &matches) {
		OPD_EXITS struct opd_exits exits = { 0 };
		OP_FREE_ITEMS struct op_numbers variants = { 0 };

		fuzz_touch(match->name);
		opd_find_exits(&target, match->entry, &exits);
		opd_find_variants(&target, match->address, &variants);
	}
	return matches.count;
}

FUZZ_TARGET(probes)
{
	struct one_file file = { { .open_mapped = open_the_file }, in };

	return finds_probes(&file.host, &op_arch_x86_64) || finds_probes(&file.host, &op_arch_aarch64) ||
	       finds_probes(&file.host, &op_arch_ppc64le) || finds_probes(&file.host, &op_arch_ppc64);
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
