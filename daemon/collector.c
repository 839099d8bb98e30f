#include "daemon/collector.h"

#include "daemon/listener.h"
#include "daemon/privilege/broker.h"
#include "daemon/privilege/sandbox.h"
#include "daemon/recorder.h"
#include "daemon/source/source.h"
#include "libop/file.h"

#include <errno.h>
#include <unistd.h>

/* Soon enough to find a process that lives for half a second still there. */
#define DRAIN_INTERVAL (200 * OP_MILLISECOND)
/* Each drain begins with cold caches, so while no process starts or maps anything, they become rarer. */
#define QUIET_INTERVAL OP_SECOND
/* After tracking records, more are left to gather for this long, so that a fork storm wakes us rarely. */
#define TRACKING_PAUSE (10 * OP_MILLISECOND)

enum { SIGNALS, BROKER, LISTENER };

struct opd_collector {
	const struct opd_config *config;
	struct odb_store *store;
	struct odb_window manifest;
	struct opd_broker_client broker;
	struct opd_source *source;
	struct opd_keeper *keeper;
	struct opd_recorder *recorder;
	int listener;
	struct opd_poll_set waits;
	size_t tracking_waits; /* the last ones */
};

static void list_descriptors(struct opd_collector *collector)
{
	collector->waits.count = LISTENER + 1;
	collector->tracking_waits = collector->source->descriptors(collector->source, &collector->waits);
	collector->source->has_new_descriptors = false;
}

static struct op_error *start(struct opd_collector *collector, int broker, int signals)
{
	op_machine_describe(&collector->manifest.facts);
	op_facts_set(&collector->manifest.facts, "settings", collector->config->summary);
	opd_broker_client_init(&collector->broker, broker);
	OP_TRY(opd_source_create(collector->config, &collector->broker, &collector->manifest, &collector->source));
	OP_TRY(opd_listen(collector->store, &collector->listener));
	OP_TRY(collector->config->rotates ? odb_store_rotate(collector->store) : NULL);
	OP_TRY(opd_sandbox_enter(collector->store->top));

	OP_TRY(opd_keeper_create(collector->store, collector->config, &collector->keeper));
	collector->broker.host.shares_clock = collector->source->shares_clock;
	collector->recorder = opd_recorder_create(collector->config, &collector->broker.host, collector->keeper,
	                                          collector->source->probes, &collector->manifest);
	*OP_PUSH(&collector->waits) = (struct pollfd){ .fd = signals, .events = POLLIN };
	*OP_PUSH(&collector->waits) = (struct pollfd){ .fd = broker, .events = POLLIN };
	*OP_PUSH(&collector->waits) = (struct pollfd){ .fd = collector->listener, .events = POLLIN };
	list_descriptors(collector);
	collector->source->set_sampling(collector->source, true);
	return NULL;
}

struct op_error *opd_collector_create(const struct opd_config *config, struct odb_store *store, int broker, int signals,
                                      struct opd_collector **collector)
{
	struct opd_collector *made = xmalloc(sizeof(*made));

	*made = (struct opd_collector){ .config = config, .store = store, .listener = -1 };
	struct op_error *error = start(made, broker, signals);
	if (error)
		opd_collector_destroy(made);
	else
		*collector = made;
	return error;
}

void opd_collector_destroy(struct opd_collector *collector)
{
	if (!collector)
		return;
	opd_stop_listening(collector->store, &collector->listener);
	if (collector->source)
		collector->source->destroy(collector->source);
	opd_recorder_destroy(collector->recorder);
	opd_keeper_destroy(collector->keeper);
	odb_window_deinit(&collector->manifest);
	free(collector->waits.items);
	free(collector);
}

const struct odb_window *opd_collector_manifest(const struct opd_collector *collector)
{
	return &collector->manifest;
}

static bool drain(struct opd_collector *collector)
{
	struct opd_sink sink = opd_recorder_sink(collector->recorder);
	bool tracked = collector->source->drain(collector->source, &sink);

	opd_recorder_tick(collector->recorder);
	if (collector->source->has_new_descriptors)
		list_descriptors(collector);
	return tracked;
}

static void submit(struct opd_collector *collector, struct opd_request request)
{
	struct opd_sink sink = opd_recorder_sink(collector->recorder);
	/* What happens while the rings are drained may show only in the next drain. */
	uint64_t known_until = opd_host_now(&collector->broker.host);

	drain(collector);
	collector->source->settle(collector->source, &sink);
	opd_recorder_submit(collector->recorder, &request, known_until);
}

static bool stop(struct opd_collector *collector, struct opd_request request)
{
	collector->source->set_sampling(collector->source, false);
	submit(collector, request);
	return opd_keeper_wait(collector->keeper);
}

/* Windows end on round times of the day, so that a time filter takes just what it asks for. */
static uint64_t end_of_window(uint64_t now, uint64_t length)
{
	uint64_t left = length - op_now(CLOCK_REALTIME) % length;

	return now + left + (left < length / 8 ? length : 0);
}

struct op_error *opd_collector_run(struct opd_collector *collector)
{
	uint64_t next_seal = end_of_window(op_now(CLOCK_MONOTONIC), collector->config->window);
	uint64_t tracked_at = op_now(CLOCK_MONOTONIC);
	struct opd_request request;

	for (bool tracked = false;; tracked = drain(collector)) {
		uint64_t now = op_now(CLOCK_MONOTONIC);

		/* With its socket and lock gone, nobody could see or stop this daemon. */
		if (faccessat(collector->store->top, ODB_LOCK, F_OK, 0) && errno == ENOENT)
			return op_fail("%s has been removed", collector->store->path);
		/* Waiting keeps full batches from piling up behind a slow disk. */
		if (opd_recorder_is_full(collector->recorder)) {
			opd_keeper_wait(collector->keeper);
			next_seal = now;
		}
		if (now >= next_seal) {
			submit(collector, (struct opd_request){ .verb = OPD_DUMP, .client = -1 });
			now = op_now(CLOCK_MONOTONIC);
			next_seal = end_of_window(now, collector->config->window);
		}
		tracked_at = tracked ? now : tracked_at;
		uint64_t interval = OP_MIN(QUIET_INTERVAL, OP_MAX(DRAIN_INTERVAL, (now - tracked_at) / 2));
		uint64_t patience = OP_MIN(tracked ? TRACKING_PAUSE : interval, next_seal - now);

		if (poll(collector->waits.items, collector->waits.count - (tracked ? collector->tracking_waits : 0),
		         (int)(patience / OP_MILLISECOND) + 1) <= 0)
			continue;
		struct pollfd *waits = collector->waits.items;

		/* An event whose tasks have all ended would wake us for ever. */
		for (size_t i = LISTENER + 1; i < collector->waits.count; i++)
			if (waits[i].revents & POLLHUP)
				waits[i].fd = -1;
		if (waits[SIGNALS].revents || waits[BROKER].revents) {
			if (!stop(collector, (struct opd_request){ .verb = OPD_STOP, .client = -1 }))
				return op_fail("the samples since the last sealed window are lost");
			return NULL;
		}
		if (!waits[LISTENER].revents || !opd_accept(collector->listener, &request))
			continue;
		if (request.verb != OPD_STOP)
			submit(collector, request);
		else if (stop(collector, request))
			return NULL;
		else
			collector->source->set_sampling(collector->source, true);
	}
}
