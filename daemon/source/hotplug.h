/*
 * Keeps every online CPU sampled. A CPU's events die for good when it goes offline, as all but one do in a suspend,
 * and only the broker may open new ones.
 */
#ifndef DAEMON_SOURCE_HOTPLUG_H
#define DAEMON_SOURCE_HOTPLUG_H

#include "daemon/privilege/broker.h"
#include "daemon/source/channels.h"

struct opd_hotplug {
	struct opd_broker_client *broker; /* NULL if there is nothing to watch */
	int online;                       /* the kernel's list, opened before the sandbox hides it */
	char listed[256];                 /* its beginning, as it was last */
	uint64_t looked_at, checked_at;
};

/* Call it before the broker is asked anything else, and before the privileges go. */
void opd_hotplug_init(struct opd_hotplug *hotplug, const struct opd_channels *channels,
                      struct opd_broker_client *broker);
/* Call it with the rings drained. Tells whether the channels have changed. */
bool opd_hotplug_follow(struct opd_hotplug *hotplug, struct opd_channels *channels, const struct opd_sink *sink);
void opd_hotplug_deinit(struct opd_hotplug *hotplug);

#endif
