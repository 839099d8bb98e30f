/* A source of records on the running machine: the kernel's perf rings, or the ptrace sampler. */
#ifndef DAEMON_SOURCE_SOURCE_H
#define DAEMON_SOURCE_SOURCE_H

#include "daemon/config.h"
#include "daemon/privilege/broker.h"

#include <poll.h>

struct opd_poll_set {
	struct pollfd *items;
	size_t count, room;
};

struct opd_source {
	void (*set_sampling)(struct opd_source *source, bool on);
	/* Appends the descriptors to wait on, and returns how many of them, at the end, wake us for every record. */
	size_t (*descriptors)(const struct opd_source *source, struct opd_poll_set *set);
	/* Feeds `sink` all that has arrived, and tells whether that included such records. */
	bool (*drain)(struct opd_source *source, const struct opd_sink *sink);
	/* Feeds `sink` what is still on its way, such as losses that the kernel has not found room to report. */
	void (*settle)(struct opd_source *source, const struct opd_sink *sink);
	void (*destroy)(struct opd_source *source);
	bool has_new_descriptors; /* the caller clears it */
	bool shares_clock;        /* its times are CLOCK_MONOTONIC */
};

/* Settles config->sampler, and fails if neither can work. It touches no PMU. */
struct op_error *opd_source_choose(struct opd_config *config);
/* Opens everything, with tracking on and sampling off. Adds the events and any notes to `manifest`. */
struct op_error *opd_source_create(const struct opd_config *config, struct opd_broker_client *broker,
                                   struct odb_window *manifest, struct opd_source **source);

#endif
