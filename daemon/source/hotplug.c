#include "daemon/source/hotplug.h"

#include "daemon/log.h"
#include "libop/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

#define LOOKING_INTERVAL (100 * OP_MILLISECOND)
/* For a CPU that went and came back between two looks. Reading its event wakes it, so this is rarer. */
#define CHECKING_INTERVAL (2 * OP_SECOND)

void opd_hotplug_init(struct opd_hotplug *hotplug, const struct opd_channels *channels,
                      struct opd_broker_client *broker)
{
	/* A task's events stay with the task. */
	if (!broker || channels->threads.count)
		return;
	*hotplug = (struct opd_hotplug){ broker, open(OP_ONLINE_CPUS, O_RDONLY | O_CLOEXEC) };
	OP_EACH(recipe, &channels->recipes)
		opd_broker_allow_event(broker, &recipe->attr);
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
}

/* The time for which a dead event has been enabled stands still. */
static bool is_alive(const struct opd_channel *channel)
{
	uint64_t first[3] = { 0 }, second[3] = { 0 };

	if (read(channel->fds.items[0], first, sizeof(first)) <= 0)
		return false;
	for (int tries = 0; tries < 2 && read(channel->fds.items[0], second, sizeof(second)) > 0; tries++) {
		if (second[1] != first[1])
			return true;
		usleep(tries ? 0 : 20000); /* a board's clock may tick only so often */
	}
	return false;
}

static bool is_covered(const struct opd_channels *channels, uint64_t cpu)
{
	OP_EACH(channel, &channels->tracking)
		if (channel->layout.cpu == cpu)
			return is_alive(channel);
	return false;
}

static int open_by_broker(void *broker, size_t recipe, unsigned cpu)
{
	return opd_broker_open_event(broker, recipe, cpu);
}

bool opd_hotplug_follow(struct opd_hotplug *hotplug, struct opd_channels *channels, const struct opd_sink *sink)
{
	uint64_t now = op_now(CLOCK_MONOTONIC);
	OP_FREE_ITEMS struct op_numbers online = { 0 };
	char listed[4096] = "";
	bool changed = false;

	if (!hotplug->broker || now - hotplug->looked_at < LOOKING_INTERVAL ||
	    pread(hotplug->online, listed, sizeof(listed) - 1, 0) <= 0)
		return false;
	hotplug->looked_at = now;
	if ((now - hotplug->checked_at < CHECKING_INTERVAL &&
	     strncmp(listed, hotplug->listed, sizeof(hotplug->listed)) == 0) ||
	    op_failed(op_parse_numbers(op_trim(strdupa(listed)), INT32_MAX, &online)))
		return false;
	hotplug->checked_at = now;
	memcpy(hotplug->listed, listed, sizeof(hotplug->listed));
	OP_EACH(cpu, &online) {
		if (is_covered(channels, *cpu))
			continue;
		OP_ERROR struct op_error *error = opd_channels_reopen(channels, *cpu, open_by_broker, hotplug->broker);

		if (error)
			opd_log("CPU %" PRIu64 " is online, but: %s", *cpu, error->message);
		sink->take(sink->self,
		           &(struct opd_record){ .type = OPD_TALLY,
		                                 .tally = { ODB_INCIDENT,
		                                            error ? "a CPU could not be sampled" : "a CPU came online",
		                                            1 } });
		sink->take(sink->self, &(struct opd_record){ .type = OPD_GAP, .is_expected = true });
		changed = true;
	}
	return changed;
}

void opd_hotplug_deinit(struct opd_hotplug *hotplug)
{
	if (hotplug->broker)
		op_cleanup_close(&hotplug->online);
}
