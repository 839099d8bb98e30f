#include "daemon/source/channels.h"

#include "daemon/track/procfs.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <unistd.h>

static struct opd_event_recipe *add_recipe(struct opd_channels *channels, enum opd_channel_kind kind,
                                           struct perf_event_attr attr, const char *name, struct opd_perf_layout layout)
{
	struct opd_event_recipe *recipe = OP_PUSH(&channels->recipes);

	layout.big_endian = OP_HOST_IS_BIG_ENDIAN;
	layout.fields = attr.sample_type;
	layout.has_cgroup = attr.sample_type & PERF_SAMPLE_CGROUP;
	layout.registers = attr.sample_regs_user;
	attr.inherit = channels->threads.count > 0;
	attr.enable_on_exec = channels->config->scope == OPD_COMMAND;
	*recipe = (struct opd_event_recipe){ kind, attr, layout, xstrdup(name) };
	return recipe;
}

static void close_channel(struct opd_channel *channel)
{
	opd_ring_deinit(&channel->ring);
	OP_EACH(fd, &channel->fds)
		close(*fd);
	free(channel->fds.items);
}

struct op_error *opd_channel_add(struct opd_channel *channel, int fd, size_t size)
{
	*OP_PUSH(&channel->fds) = fd;
	if (channel->fds.count == 1)
		return opd_ring_init(&channel->ring, fd, size);
	return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, channel->fds.items[0])
	               ? op_fail_errno(errno, "cannot share a sample buffer")
	               : NULL;
}

static struct op_error *fill_channel(struct opd_channels *channels, struct opd_channel *channel,
                                     const struct opd_event_recipe *recipe, opd_event_opener *open_event, void *self)
{
	size_t size = recipe->kind == OPD_TRACKING  ? channels->plan.tracking_ring
	              : recipe->kind == OPD_ORDERED ? channels->plan.ordered_ring
	                                            : channels->plan.sample_ring;
	unsigned cpu = channel->layout.cpu;

	for (size_t i = 0; i < OP_MAX(channels->threads.count, 1); i++) {
		struct perf_event_attr attr = open_event ? recipe->attr : opd_attr_for_cpu(recipe->attr, cpu);
		int fd = open_event
		                 ? open_event(self, recipe - channels->recipes.items, cpu)
		                 : opd_perf_open(&attr, channels->threads.count ? (int)channels->threads.items[i] : -1,
		                                 (int)cpu);

		if (fd < 0 && errno == ESRCH)
			continue;
		if (fd < 0)
			return opd_perf_explain(errno, recipe->name);
		OP_TRY(opd_channel_add(channel, fd, size));
	}
	return channel->fds.count ? NULL : op_fail("the process has ended");
}

static struct op_error *open_cpu(struct opd_channels *channels, unsigned cpu, opd_event_opener *open_event, void *self)
{
	const struct op_numbers *wanted = &channels->config->cpus;

	OP_EACH(recipe, &channels->recipes) {
		struct opd_channel channel = { recipe->kind, .layout = recipe->layout };

		/* Tasks move between CPUs, so all are tracked even if only some are sampled. */
		if ((recipe->kind == OPD_SAMPLING && wanted->count && !op_numbers_contain(wanted, cpu)) ||
		    (recipe->cpus.count && !op_numbers_contain(&recipe->cpus, cpu)))
			continue;
		channel.layout.cpu = cpu;
		struct op_error *error = fill_channel(channels, &channel, recipe, open_event, self);

		if (error) {
			close_channel(&channel);
			return error;
		}
		*OP_PUSH(recipe->kind == OPD_SAMPLING ? &channels->sampling : &channels->tracking) = channel;
	}
	return NULL;
}

/* A kernel lowers its limit by itself when its interrupts take long, so the default gives way to it. */
static struct op_error *choose_frequency(const struct opd_config *config, struct odb_window *manifest,
                                         uint64_t *frequency)
{
	long limit = op_kernel_setting("perf_event_max_sample_rate", LONG_MAX);

	*frequency = OP_MIN(config->frequency, (uint64_t)limit);
	if (*frequency == config->frequency)
		return NULL;
	if (config->has_frequency || !*frequency)
		return op_error_hint(op_fail("cannot sample at %" PRIu64
		                             " Hz: kernel.perf_event_max_sample_rate is %ld",
		                             config->frequency, limit),
		                     "Lower --frequency, or raise that setting.");
	op_note(&manifest->notes, "the rate is below the default, since kernel.perf_event_max_sample_rate is %ld",
	        limit);
	return NULL;
}

static struct op_error *add_event(struct opd_channels *channels, struct op_event_spec spec, size_t cpus,
                                  struct odb_window *manifest)
{
	struct odb_event event;
	uint64_t frequency = channels->config->frequency;

	OP_TRY(spec.count ? NULL : choose_frequency(channels->config, manifest, &frequency));
	if (!spec.user && channels->features.user_only)
		return opd_perf_explain(EACCES, "the kernel");
	spec.kernel &= !channels->features.user_only;
	struct perf_event_attr attr = opd_sampling_attr(&spec, frequency, &channels->features);

