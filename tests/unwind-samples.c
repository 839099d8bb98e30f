/*
 * Unwinds samples of any architecture with the daemon's unwinder, and prints each one's addresses on a line.
 * Usage: unwind-samples MACHINE [START END OFFSET FILE]... On stdin, each sample is a little-endian 64-bit
 * register mask, the size of the registers and of the stack likewise, and then those two as the target had them.
 */
#include "daemon/unwind/step.h"
#include "libop/file.h"

#include <fcntl.h>
#include <inttypes.h>

struct mapped {
	uint64_t start, end, offset;
	int fd;
	struct opd_rules *rules;
};

static void print_stack(struct opd_unwinding *state, const struct mapped *maps, size_t count)
{
	enum opd_step step = OPD_STEPPED;

	while (step == OPD_STEPPED) {
		uint64_t address = opd_unwinding_address(state);
		const struct mapped *map = maps;

		while (map < maps + count && (address < map->start || address >= map->end))
			map++;
		if (map == maps + count || !map->rules)
			break;
		printf("%" PRIx64 " ", address);
		step = opd_unwinding_step(state, map->rules,
		                          opd_rules_find(map->rules, map->fd, address - map->start + map->offset));
	}
	puts(step == OPD_AT_ROOT ? "root" : "cut");
}

int main(int argc, char **argv)
{
	const struct op_arch *arch = op_arch_find(argv[1]);
	size_t count = (argc - 2) / 4;
	OP_FREE struct mapped *maps = xcalloc(count, sizeof(*maps));
	OP_BUFFER struct op_buffer input = { 0 };

	if (!arch || op_failed(op_read_all(0, SIZE_MAX, &input)))
		return 1;
	for (size_t i = 0; i < count; i++) {
		char **words = argv + 2 + 4 * i;
		int fd = open(words[3], O_RDONLY);

		maps[i] = (struct mapped){ strtoull(words[0], NULL, 0), strtoull(words[1], NULL, 0),
			                   strtoull(words[2], NULL, 0), fd, opd_rules_create(fd, arch, SIZE_MAX) };
	}
	for (struct op_cursor in = op_buffer_cursor(&input); in.left;) {
		uint64_t mask = op_read_uint(&in, 8), register_bytes = op_read_uint(&in, 8),
			 stack_bytes = op_read_uint(&in, 8);
		struct op_cursor registers = op_read_slice(&in, register_bytes),
				 stack = op_read_slice(&in, stack_bytes);
		struct opd_unwinding state;

		registers.big_endian = stack.big_endian = arch->big_endian;
		opd_unwinding_init(&state, arch, mask, registers, stack);
		print_stack(&state, maps, count);
	}
	for (size_t i = 0; i < count; i++)
		opd_rules_destroy(maps[i].rules);
	return 0;
}
