#include "daemon/import/replay.h"

/* About as many as a live drain has. */
enum { RECORDS_A_ROUND = 4096 };

struct op_error *opd_replay_init(struct opd_replay *replay, const struct opd_config *config, struct odb_store *store,
                                 struct opd_host *host, struct odb_window *manifest)
{
	OP_TRY(odb_store_prepare(store));
	OP_TRY(opd_keeper_create(store, config, &replay->keeper));
	replay->recorder = opd_recorder_create(config, host, replay->keeper, NULL, manifest);
	return NULL;
}

struct op_error *opd_replay_feed(struct opd_replay *replay, const struct opd_record *record)
{
	struct opd_sink sink = opd_recorder_sink(replay->recorder);

	sink.take(sink.self, record);
	if (++replay->records % RECORDS_A_ROUND)
		return NULL;
	opd_recorder_tick(replay->recorder);
	return opd_recorder_is_full(replay->recorder) ? opd_replay_seal(replay) : NULL;
}

struct op_error *opd_replay_seal(struct opd_replay *replay)
{
	opd_recorder_submit(replay->recorder, &(struct opd_request){ .verb = OPD_DUMP, .client = -1 }, 0);
	return opd_keeper_wait(replay->keeper) ? NULL : op_fail("the samples could not be written");
}

void opd_replay_deinit(struct opd_replay *replay)
{
	opd_recorder_destroy(replay->recorder);
	opd_keeper_destroy(replay->keeper);
	*replay = (struct opd_replay){ 0 };
}
