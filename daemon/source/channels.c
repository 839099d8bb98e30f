#include "daemon/source/channels.h"

#include "daemon/track/procfs.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <unistd.h>

static struct op_error *open_channel(struct opd_channels *channels, struct opd_channel_list *list,
                                     struct perf_event_attr attr, const char *name, struct opd_perf_layout layout)
{
	struct opd_channel *channel = OP_PUSH(list);
	size_t size = list == &channels->tracking ? channels->plan.tracking_ring : channels->plan.sample_ring;

	layout.big_endian = OP_HOST_IS_BIG_ENDIAN;
	layout.fields = attr.sample_type;
	layout.registers = attr.sample_regs_user;
	channel->layout = layout;
	attr.inherit = channels->threads.count > 0;
	attr.enable_on_exec = channels->config->scope == OPD_COMMAND;
	for (size_t i = 0; i < OP_MAX(channels->threads.count, 1); i++) {
		int fd = opd_perf_open(&attr, channels->threads.count ? (int)channels->threads.items[i] : -1,
		                       (int)layout.cpu);

		if (fd < 0 && errno == ESRCH)
			continue;
		if (fd < 0)
			return opd_perf_explain(errno, name);
		*OP_PUSH(&channel->fds) = fd;
		if (channel->fds.count == 1)
			OP_TRY(opd_ring_init(&channel->ring, fd, size));
		else if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, channel->fds.items[0]))
			return op_fail_errno(errno, "cannot share a sample buffer between threads");
	}
	return channel->fds.count ? NULL : op_fail("the process has ended");
}

static struct op_error *check_event(const struct opd_channels *channels, const struct op_event_spec *spec)
{
	long limit = op_kernel_setting("perf_event_max_sample_rate", LONG_MAX);

	if (!spec->count && channels->config->frequency > (uint64_t)limit)
		return op_error_hint(op_fail("cannot sample at %" PRIu64
		                             " Hz: kernel.perf_event_max_sample_rate is %ld",
		                             channels->config->frequency, limit),
		                     "Lower --frequency, or raise that setting.");
	return spec->user || !channels->features.user_only ? NULL : opd_perf_explain(EACCES, "the kernel");
}

static struct op_error *open_event(struct opd_channels *channels, struct op_event_spec spec,
                                   const struct op_numbers *cpus, struct odb_window *manifest)
{
	const struct opd_config *config = channels->config;
	OP_FREE_ITEMS struct op_numbers served = { 0 };
	bool serves_some = spec.pmu && op_pmu_cpus(spec.pmu, &served);
	struct odb_event event;

	OP_TRY(check_event(channels, &spec));
	spec.kernel &= !channels->features.user_only;
	struct perf_event_attr attr = opd_sampling_attr(&spec, config->frequency, &channels->features);

	opd_plan_apply(&channels->plan, &attr);
	opd_describe_event(&spec, config->frequency, &event);
	struct opd_perf_layout layout = { .period = event.period, .event = odb_window_add_event(manifest, &event) };

	if (serves_some && served.count < cpus->count)
		op_note(&manifest->notes, "%s is sampled only on the %zu CPUs that have the PMU %s", spec.name,
		        served.count, spec.pmu);
	OP_EACH(cpu, cpus) {
		layout.cpu = *cpu;
		if ((!config->cpus.count || op_numbers_contain(&config->cpus, *cpu)) &&
		    (!serves_some || op_numbers_contain(&served, *cpu)))
			OP_TRY(open_channel(channels, &channels->sampling, opd_attr_for_cpu(attr, *cpu), event.name,
			                    layout));
	}
	return NULL;
}

static void describe(const struct opd_channels *channels, struct odb_window *manifest)
{
	if (!channels->features.has[OPD_HAS_CLOCK])
		op_note(&manifest->notes, "this kernel (before Linux 4.1) does not say when a sample was taken, so a "
		                          "binary that was overwritten within a second of running may be mistaken");
	if (channels->features.user_only)
		op_note(&manifest->notes,
		        "only user code is sampled: the kernel's needs root, since kernel.perf_event_paranoid is %ld",
		        op_kernel_setting("perf_event_paranoid", 2));
	opd_plan_describe(&channels->plan, manifest);
}

struct op_error *opd_channels_init(struct opd_channels *channels, const struct opd_config *config,
                                   struct odb_window *manifest)
{
	OP_FREE_ITEMS struct op_numbers cpus = { 0 };
	bool follows = config->scope != OPD_MACHINE;

	*channels = (struct opd_channels){ config };
	OP_TRY(op_machine_online_cpus(&cpus));
	OP_TRY(opd_perf_probe(follows, (int)cpus.items[0], &channels->features));
	OP_TRY(opd_plan_init(&channels->plan, config, cpus.count, manifest));
	describe(channels, manifest);
	for (size_t i = 0; follows && i < config->pids.count; i++)
		OP_TRY(opd_list_threads(config->pids.items[i], &channels->threads));
	/* Tasks move between CPUs, so all are tracked even if only some are sampled. */
	OP_EACH(cpu, &cpus)
		OP_TRY(open_channel(
			channels, &channels->tracking, opd_tracking_attr(&channels->features),
			follows ? "that process" : "all CPUs",
			(struct opd_perf_layout){ .tells_exec = channels->features.has[OPD_HAS_MMAP2], .cpu = *cpu }));
	OP_EACH(spec, &config->events) {
		OP_TRY(opd_perf_try_event(spec));
		OP_TRY(open_event(channels, *spec, &cpus, manifest));
	}
	if (!config->events.count) {
		OP_EVENT_CATALOG struct op_event_catalog catalog = { 0 };
		OP_FREE char *why = NULL;
		struct op_event_spec spec;

		OP_TRY(opd_perf_default_event(&catalog, &spec, &why));
		op_facts_set(&manifest->facts, "timer-because", why);
		OP_TRY(open_event(channels, spec, &cpus, manifest));
	}
	return NULL;
}

void opd_channels_switch(const struct opd_channel_list *list, bool on)
{
	OP_EACH(channel, list)
		OP_EACH(fd, &channel->fds)
			ioctl(*fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static void close_all(struct opd_channel_list *list)
{
	OP_EACH(channel, list) {
		opd_ring_deinit(&channel->ring);
		OP_EACH(fd, &channel->fds)
			close(*fd);
		free(channel->fds.items);
	}
	free(list->items);
}

void opd_channels_deinit(struct opd_channels *channels)
{
	close_all(&channels->sampling);
	close_all(&channels->tracking);
	free(channels->threads.items);
}
