#include "libop/arch.h"

const struct op_arch *op_arch_find(const char *name)
{
	static const struct {
		const char *name;
		const struct op_arch *arch;
	} known[] = {
		{ "x86_64", &op_arch_x86_64 },   { "i686", &op_arch_i386 }, { "i586", &op_arch_i386 },
		{ "aarch64", &op_arch_aarch64 }, { "ppc", &op_arch_ppc },   { "ppc64", &op_arch_ppc64 },
		{ "ppc64le", &op_arch_ppc64le },
	};

	for (size_t i = 0; name && i < OP_COUNT(known); i++)
		if (strcmp(name, known[i].name) == 0)
			return known[i].arch;
	return NULL;
}