	opd_plan_apply(&channels->plan, &attr);
	opd_describe_event(&spec, frequency, &event);
	struct opd_event_recipe *recipe = add_recipe(
		channels, OPD_SAMPLING, attr, event.name,
		(struct opd_perf_layout){ .period = event.period, .event = odb_window_add_event(manifest, &event) });

	if (spec.pmu && op_pmu_cpus(spec.pmu, &recipe->cpus) && recipe->cpus.count < cpus)
		op_note(&manifest->notes, "%s is sampled only on the %zu CPUs that have the PMU %s", spec.name,
		        recipe->cpus.count, spec.pmu);
	else
		recipe->cpus.count = 0;
	return NULL;
}

static struct op_error *add_off_cpu(struct opd_channels *channels, struct odb_window *manifest)
{
	struct op_event_spec switches = { .encoding = { PERF_TYPE_SOFTWARE, { PERF_COUNT_SW_CONTEXT_SWITCHES } },
		                          .count = 1,
		                          .kernel = true,
		                          .user = true };
	struct perf_event_attr attr = opd_sampling_attr(&switches, 0, &channels->features);
	struct odb_event event = opd_timed_event(OPD_OFF_CPU, "Time blocked, in microseconds");

	if (channels->features.user_only)
		return opd_perf_explain(EACCES, "blocked time");
	if (!channels->features.has[OPD_HAS_CLOCK])
		return op_fail("--off-cpu needs Linux 4.3 or later");
	opd_plan_apply(&channels->plan, &attr);
	attr.sample_stack_user = OP_MIN(attr.sample_stack_user, channels->plan.frequent_stack_bytes);
	attr.context_switch = 1;
	add_recipe(channels, OPD_ORDERED, attr, "blocked time",
	           (struct opd_perf_layout){ .event = odb_window_add_event(manifest, &event),
	                                     .samples_are = OPD_BLOCKING });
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
	add_recipe(channels, OPD_TRACKING, opd_tracking_attr(&channels->features),
	           follows ? "that process" : "all CPUs",
	           (struct opd_perf_layout){ .tells_exec = channels->features.has[OPD_HAS_MMAP2] });
	OP_EACH(spec, &config->events) {
		OP_TRY(opd_perf_try_event(spec));
		OP_TRY(add_event(channels, *spec, cpus.count, manifest));
	}
	if (!config->events.count) {
		OP_EVENT_CATALOG struct op_event_catalog catalog = { 0 };
		OP_FREE char *why = NULL;
		struct op_event_spec spec;

		OP_TRY(opd_perf_default_event(&catalog, &spec, &why));
		op_facts_set(&manifest->facts, "timer-because", why);
		OP_TRY(add_event(channels, spec, cpus.count, manifest));
	}
	OP_TRY(config->off_cpu ? add_off_cpu(channels, manifest) : NULL);
	OP_EACH(cpu, &cpus)
		OP_TRY(open_cpu(channels, *cpu, NULL, NULL));
	return NULL;
}

static void close_cpu(struct opd_channel_list *list, unsigned cpu)
{
	size_t kept = 0;

	OP_EACH(channel, list) {
		if (channel->layout.cpu == cpu && channel->layout.samples_are != OPD_HIT)
			close_channel(channel);
		else
			list->items[kept++] = *channel;
	}
	list->count = kept;
}

struct op_error *opd_channels_reopen(struct opd_channels *channels, unsigned cpu, opd_event_opener *open_event,
                                     void *self)
{
	close_cpu(&channels->sampling, cpu);
	close_cpu(&channels->tracking, cpu);
	struct op_error *error = open_cpu(channels, cpu, open_event, self);

	opd_channels_switch(channels, true, true);
	opd_channels_switch(channels, false, channels->is_sampling);
	return error;
}

void opd_channels_switch(const struct opd_channels *channels, bool tracking, bool on)
{
	const struct opd_channel_list *lists[] = { &channels->sampling, &channels->tracking };

	for (size_t i = 0; i < OP_COUNT(lists); i++) {
		OP_EACH(channel, lists[i]) {
			/* What follows a command is switched on by its exec. */
			bool waits = on && !channels->has_started && channels->config->scope == OPD_COMMAND &&
			             channel->layout.samples_are != OPD_HIT;

			for (size_t k = 0;
			     (channel->kind == OPD_TRACKING) == tracking && !waits && k < channel->fds.count; k++)
				ioctl(channel->fds.items[k], on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
		}
	}
}

static void close_all(struct opd_channel_list *list)
{
	OP_EACH(channel, list)
		close_channel(channel);
	free(list->items);
}

void opd_channels_deinit(struct opd_channels *channels)
{
	close_all(&channels->sampling);
	close_all(&channels->tracking);
	OP_EACH(recipe, &channels->recipes) {
		free(recipe->name);
		free(recipe->cpus.items);
	}
	free(channels->recipes.items);
	free(channels->threads.items);
}
