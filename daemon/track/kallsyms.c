#include "daemon/track/kallsyms.h"

#include "libop/intern.h"
#include "libop/naming.h"
#include "libop/text.h"

/* Nothing says where a module's last function ends; the rest of its page is certainly the module's. */
enum { SMALLEST_PAGE = 4096 };

enum landmark {
	TEXT,
	STEXT,
	ETEXT,
	IDLE_START,
	IDLE_END,
	ENTRY_START,
	ENTRY_END,
	SCHEDULER_START,
	SCHEDULER_END,
	LANDMARKS
};

struct line {
	uint64_t address;
	uint32_t name;       /* its offset in the pool */
	uint32_t owner : 30; /* 0 for the kernel itself, else an index plus one */
	uint32_t binding : 2;
};

struct listing {
	OP_VEC(struct line) lines;
	struct op_buffer pool;
	struct op_intern owners;
	uint64_t landmarks[LANDMARKS];
	size_t pool_holder; /* a group's index plus one */
	bool is_unsorted;
};

/* "ADDRESS TYPE NAME[\t[OWNER]]" */
static void parse_line(char *text, struct listing *listing)
{
	static const char *const landmarks[] = { "_text",
		                                 "_stext",
		                                 "_etext",
		                                 "__cpuidle_text_start",
		                                 "__cpuidle_text_end",
		                                 "__entry_text_start",
		                                 "__entry_text_end",
		                                 "__sched_text_start",
		                                 "__sched_text_end" };
	char *rest;
	struct line line = { .address = strtoull(text, &rest, 16), .name = listing->pool.count };
	const char *type = strtok_r(rest, " \t\n", &rest), *name = strtok_r(NULL, " \t\n", &rest);
	const char *owner = name ? strtok_r(NULL, " \t\n[]", &rest) : NULL;

	if (!line.address || !name || op_is_marker_symbol(name))
		return;
	for (size_t i = 0; !owner && *name == '_' && i < LANDMARKS; i++)
		if (strcmp(name, landmarks[i]) == 0)
			listing->landmarks[i] = line.address;
	if (!strchr("TtWw", *type))
		return;
	name += *name == '.'; /* ppc64's ELFv1 calls a function's code ".name" */
	line.binding = *type == 'T' ? OP_GLOBAL : *type == 't' ? OP_LOCAL : OP_WEAK;
	line.owner = owner ? op_intern_text(&listing->owners, owner) + 1 : 0;
	op_write_bytes(&listing->pool, name, strlen(name) + 1);
	listing->is_unsorted |=
		listing->lines.count && line.address < listing->lines.items[listing->lines.count - 1].address;
	*OP_PUSH(&listing->lines) = line;
}

static int compare_lines(const void *first, const void *second, void *pool)
{
	const struct line *a = first, *b = second;

	if (a->address != b->address)
		return OP_COMPARE(a->address, b->address);
	return op_compare_aliases((char *)pool + a->name, a->binding, (char *)pool + b->name, b->binding);
}

/* Where the idle task waits, besides the section that the kernel sets aside for such code. */
static bool is_idle_function(const char *name)
{
	static const char *const names[] = {
		"do_idle",
		"cpu_startup_entry",
		"cpu_idle_loop",
		"cpu_idle",
		"cpuidle_idle_call",
		"cpuidle_enter",
		"cpuidle_enter_state",
		"default_idle_call",
		"default_idle",
		"arch_cpu_idle",
		"cpu_do_idle",
		"native_safe_halt",
		"poll_idle",
		"intel_idle",
		"mwait_idle",
		"acpi_idle_do_entry",
		"e500_idle",
		"snooze_loop",
		"pseries_lpar_idle",
		"plpar_hcall_norets_notrace",
		"pv_native_safe_halt",
		"acpi_safe_halt",
		"xen_safe_halt",
		"tdx_safe_halt",
	};

	for (size_t i = 0; i < OP_COUNT(names); i++)
		if (*name == *names[i] && strcmp(name, names[i]) == 0)
			return true;
	return false;
}

