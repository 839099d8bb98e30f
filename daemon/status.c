#include "daemon/status.h"

#include "daemon/source/perf_event.h"
#include "libop/file.h"

#include <inttypes.h>
#include <unistd.h>

static char *describe_rate(const struct odb_event *event)
{
	const char *modes = !event->kernel ? ", user code only" : !event->user ? ", kernel code only" : "";

	if (opd_is_timed_event(event))
		return op_format("%s (%s)", event->name, event->description);
	if (event->frequency)
		return op_format("%s at %" PRIu64 " Hz a CPU%s", event->name, event->frequency, modes);
	return op_format("%s every %" PRIu64 " %s%s", event->name, event->period, event->unit ? event->unit : "events",
	                 modes);
}

void opd_print_start(FILE *out, const struct odb_window *manifest)
{
	const char *because = op_facts_get(&manifest->facts, "timer-because");

	if (because)
		op_print_line(out, "using the timer; %s", because);
	OP_EACH(event, &manifest->events) {
		OP_FREE char *rate = describe_rate(event);

		op_print_line(out, "sampling %s", rate);
	}
	if (op_facts_get(&manifest->facts, "callgraph"))
		op_print_line(out, "call graphs by %s", op_facts_get(&manifest->facts, "callgraph"));
	OP_EACH(note, &manifest->notes)
		op_print_line(out, "warning: %s", *note);
}

static void add_usage(pid_t pid, uint64_t *cpu_time, uint64_t *memory)
{
	OP_FREE char *path = op_format("/proc/%d/statm", (int)pid);
	OP_FREE char *pages = op_read_value(path);
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) == 0)
		*cpu_time += op_now(clock);
	if (pages)
		*memory += strtoull(strchrnul(pages, ' '), NULL, 10) * sysconf(_SC_PAGESIZE);
}

void opd_print_usage(FILE *out, const struct odb_usage *usage)
{
	op_print_line(out, "Disk used: %s of samples (sealed windows: %" PRIu64 "), %s of kept images",
	              op_format_size(usage->sample_bytes).text, usage->windows,
	              op_format_size(usage->image_bytes).text);
}

void opd_print_status(FILE *out, const struct odb_window *totals, const struct odb_store *store,
                      const struct odb_policy *policy, const char *trouble)
{
	const char *settings = op_facts_get(&totals->facts, "settings");
	const char *because = op_facts_get(&totals->facts, "timer-because");
	uint64_t cpu_time = 0, memory = 0;
	struct odb_usage usage;

	add_usage(getpid(), &cpu_time, &memory);
	add_usage(getppid(), &cpu_time, &memory);
	odb_store_usage(store, &usage);
	op_print_line(out, "Daemon running: pid %d", (int)getppid());
	op_print_line(out, "Store: %s", store->path);
	op_print_line(out, "Since: %s (%.1f s)", op_format_time(totals->utc.start).text,
	              (double)totals->duration / 1e9);
	op_print_line(out, "Settings: %s", settings && *settings ? settings : "the defaults");
	OP_EACH(event, &totals->events) {
		OP_FREE char *rate = describe_rate(event);
		OP_FREE char *account = odb_event_account(event);

		op_print_line(out, "Event: %s", rate);
		op_print_line(out, "Samples: %s", account);
	}
	if (because)
		op_print_line(out, "Timer: %s", because);
	op_print_line(out, "CPU used: %.3f s", (double)cpu_time / 1e9);
	op_print_line(out, "Memory used: %s", op_format_size(memory).text);
	opd_print_usage(out, &usage);
	if (policy->max_size)
		op_print_line(out, "Size limit: %s", op_format_size(policy->max_size).text);
	bool is_short = policy->max_age < 86400 * OP_SECOND;

	if (policy->max_age)
		op_print_line(out, "Age limit: %.4g %s", (double)policy->max_age / (is_short ? 60e9 : 86400e9),
		              is_short ? "minutes" : "days");
	OP_EACH(note, &totals->notes)
		op_print_line(out, "Warning: %s", *note);
	if (trouble)
		op_print_line(out, "Warning: %s", trouble);
}
