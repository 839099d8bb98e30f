/* The daemon's pipeline, for records that were made earlier or elsewhere. */
#ifndef DAEMON_IMPORT_REPLAY_H
#define DAEMON_IMPORT_REPLAY_H

#include "daemon/recorder.h"

struct opd_replay {
	struct opd_keeper *keeper;
	struct opd_recorder *recorder;
	uint64_t records;
};

#define OPD_REPLAY OP_AUTO(opd_replay_deinit)

/* All is borrowed. The caller holds the store's lock. */
struct op_error *opd_replay_init(struct opd_replay *replay, const struct opd_config *config, struct odb_store *store,
                                 struct opd_host *host, struct odb_window *manifest);
/* Records come in time order. */
struct op_error *opd_replay_feed(struct opd_replay *replay, const struct opd_record *record);
/* Seals all that was fed so far. */
struct op_error *opd_replay_seal(struct opd_replay *replay);
void opd_replay_deinit(struct opd_replay *replay);

#endif
