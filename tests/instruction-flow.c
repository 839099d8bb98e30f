/* Usage: instruction-flow ARCHITECTURE FILE. Prints each instruction of the functions in .text, as the probes' decoder
 * sees it. */
#include "libop/arch.h"
#include "libop/elf_file.h"
#include "libop/file.h"

#include <fcntl.h>
#include <inttypes.h>

int main(int argc, char **argv)
{
	OP_FREE_ITEMS struct op_ranges functions = { 0 };
	OP_ELF struct op_elf *file = NULL;
	OP_CLOSE int fd = argc == 3 ? open(argv[2], O_RDONLY) : -1;
	GElf_Shdr text;

	if (fd < 0 || op_failed(op_elf_create(fd, true, &file)) || !op_elf_section(file, ".text", &text))
		return 1;
	const struct op_arch *arch = op_arch_find(argv[1]);

	op_elf_function_bounds(file, &functions);
	OP_EACH(function, &functions) {
		struct op_flow flow;
		size_t step = 1;

		for (uint64_t at = function->start; step && at < function->end && at - text.sh_addr < text.sh_size;
		     at += step) {
			struct op_cursor code = op_elf_section_bytes(file, ".text");

			op_read_bytes(&code, at - text.sh_addr);
			if ((step = arch->read_flow(code, at, &flow)))
				printf("%" PRIx64 " %" PRIx64 " %s\n", function->start, at,
				       flow.kind == OP_RETURNS || flow.kind == OP_MAY_RETURN ? "returns" : "other");
		}
	}
	return 0;
}
