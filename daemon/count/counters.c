#include "daemon/count/counters.h"

#include "daemon/source/perf_event.h"
#include "libop/file.h"
#include "libop/machine.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Why this process cannot count the event in itself, or 0. */
static int obstacle(struct perf_event_attr attr)
{
	attr.disabled = 1;
	OP_CLOSE int fd = opd_perf_open(&attr, 0, -1);

	return fd < 0 ? errno : 0;
}

static bool is_denial(int errnum)
{
	return errnum == EACCES || errnum == EPERM;
}

const char *opd_default_counted_event(struct op_strings *notes)
{
	struct perf_event_attr cycles = { .type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_CPU_CYCLES };
	int cause = obstacle(cycles);

	cycles.exclude_kernel = cycles.exclude_hv = 1;
	cause = is_denial(cause) ? obstacle(cycles) : cause;
	/* Those two stop the timer as well, and get their own message. */
	if (!cause || is_denial(cause) || cause == ENOSYS)
		return "cycles";
	op_note(notes, "using the timer, in nanoseconds; this machine has no PMU that counts cycles");
	return "cpu-clock";
}

static struct op_error *explain(int errnum, const char *name, enum opd_place_kind kind, uint64_t place)
{
	OP_FREE char *what = kind == OPD_ON_COMMAND ? op_format("cannot count %s", name)
	                                            : op_format("cannot count %s %s %" PRIu64, name,
	                                                        kind == OPD_ON_CPUS ? "on CPU" : "in thread", place);

	if (is_denial(errnum))
		return op_error_hint(op_fail("%s: permission denied (kernel.perf_event_paranoid is %ld)", what,
		                             op_kernel_setting("perf_event_paranoid", 2)),
		                     geteuid() ? "Run as root. Without it, ocount counts the user code of your own "
		                                 "processes while that setting is at most 2."
		                               : "Root needs CAP_PERFMON or CAP_SYS_ADMIN here, and a seccomp policy "
		                                 "that allows perf_event_open.");
	if (errnum == ENOSYS)
		return op_error_hint(op_fail("%s: this kernel has no perf events", what),
		                     "Use a kernel built with CONFIG_PERF_EVENTS, outside of user-mode emulation.");
	if (errnum == ENOENT || errnum == ENODEV)
		return op_error_hint(
			op_fail("%s: this machine has no PMU that counts it (most virtual machines have none)", what),
			"The kernel's own events, such as --events=task-clock,page-faults, need none.");
	return op_error_hint(op_fail_errno(errnum, "%s", what),
	                     errnum == EMFILE ? "Each CPU or thread needs a descriptor per event: raise ulimit -n."
	                                      : "Its PMU may count only whole CPUs, or not tell kernel from user.");
}

static struct perf_event_attr counting_attr(const struct opd_counters *counters, const struct op_event_spec *spec)
{
	return (struct perf_event_attr){
		.type = spec->encoding.type,
		.config = spec->encoding.config[0],
		.config1 = spec->encoding.config[1],
		.config2 = spec->encoding.config[2],
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.disabled = 1,
		.inherit = counters->kind == OPD_ON_FAMILIES || counters->kind == OPD_ON_COMMAND,
		.enable_on_exec = counters->kind == OPD_ON_COMMAND,
		.exclude_user = !spec->user,
		.exclude_kernel = !spec->kernel || counters->user_only,
		.exclude_hv = counters->user_only,
	};
}

/* A PMU outside the cores answers on every CPU with the same count, and names one CPU to ask for each. */
static bool is_counted_on(const struct op_event_spec *spec, uint64_t cpu)
{
	OP_FREE_ITEMS struct op_numbers cpus = { 0 };

	if (!spec->pmu)
		return true;
	OP_FREE char *path = op_format(OP_PMU_DIRECTORY "/%s/cpumask", spec->pmu);
	OP_FREE char *mask = op_read_value(path);
	bool is_limited = mask ? !op_failed(op_parse_numbers(mask, INT32_MAX, &cpus)) : op_pmu_cpus(spec->pmu, &cpus);

	return !is_limited || op_numbers_contain(&cpus, cpu);
}

/* The event's codes on these CPUs: more than one where cores differ. */
static void list_configs(struct perf_event_attr attr, const struct op_numbers *cpus, struct op_numbers *configs)
{
	OP_EACH(cpu, cpus) {
		uint64_t config = opd_attr_for_cpu(attr, *cpu).config;

		if (!op_numbers_contain(configs, config))
			*OP_PUSH(configs) = config;
	}
}

