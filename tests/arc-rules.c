/*
 * For each file offset on stdin, which "delay" may follow, prints the rule that reading ahead in an ARC file's code
 * gives, whether or not the file has unwind tables: the CFA, and where the return address is, as readelf shows them.
 * Usage: arc-rules FILE
 */
#include "daemon/unwind/epilogue.h"

#include <fcntl.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	OP_CLOSE int fd = argc == 2 ? open(argv[1], O_RDONLY) : -1;
	struct opd_rules *rules = opd_rules_create(fd, &op_arch_arc, SIZE_MAX);

	for (char line[32]; rules && fgets(line, sizeof(line), stdin);) {
		struct opd_rule rule = { .kind = OPD_NO_RULE };

		opd_rule_from_epilogue(rules, fd, strtoull(line, NULL, 10), strstr(line, "delay"), &rule);
		const struct opd_recipe *link = rule.kind ? &rules->recipes.items[rule.first] : NULL;

		if (!link || link->kind == OPD_UNKNOWN_VALUE)
			puts("unknown unknown");
		else if (link->kind == OPD_FROM_SLOT)
			printf("r%u%+d r%u\n", rule.cfa.source, rule.cfa.offset, link->source);
		else
			printf("r%u%+d c%+d\n", rule.cfa.source, rule.cfa.offset, link->offset);
	}
	opd_rules_destroy(rules);
	return fd < 0;
}
