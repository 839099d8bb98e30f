#include "daemon/obsolete.h"

#include "libop/text.h"

static const struct {
	const char *name, *argument, *reason;
} descriptions[OPD_OBSOLETE_OPTIONS] = {
	{ "kernel-range", "START,END", "the kernel's range comes from kallsyms" },
	{ "buffer-watershed", "N", "OProfile's driver and its buffers are not used" },
	{ "cpu-buffer-size", "N", "OProfile's driver and its buffers are not used" },
	{ "s390hwsampbufsize", "N", "OProfile's driver and its buffers are not used" },
	{ "xen", "FILE", "Xen and its other domains are not sampled" },
	{ "active-domains", "LIST", "Xen and its other domains are not sampled" },
};

void opd_obsolete_init(struct opd_obsolete *obsolete)
{
	for (size_t i = 0; i < OPD_OBSOLETE_OPTIONS; i++)
		obsolete->table[i] = (struct poptOption)OP_OPTION(descriptions[i].name, 0, &obsolete->values[i],
		                                                  descriptions[i].argument, descriptions[i].reason);
	obsolete->table[OPD_OBSOLETE_OPTIONS] = (struct poptOption)POPT_TABLEEND;
}

bool opd_obsolete_note(const struct opd_obsolete *obsolete, struct op_strings *notes)
{
	bool any = false;

	for (size_t i = 0; i < OPD_OBSOLETE_OPTIONS; i++) {
		if (obsolete->values[i]) {
			op_note(notes, "--%s has no effect: %s", descriptions[i].name, descriptions[i].reason);
			any = true;
		}
	}
	return any;
}

struct op_error *opd_check_verbose(char *const *values)
{
	static const char *const topics[] = { "all",  "debug",   "record", "convert", "misc", "sfile",
		                              "arcs", "samples", "module", "ext",     NULL };
	OP_STRINGS struct op_strings items = { 0 };
	unsigned topic;

	op_option_list(values, &items);
	OP_EACH(item, &items)
		OP_TRY(op_error_prefix(op_parse_choice(*item, topics, &topic), "--verbose"));
	return NULL;
}
