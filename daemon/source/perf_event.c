#include "daemon/source/perf_event.h"

#include "daemon/source/ring.h"
#include "libop/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FORMAT_LOST = 1 << 4 /* PERF_FORMAT_LOST, which older headers lack */ };
enum { TRIAL_PERIOD = 100000, TRIAL_MILLISECONDS = 50 };

int opd_perf_open(struct perf_event_attr *attr, int pid, int cpu)
{
	attr->size = sizeof(*attr);
	int fd = (int)syscall(SYS_perf_event_open, attr, pid, cpu, -1, 0UL);

	if (fd >= 0)
		fcntl(fd, F_SETFD, FD_CLOEXEC);
	return fd;
}

struct op_error *opd_perf_explain(int errnum, const char *what)
{
	struct op_error *error;

	switch (errnum) {
	case EACCES:
	case EPERM:
		error = op_fail("cannot sample %s: permission denied (kernel.perf_event_paranoid is %ld)", what,
		                op_kernel_setting("perf_event_paranoid", 2));
		op_error_hint(error, geteuid() ? "Run as root. Without it, operf profiles your own commands while that "
		                                 "setting is at most 2, or else with --sampler=ptrace."
		                               : "Root needs CAP_PERFMON or CAP_SYS_ADMIN here, and a seccomp policy "
		                                 "that allows perf_event_open.");
		break;
	case ENOSYS:
		error = op_fail("cannot sample %s: this kernel has no perf events", what);
		op_error_hint(error, "Use a kernel built with CONFIG_PERF_EVENTS, outside of user-mode emulation. "
		                     "Without one, operf and --pid can still sample the timer, by ptrace.");
		break;
	case ENOENT:
	case ENODEV:
		error = op_fail(
			"cannot sample %s: this machine has no PMU that counts it (most virtual machines have none)",
			what);
		op_error_hint(error, "Use --event=cpu-clock, the timer.");
		break;
	case EOPNOTSUPP:
		error = op_fail("cannot sample %s: the PMU has no overflow interrupt, or cannot tell kernel from user",
		                what);
		op_error_hint(error, "Use --event=cpu-clock, the timer.");
		break;
	case EMFILE:
	case ENFILE:
		error = op_fail_errno(errnum, "cannot sample %s", what);
		op_error_hint(error, "Each CPU needs a descriptor per event and one more: raise ulimit -n.");
		break;
	default:
		error = op_fail_errno(errnum, "cannot sample %s", what);
		op_error_hint(error, "The kernel refuses this event here; --event=cpu-clock works everywhere.");
	}
	error->errnum = errnum;
	return error;
}

static void set_common(struct perf_event_attr *attr, const struct opd_features *features)
{
	attr->disabled = 1;
	attr->exclude_kernel |= features->user_only;
	attr->exclude_hv = attr->exclude_callchain_kernel = features->user_only;
	attr->sample_id_all = 1;
	attr->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attr->sample_type |= features->has[OPD_HAS_CGROUP] ? PERF_SAMPLE_CGROUP : 0;
	attr->use_clockid = features->has[OPD_HAS_CLOCK];
	attr->clockid = features->has[OPD_HAS_CLOCK] ? CLOCK_MONOTONIC : 0;
	attr->read_format = features->has[OPD_HAS_LOST_COUNT] ? FORMAT_LOST : 0;
}

struct perf_event_attr opd_tracking_attr(const struct opd_features *features)
{
	/*
	 * Not build_id: it hides the inode, and makes some kernels mislabel the records of any other
	 * profiler that runs beside us.
	 */
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = features->has[OPD_HAS_DUMMY] ? PERF_COUNT_SW_DUMMY : PERF_COUNT_SW_CPU_CLOCK,
		.mmap = 1,
		.comm = 1,
		.task = 1,
		.mmap2 = features->has[OPD_HAS_MMAP2],
		.comm_exec = features->has[OPD_HAS_MMAP2],
		.ksymbol = features->has[OPD_HAS_KSYMBOL],
		.cgroup = features->has[OPD_HAS_CGROUP],
		.watermark = 1,
		.wakeup_watermark = 1,
	};

	set_common(&attr, features);
	attr.read_format |= PERF_FORMAT_TOTAL_TIME_ENABLED; /* which shows whether its CPU has been offline */
	return attr;
}

static bool can_track(int pid, int cpu, const struct opd_features *features)
{
	struct perf_event_attr attr = opd_tracking_attr(features);
	int fd = opd_perf_open(&attr, pid, cpu);

	return fd >= 0 && close(fd) == 0;
}

struct op_error *opd_perf_probe(bool own_tasks, int cpu, struct opd_features *features)
{
	OP_FREE char *cgroups = op_read_value("/proc/self/cgroup");
	int pid = own_tasks ? 0 : -1;

	*features = (struct opd_features){ 0 };
	features->has_events = can_track(pid, cpu, features);
	features->user_only = !features->has_events && own_tasks && errno == EACCES;
	if (!features->has_events && !(features->user_only && (features->has_events = can_track(pid, cpu, features))))
		return opd_perf_explain(errno, own_tasks ? "a process" : "all CPUs");
	for (size_t i = 0; i < OPD_FEATURES; i++) {
		features->has[i] = true;
		features->has[i] = (i != OPD_HAS_CGROUP || (cgroups && !strstr(cgroups, "perf_event"))) &&
		                   can_track(pid, cpu, features);
	}
	return NULL;
}

