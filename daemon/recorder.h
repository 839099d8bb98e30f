/* The pipeline after a source: it tracks what runs, and counts each sample by image, offset and context. */
#ifndef DAEMON_RECORDER_H
#define DAEMON_RECORDER_H

#include "daemon/keeper.h"
#include "daemon/probe/probes.h"
#include "daemon/track/host.h"

struct opd_recorder;

/*
 * Reads the kernel's symbols and the running tasks. All arguments are borrowed for the recorder's
 * life. `manifest` has the events, facts and notes that each batch starts with; notes may be added.
 * `probes` may be NULL.
 */
struct opd_recorder *opd_recorder_create(const struct opd_config *config, struct opd_host *host,
                                         struct opd_keeper *keeper, const struct opd_probes *probes,
                                         struct odb_window *manifest);
void opd_recorder_destroy(struct opd_recorder *recorder);

struct opd_sink opd_recorder_sink(struct opd_recorder *recorder);
/* Call after each drain. */
void opd_recorder_tick(struct opd_recorder *recorder);
/* Whether the stacks take so much memory that the window should be sealed early. */
bool opd_recorder_is_full(const struct opd_recorder *recorder);
/*
 * Hands the keeper all samples so far, with a request whose content it takes over. Waits that go on are counted up to
 * `known_until`, a time before which every record has been taken; 0 if there is none.
 */
void opd_recorder_submit(struct opd_recorder *recorder, struct opd_request *request, uint64_t known_until);

#endif
