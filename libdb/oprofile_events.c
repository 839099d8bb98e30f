#include "libdb/oprofile_events.h"

#include "libop/event_table.h"
#include "libop/file.h"

#include <inttypes.h>

enum { MAX_STATISTICS = 64, MAX_STATISTIC_FILE = 64 };

/* In the order of their numbers. Each release before 1.1 has another order, of which only a few places are known. */
static const char cpu_types[] =
	"i386/ppro i386/pii i386/piii i386/athlon timer i386/p4 x86-64/hammer i386/p4-ht alpha/ev67 i386/p6_mobile "
	"arm/xscale1 arm/xscale2 ppc64/power4 ppc64/power5 ppc64/power5+ ppc64/970 mips/20K mips/24K mips/25K mips/34K "
	"mips/5K mips/r10000 mips/r12000 mips/rm7000 mips/rm9000 mips/sb1 mips/vr5432 mips/vr5500 ppc/e500 ppc/e500v2 "
	"i386/core ppc/7450 i386/core_2 ppc64/power6 ppc64/970MP x86-64/family10 arm/mpcore arm/armv6 ppc64/power5++ "
	"ppc/e300 arm/armv7 i386/arch_perfmon x86-64/family11h ppc64/power7 i386/core_i7 i386/atom mips/loongson2 "
	"i386/nehalem arm/armv7-ca9 mips/74K mips/1004K x86-64/family12h x86-64/family14h x86-64/family15h "
	"i386/westmere arm/armv7-scorpion arm/armv7-scorpionmp i386/sandybridge tile/tile64 tile/tilepro tile/tilegx "
	"s390/z10 s390/z196 i386/ivybridge arm/armv7-ca5 arm/armv7-ca7 arm/armv7-ca15 i386/haswell s390/zEC12 "
	"x86-64/generic ppc64/architected_events_v1 ppc64/power8 ppc/e500mc ppc/e6500 i386/silvermont arm/armv7-krait "
	"arm/armv8-xgene i386/broadwell arm/armv8-ca57 arm/armv8-ca53";

static const struct {
	uint32_t version, number;
	const char *name;
} older_cpu_types[] = {
	{ 0x11, 37, "ppc/e500" },   { 0x11, 38, "ppc/e500v2" },   { 0x12, 36, "ppc/e500" },
	{ 0x12, 37, "ppc/e500v2" }, { 0x12, 83, "ppc64/power8" },
};

static char *cpu_type_of(const struct odb_oprofile_header *header)
{
	const char *name = cpu_types;

	for (size_t i = 0; i < OP_COUNT(older_cpu_types); i++)
		if (older_cpu_types[i].version == header->version && older_cpu_types[i].number == header->cpu_type)
			return xstrdup(older_cpu_types[i].name);
	for (uint32_t i = 0; name && i < header->cpu_type; i++)
		name = strchr(name + 1, ' ');
	if (!name || header->version != 0x13)
		return NULL;
	name += *name == ' ';
	return xstrndup(name, strcspn(name, " "));
}

void odb_oprofile_set_facts(struct odb_window *window, const struct odb_oprofile_header *header)
{
	const char *release = header->version == 0x11 ? "0.9.7" : header->version == 0x12 ? "0.9.9" : "1.1 and later";
	OP_FREE char *type = cpu_type_of(header);
	OP_FREE char *cpu = type ? op_format("%s (type %" PRIu32 " of OProfile %s)", type, header->cpu_type, release)
	                         : op_format("OProfile's type %" PRIu32, header->cpu_type);
	OP_FREE char *mhz = header->mhz >= 1 && header->mhz < 1e6 ? op_format("%g", header->mhz) : NULL;
	OP_FREE char *recorder = op_format("OProfile, format 0x%" PRIx32, header->version);

	op_facts_set(&window->facts, "cpu", cpu);
	op_facts_set(&window->facts, "cpu-type", type);
	op_facts_set(&window->facts, "mhz", mhz);
	op_facts_set(&window->facts, "recorder", recorder);
}

uint32_t odb_oprofile_add_event(struct odb_window *window, const struct odb_oprofile_path *path,
                                const struct odb_oprofile_header *header)
{
	struct odb_event event = {
		.name = path->event, .unit_mask = path->unit_mask, .period = path->period, .kernel = true, .user = true
	};
	const char *cpu_type = op_facts_get(&window->facts, "cpu-type");
	OP_EVENT_TABLE struct op_event_table table = { 0 };
	size_t known = window->events.count;
	uint32_t index = odb_window_add_event(window, &event);

	if (index < known)
		return index;
	struct odb_event *added = &window->events.items[index];
	const struct op_table_event *listed = cpu_type && !op_failed(op_event_table_load(cpu_type, &table))
	                                              ? op_event_table_find(&table, path->event)
	                                              : NULL;

	op_replace(&added->description,
	           listed ? xstrdup(listed->description) : op_format("event 0x%" PRIx32, header->code));
	op_replace(&added->mask_description, xstrdup(path->unit_mask ? "multiple flags" : "No unit mask"));
	for (size_t i = 0; listed && i < listed->mask.entries.count; i++)
		if (listed->mask.entries.items[i].value == path->unit_mask)
			op_replace(&added->mask_description, xstrdup(listed->mask.entries.items[i].description));
	return index;
}

/* "lost_no_mapping" and "sample_lost_no_mapping" are both "no mapping". */
static char *cause_of(const char *name, const char *lost)
{
	char *cause = xstrdup(op_after(lost, "lost_") ? lost + strlen("lost_") : name);

	for (char *c = cause; (c = strchr(c, '_'));)
		*c = ' ';
	return cause;
}

void odb_oprofile_add_statistic(struct odb_window *window, const struct op_tree *tree, const char *path)
{
	const char *name = lbasename(path), *lost = strstr(name, "lost");
	OP_BUFFER struct op_buffer content = { 0 };
	OP_CLOSE int fd = -1;
	uint64_t count = 0;

	if (!window->events.count || window->notes.count + window->events.items->tallies.count >= MAX_STATISTICS)
		return;
	if (strstr(path, "/stats/throttled/")) {
		op_note(&window->notes, "the kernel throttled %s, so it has fewer samples than were due", name);
		return;
	}
	if (!lost)
		return;
	if (op_failed(tree->open(tree, path, &fd)) || op_failed(op_read_all(fd, MAX_STATISTIC_FILE, &content)) ||
	    !op_parse_number(op_trim(op_buffer_text(&content)), 10, &count))
		op_note(&window->notes, "OProfile's count in stats/%s cannot be read", name);
	if (!count)
		return;
	OP_FREE char *cause = cause_of(name, lost);

	/* Its counts are of all events together. */
	if (strstr(name, "bt_")) {
		op_note(&window->notes, "%" PRIu64 " calls were lost (%s)", count, cause);
	} else if (window->events.count > 1) {
		op_note(&window->notes, "%" PRIu64 " samples of these events were lost (%s)", count, cause);
	} else {
		uint64_t *tally = odb_event_tally(window->events.items, ODB_LOST, cause);

		*tally = odb_saturating_add(*tally, count);
	}
}