static void add_symbol(struct listing *listing, const struct line *line, const struct line *next,
                       struct opd_kallsyms *kallsyms, uint32_t *last_owner)
{
	const uint64_t *marks = listing->landmarks;
	const char *name = (const char *)listing->pool.items + line->name;
	uint64_t base = marks[TEXT] ? marks[TEXT] : marks[STEXT];
	uint64_t end = (line->address | (SMALLEST_PAGE - 1)) + 1;

	/* Past _etext lies start-up code, whose memory has been freed. */
	if (!line->owner && (line->address < base || (marks[ETEXT] && line->address >= marks[ETEXT])))
		return;
	if (!line->owner && marks[ETEXT])
		end = marks[ETEXT];
	if (next && (next->address < end || next->owner == line->owner))
		end = line->owner || !marks[ETEXT] ? next->address : OP_MIN(end, next->address);
	if (!kallsyms->groups.count || line->owner != *last_owner)
		*OP_PUSH(&kallsyms->groups) = (struct opd_symbol_group){
			.owner = line->owner ? xstrdup(op_intern_key(&listing->owners, line->owner - 1)) : NULL,
			.base = line->owner || !base ? line->address : base,
		};
	struct opd_symbol_group *group = &kallsyms->groups.items[kallsyms->groups.count - 1];

	*last_owner = line->owner;
	group->size = end - group->base;
	struct odb_symbol symbol = { line->address - group->base, end - line->address, name };

	/* The kernel's own are most of the pool, so they get that and no copies. */
	if (!line->owner && !listing->pool_holder)
		listing->pool_holder = kallsyms->groups.count;
	if (listing->pool_holder == kallsyms->groups.count)
		*OP_PUSH(&group->names.symbols) = symbol;
	else
		odb_names_add_symbol(&group->names, symbol);
	if (strcmp(name, "EV_Trap") == 0) /* ARC marks no entry code; this is its system call's */
		kallsyms->entry = (struct op_range){ line->address, end };
	if (is_idle_function(name))
		*OP_PUSH(&kallsyms->idle) = (struct op_range){ line->address, end };
}

void opd_kallsyms_read(FILE *stream, struct opd_kallsyms *kallsyms)
{
	struct listing listing = { 0 };
	OP_FREE char *text = NULL;
	uint32_t last_owner = 0;
	size_t room = 0;

	while (getline(&text, &room, stream) > 0)
		parse_line(text, &listing);
	if (listing.is_unsorted)
		op_sort_with(listing.lines.items, listing.lines.count, sizeof(struct line), compare_lines,
		             listing.pool.items);
	kallsyms->entry = (struct op_range){ listing.landmarks[ENTRY_START], listing.landmarks[ENTRY_END] };
	kallsyms->scheduler = (struct op_range){ listing.landmarks[SCHEDULER_START], listing.landmarks[SCHEDULER_END] };
	if (listing.landmarks[IDLE_START])
		*OP_PUSH(&kallsyms->idle) =
			(struct op_range){ listing.landmarks[IDLE_START], listing.landmarks[IDLE_END] };

	for (size_t at = 0, next = 0; at < listing.lines.count; at = next) {
		const struct line *lines = listing.lines.items, *best = &lines[at];

		for (next++; next < listing.lines.count && lines[next].address == lines[at].address; next++)
			best = compare_lines(&lines[next], best, listing.pool.items) < 0 ? &lines[next] : best;
		add_symbol(&listing, best, next < listing.lines.count ? &lines[next] : NULL, kallsyms, &last_owner);
	}
	free(listing.lines.items);
	if (listing.pool_holder)
		kallsyms->groups.items[listing.pool_holder - 1].names.stored_symbols = listing.pool;
	else
		op_buffer_deinit(&listing.pool);
	op_intern_deinit(&listing.owners);
}

void opd_kallsyms_deinit(struct opd_kallsyms *kallsyms)
{
	OP_EACH(group, &kallsyms->groups) {
		free(group->owner);
		odb_names_deinit(&group->names);
	}
	free(kallsyms->groups.items);
	free(kallsyms->idle.items);
}