struct perf_event_attr opd_attr_for_cpu(struct perf_event_attr attr, unsigned cpu)
{
	/* Arm's kernel finds that PMU by itself, and understands no more before Linux 6.6. */
	if ((attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE) &&
	    access(OP_PMU_DIRECTORY "/cpu_atom", F_OK) == 0)
		attr.config |= (uint64_t)op_pmu_of_cpu(cpu) << 32;
	return attr;
}

struct odb_event opd_timed_event(const char *name, const char *description)
{
	return (struct odb_event){ (char *)name,          (char *)description, (char *)"No unit mask",
		                   (char *)"nanoseconds", .period = 1000,      .kernel = true,
		                   .user = true };
}

bool opd_is_timed_event(const struct odb_event *event)
{
	return strcmp(event->name, OPD_CALLS) == 0 || strcmp(event->name, OPD_LOCK_WAIT) == 0 ||
	       strcmp(event->name, OPD_OFF_CPU) == 0;
}

bool opd_is_timer(const struct op_event_spec *spec)
{
	return spec->encoding.type == PERF_TYPE_SOFTWARE && spec->encoding.config[0] <= PERF_COUNT_SW_TASK_CLOCK;
}

static uint64_t period_of(const struct op_event_spec *spec, uint64_t frequency)
{
	return spec->count ? spec->count : opd_is_timer(spec) ? OP_SECOND / frequency : 0;
}

struct perf_event_attr opd_sampling_attr(const struct op_event_spec *spec, uint64_t frequency,
                                         const struct opd_features *features)
{
	struct perf_event_attr attr = {
		.type = spec->encoding.type,
		.config = spec->encoding.config[0],
		.config1 = spec->encoding.config[1],
		.config2 = spec->encoding.config[2],
		.sample_period = period_of(spec, frequency),
		.exclude_kernel = !spec->kernel,
		.exclude_user = !spec->user,
	};

	set_common(&attr, features);
	/* Only a varying period is asked for: asking with a fixed one makes software events sample every time. */
	if (!attr.sample_period) {
		attr.freq = 1;
		attr.sample_freq = frequency;
		attr.sample_type |= PERF_SAMPLE_PERIOD;
	}
	return attr;
}

void opd_describe_event(const struct op_event_spec *spec, uint64_t frequency, struct odb_event *event)
{
	*event = (struct odb_event){
		.name = (char *)spec->name,
		.description = (char *)spec->description,
		.mask_description = (char *)spec->mask_description,
		.unit = opd_is_timer(spec) ? (char *)"nanoseconds" : NULL,
		.unit_mask = spec->unit_mask,
		.period = period_of(spec, frequency),
		.frequency = spec->count ? 0 : frequency,
		.kernel = spec->kernel,
		.user = spec->user,
	};
}

/* Whether a busy loop makes the PMU interrupt. If it cannot even be opened for cycles, errnum says why. */
static struct op_error *await_interrupt(const char *name, int cpu)
{
	struct op_event_spec trial = { .encoding = { PERF_TYPE_HARDWARE, { PERF_COUNT_HW_CPU_CYCLES } },
		                       .count = TRIAL_PERIOD,
		                       .kernel = true,
		                       .user = true };
	struct perf_event_attr attr = opd_sampling_attr(&trial, 0, &(struct opd_features){ 0 });
	OP_AUTO(opd_ring_deinit) struct opd_ring ring = { 0 };

	attr.disabled = 0;
	attr = opd_attr_for_cpu(attr, cpu);
	OP_CLOSE int fd = opd_perf_open(&attr, 0, cpu);
	if (fd < 0 && errno == EACCES) {
		attr.exclude_kernel = attr.exclude_hv = 1;
		fd = opd_perf_open(&attr, 0, cpu);
	}
	if (fd < 0)
		return opd_perf_explain(errno, name);
	OP_TRY(opd_ring_init(&ring, fd, 0));
	for (uint64_t end = op_now(CLOCK_THREAD_CPUTIME_ID) + TRIAL_MILLISECONDS * OP_MILLISECOND;
	     !ring.head && op_now(CLOCK_THREAD_CPUTIME_ID) < end;)
		opd_ring_refresh(&ring);
	if (!ring.head)
		return op_error_hint(op_fail("cannot sample %s: the PMU accepts it but never interrupts", name),
		                     "Use --event=cpu-clock, the timer.");
	return NULL;
}

static struct op_error *try_pmu(const char *name)
{
	int cpu = sched_getcpu();
	cpu_set_t allowed, here;

	/* Where cores differ, an event counts on one kind only, so the trial stays on one core. */
	CPU_ZERO(&here);
	CPU_SET(cpu, &here);
	bool pinned =
		sched_getaffinity(0, sizeof(allowed), &allowed) == 0 && sched_setaffinity(0, sizeof(here), &here) == 0;
	struct op_error *error = await_interrupt(name, pinned ? cpu : -1);

	if (pinned)
		sched_setaffinity(0, sizeof(allowed), &allowed);
	return error;
}

struct op_error *opd_perf_try_event(const struct op_event_spec *spec)
{
	uint32_t type = spec->encoding.type;
	bool is_cpus = type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW;
	struct op_error *error = is_cpus ? try_pmu(spec->name) : NULL;

	/* Opening the event itself will tell. */
	if (error && error->errnum)
		op_error_clear(&error);
	return error;
}

struct op_error *opd_perf_default_event(struct op_event_catalog *catalog, struct op_event_spec *spec, char **why)
{
	OP_ERROR struct op_error *obstacle = op_event_spec_parse(catalog, "cycles", spec);

	if (!obstacle)
		obstacle = try_pmu(spec->name);
	if (!obstacle)
		return NULL;
	*why = xstrdup(obstacle->message);
	return op_event_spec_parse(catalog, "cpu-clock", spec);
}
