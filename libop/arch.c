#include "libop/arch.h"

const struct op_arch *op_arch_find(const char *name)
{
	static const struct {
		const char *name;
		const struct op_arch *arch;
	} known[] = {
		{ "x86_64", &op_arch_x86_64 },   { "i686", &op_arch_i386 }, { "i586", &op_arch_i386 },
		{ "aarch64", &op_arch_aarch64 }, { "ppc", &op_arch_ppc },   { "ppc64", &op_arch_ppc64 },
		{ "ppc64le", &op_arch_ppc64le }, { "arc", &op_arch_arc },
	};

	for (size_t i = 0; name && i < OP_COUNT(known); i++)
		if (strcmp(name, known[i].name) == 0)
			return known[i].arch;
	return NULL;
}

const struct op_arch *op_arch_of_file(const struct op_arch *kernel, unsigned machine)
{
	if (!kernel || kernel->machine == machine || (machine && kernel->older_machine == machine))
		return kernel;
	return op_arch_of_file(kernel->narrow, machine);
}

const struct op_arch *op_arch_of_regset(const struct op_arch *kernel, size_t size)
{
	return !kernel || size >= (size_t)kernel->regset_words * kernel->word ? kernel
	                                                                      : op_arch_of_regset(kernel->narrow, size);
}

uint64_t op_regset_value(const struct op_arch *arch, struct op_cursor regset, uint8_t slot)
{
	for (unsigned i = 0; i < arch->regset_words && arch->regset_slots[i] != slot; i++)
		op_read_bytes(&regset, arch->word);
	return op_read_uint(&regset, arch->word);
}
