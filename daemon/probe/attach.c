#include "daemon/probe/attach.h"

#include "daemon/track/procfs.h"
#include "libop/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TRIAL_HITS = 200, UNSUPPORTED = 524 /* the kernel's ENOTSUPP */ };

static struct op_error *make_attr(const struct opd_channels *channels, const struct opd_site *site, const char *path,
                                  struct perf_event_attr *attr)
{
	OP_FREE char *terms = op_format("%sref_ctr_offset=%" PRIu64, site->leaving == OPD_HAS_LEFT ? "retprobe," : "",
	                                site->semaphore);
	struct op_event_spec spec = { .count = 1, .kernel = true, .user = true };
	const struct op_arch *arch = channels->plan.arch;

	if (!site->semaphore)
		*strstr(terms, "ref_ctr") = 0;
	OP_TRY(op_error_hint(op_error_usage(op_pmu_encode("uprobe", terms, &spec.encoding), false),
	                     "Probes need Linux 4.17 with CONFIG_UPROBE_EVENTS."));
	spec.encoding.config[1] = (uintptr_t)path;
	spec.encoding.config[2] = site->offset;
	*attr = opd_sampling_attr(&spec, 0, &channels->features);
	attr->sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user = arch->perf_registers;
	/* At least the return address, where a call pushes it. */
	if (site->enters)
		attr->sample_stack_user =
			channels->config->callgraph ? channels->plan.frequent_stack_bytes : sizeof(uint64_t);
	return NULL;
}

static struct op_error *open_file(const struct opd_probes *probes, const struct opd_probed_file *file, int *fd)
{
	const char *path = opd_probes_text(probes, file->path);
	struct stat status;

	OP_TRY(op_error_prefix(op_open_regular(AT_FDCWD, path, 0, fd), "cannot probe %s", path));
	if (fstat(*fd, &status) || status.st_dev != file->device || status.st_ino != file->inode)
		return op_fail("cannot probe %s: it has just been replaced", path);
	return NULL;
}

static struct op_error *refusal(const struct opd_probes *probes, const struct opd_site *site, int cause)
{
	const char *path = opd_probes_text(probes, probes->files.items[site->file].path);

	if (cause == EMFILE || cause == ENFILE)
		return op_error_hint(
			op_fail_errno(cause, "cannot set %zu probes twice on each CPU", probes->sites.count),
			"Probe fewer functions, or raise ulimit -Hn.");
	return op_error_hint(op_fail_errno(cause, "cannot probe %s at the offset 0x%" PRIx64, path, site->offset),
	                     cause == EACCES || cause == EPERM ? "Probes need CAP_SYS_ADMIN."
	                                                       : "The kernel refuses a probe there.");
}

static struct op_error *plant(struct opd_probes *probes, struct opd_channels *channels, const struct opd_site *site,
                              size_t first, struct odb_window *manifest)
{
	const struct opd_function *function = site->enters ? &probes->functions.items[site->enters - 1] : NULL;
	struct perf_event_attr attr = { 0 };
	OP_CLOSE int file = -1;

	OP_TRY(open_file(probes, &probes->files.items[site->file], &file));
	OP_FREE char *path = op_format("/proc/self/fd/%d", file);

	OP_TRY(make_attr(channels, site, path, &attr));
	uint32_t stack_bytes = attr.sample_stack_user;

	for (size_t turn = probes->cpus > 1 ? 2 * probes->cpus : 1; turn--;) {
		struct opd_channel *channel = &channels->tracking.items[first + turn % probes->cpus];

		/* A spare record is seldom needed, so it does without the callers. */
		attr.sample_stack_user = turn < probes->cpus ? stack_bytes : OP_MIN(stack_bytes, sizeof(uint64_t));
		int fd = opd_perf_open(&attr, -1, (int)channel->layout.cpu);
		uint64_t id = 0;

		if (fd < 0 && errno == UNSUPPORTED) {
			op_note(&manifest->notes, "the kernel cannot probe %s%s, so %s",
			        function ? "the first instruction of " : "one of the returns",
			        function ? opd_probes_text(probes, function->name) : "",
			        function ? "its calls are missing" : "some calls are not timed");
			return NULL;
		}
		if (fd < 0)
			return refusal(probes, site, errno);
		channel->layout.fields = attr.sample_type;
		channel->layout.registers = attr.sample_regs_user;
		channel->layout.has_cgroup = attr.sample_type & PERF_SAMPLE_CGROUP;
		OP_TRY(opd_channel_add(channel, fd, channels->plan.ordered_ring));
		ioctl(fd, PERF_EVENT_IOC_ID, &id);
		struct odb_entry *known = odb_counts_entry(&probes->ids, id, 0);

		known->count = site - probes->sites.items + 1;
		known->weight = turn;
	}
	return NULL;
}