static struct op_error *open_event(struct opd_counters *counters, const struct op_event_specs *events, size_t event,
                                   const struct op_numbers *places, const struct op_numbers *online)
{
	const struct op_event_spec *spec = &events->items[event];
	struct perf_event_attr attr = counting_attr(counters, spec);
	OP_FREE_ITEMS struct op_numbers configs = { 0 };
	bool on_cpus = counters->kind == OPD_ON_CPUS, any = false;

	if (counters->user_only && !spec->user)
		return explain(EACCES, "the kernel's code", OPD_ON_COMMAND, 0);
	list_configs(attr, online, &configs);
	OP_EACH(place, places) {
		struct opd_event_counter *counter = OP_PUSH(&counters->opened);

		*counter = (struct opd_event_counter){ event, *place };
		for (size_t i = 0; i < (on_cpus ? is_counted_on(spec, *place) : configs.count); i++) {
			struct perf_event_attr own = attr;

			own.config = on_cpus ? opd_attr_for_cpu(attr, *place).config : configs.items[i];
			int fd = opd_perf_open(&own, on_cpus ? -1 : (int)*place, on_cpus ? (int)*place : -1);

			if (fd >= 0)
				*OP_PUSH(&counter->fds) = fd;
			else if (errno != ESRCH)
				return explain(errno, spec->name, counters->kind, *place);
		}
		any |= counter->fds.count > 0;
		counters->opened.count -= !counter->fds.count;
	}
	return any ? NULL
	           : op_fail("cannot count %s: %s", spec->name,
	                     on_cpus ? "its PMU serves none of these CPUs" : "the threads have ended");
}

static int compare_counters(const void *left, const void *right)
{
	const struct opd_event_counter *a = left, *b = right;

	return a->place != b->place ? OP_COMPARE(a->place, b->place) : OP_COMPARE(a->event, b->event);
}

struct op_error *opd_counters_init(struct opd_counters *counters, enum opd_place_kind kind,
                                   const struct op_numbers *places, const struct op_event_specs *events,
                                   struct op_strings *notes)
{
	OP_FREE_ITEMS struct op_numbers online = { 0 };

	*counters = (struct opd_counters){ kind };
	counters->user_only =
		kind != OPD_ON_CPUS && is_denial(obstacle((struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE }));
	OP_TRY(op_machine_online_cpus(&online));
	for (size_t i = 0; i < events->count; i++)
		OP_TRY(open_event(counters, events, i, places, &online));
	OP_SORT(&counters->opened, compare_counters);
	OP_EACH(spec, events) {
		if (counters->user_only && spec->kernel)
			op_note(notes,
			        "warning: only user code is counted: the kernel's needs root, since "
			        "kernel.perf_event_paranoid is %ld",
			        op_kernel_setting("perf_event_paranoid", 2));
		if (opd_is_timer(spec) && (counters->user_only || !spec->kernel || !spec->user))
			op_note(notes, "warning: %s counts time in both kernel and user code, whatever is asked",
			        spec->name);
	}
	return NULL;
}

void opd_counters_start(const struct opd_counters *counters)
{
	OP_EACH(counter, &counters->opened)
		for (size_t i = 0; counters->kind != OPD_ON_COMMAND && i < counter->fds.count; i++)
			ioctl(counter->fds.items[i], PERF_EVENT_IOC_ENABLE, 0);
}

static uint64_t growth(uint64_t before, uint64_t now)
{
	return now > before ? now - before : 0;
}

struct op_error *opd_counters_read(struct opd_counters *counters)
{
	OP_EACH(counter, &counters->opened) {
		struct opd_reading now = { 0 }, part;

		/* Each kind of core is enabled all the time, and runs for its share of it. */
		OP_EACH(fd, &counter->fds) {
			ssize_t size = read(*fd, &part, sizeof(part));

			if (size != sizeof(part))
				return op_fail_errno(size < 0 ? errno : EIO, "cannot read a counter");
			now.value += part.value;
			now.running += part.running;
			now.enabled = OP_MAX(now.enabled, part.enabled);
		}
		counter->latest = (struct opd_reading){ growth(counter->total.value, now.value),
			                                growth(counter->total.enabled, now.enabled),
			                                growth(counter->total.running, now.running) };
		counter->latest.running = OP_MIN(counter->latest.running, counter->latest.enabled);
		counter->total = now;
	}
	return NULL;
}

void opd_counters_deinit(struct opd_counters *counters)
{
	OP_EACH(counter, &counters->opened) {
		OP_EACH(fd, &counter->fds)
			close(*fd);
		free(counter->fds.items);
	}
	free(counters->opened.items);
}