static __attribute__((noinline)) void trial_function(void)
{
	__asm__ volatile("");
}

/* Times hits of a probe of our own. A function of real code may cost somewhat more. */
static void measure_cost(const struct opd_channels *channels, struct odb_window *manifest)
{
	void (*volatile call)(void) = trial_function;
	OPD_LISTED_MAPS struct opd_listed_maps maps = { 0 };
	OP_AUTO(opd_ring_deinit) struct opd_ring ring = { 0 };
	struct opd_site site = { .enters = 1 };
	struct perf_event_attr attr = { 0 };

	opd_parse_maps(op_read_value("/proc/self/maps"), &maps);
	OP_EACH(listed, &maps)
		if (listed->executable && (uintptr_t)call - listed->map.start < listed->map.size)
			site.offset = (uintptr_t)call - listed->map.start + listed->map.offset;
	if (!site.offset || op_failed(make_attr(channels, &site, "/proc/self/exe", &attr)))
		return;
	attr.disabled = 0;
	OP_CLOSE int fd = opd_perf_open(&attr, 0, -1);
	if (fd < 0 || op_failed(opd_ring_init(&ring, fd, 4 * (size_t)attr.sample_stack_user)))
		return;
	call();
	uint64_t start = op_now(CLOCK_THREAD_CPUTIME_ID);

	for (int i = 0; i < TRIAL_HITS; i++) {
		call();
		opd_ring_refresh(&ring);
		ring.tail = ring.head;
		opd_ring_release(&ring);
	}
	OP_FREE char *cost = op_format("%" PRIu64, (op_now(CLOCK_THREAD_CPUTIME_ID) - start) / TRIAL_HITS);

	op_facts_set(&manifest->facts, ODB_PROBE_COST, cost);
}

struct op_error *opd_probes_attach(struct opd_probes *probes, struct opd_channels *channels,
                                   struct odb_window *manifest)
{
	struct odb_event calls = opd_timed_event(OPD_CALLS, "Calls of probed functions");
	struct odb_event waits = opd_timed_event(OPD_LOCK_WAIT, "Time waiting for contended locks, in microseconds");
	OP_FREE_ITEMS struct op_numbers cpus = { 0 };
	size_t first = channels->tracking.count;

	calls.unit = NULL;
	calls.period = 1;
	if (channels->config->probes.count)
		probes->call_event = odb_window_add_event(manifest, &calls);
	if (channels->config->locks)
		probes->wait_event = odb_window_add_event(manifest, &waits);
	channels->probe_event = probes->hit_event =
		channels->config->probes.count ? probes->call_event : probes->wait_event;
	measure_cost(channels, manifest);
	OP_TRY(op_machine_online_cpus(&cpus));
	probes->cpus = cpus.count;
	OP_EACH(cpu, &cpus)
		*OP_PUSH(&channels->tracking) =
			(struct opd_channel){ OPD_ORDERED, .layout = { .event = probes->hit_event,
			                                               .cpu = *cpu,
			                                               .samples_are = OPD_HIT,
			                                               .big_endian = OP_HOST_IS_BIG_ENDIAN } };
	OP_EACH(site, &probes->sites)
		OP_TRY(plant(probes, channels, site, first, manifest));
	return probes->ids.used ? NULL : op_fail("%s", manifest->notes.items[manifest->notes.count - 1]);
}

/* Keeps only the probes, until the pipe says that nobody else has them. */
static __attribute__((noreturn)) void linger(const struct opd_channels *channels, int pipe)
{
	OP_FREE_ITEMS struct op_numbers kept = { 0 };
	uint64_t fd = 0;
	char byte;

	*OP_PUSH(&kept) = pipe;
	OP_EACH(channel, &channels->tracking)
		for (size_t i = 0; channel->layout.samples_are == OPD_HIT && i < channel->fds.count; i++)
			*OP_PUSH(&kept) = channel->fds.items[i];
	op_numbers_sort(&kept);
	OP_EACH(next, &kept) {
		for (; fd < *next; fd++)
			close((int)fd);
		fd++;
	}
	closefrom((int)fd);
	_exit(read(pipe, &byte, 1) < 0);
}

void opd_probes_detach(struct opd_channels *channels)
{
	int ends[2];
	bool has_pipe = opd_config_has_probes(channels->config) && pipe2(ends, O_CLOEXEC) == 0;

	if (has_pipe && fork() == 0)
		linger(channels, ends[0]);
	opd_channels_deinit(channels);
	for (size_t i = 0; has_pipe && i < OP_COUNT(ends); i++)
		close(ends[i]);
}
