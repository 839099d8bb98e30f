/*
 * Makes a session of what ptrace read on an ARC board, by the way that the ptrace sampler's records take.
 * Usage: replay-snapshots SESSION_DIR ROOT MAPS. On stdin, each snapshot is a varint and so many bytes, twice: the
 * register set, and the stack. Snapshot N is a sample of thread N.
 */
#include "daemon/import/past_host.h"
#include "daemon/import/replay.h"
#include "daemon/source/tracer_message.h"
#include "daemon/track/procfs.h"
#include "libop/file.h"

static struct op_error *feed(struct opd_replay *replay, struct opd_record record)
{
	OP_BUFFER struct op_buffer sent = { 0 };
	struct opd_tracer_message message = { record };

	message.record.pid = 1;
	opd_tracer_write_message(&sent, &message);
	struct op_cursor in = op_buffer_cursor(&sent);

	return opd_tracer_read_message(&in, &message) ? opd_replay_feed(replay, &message.record)
	                                              : op_fail("a message is cut");
}

static struct op_error *replay_input(struct opd_replay *replay, const char *maps_path)
{
	OPD_LISTED_MAPS struct opd_listed_maps maps = { 0 };
	OP_BUFFER struct op_buffer input = { 0 };
	struct opd_record sample = { .sample.weight = 1 };

	opd_parse_maps(op_read_value(maps_path), &maps);
	for (size_t i = maps.count; i--;) /* the program is at the top */
		if (maps.items[i].executable)
			OP_TRY(feed(replay,
			            (struct opd_record){ .type = OPD_MAP, .tid = 1, .map = maps.items[i].map }));
	OP_TRY(op_read_all(0, SIZE_MAX, &input));
	for (struct op_cursor in = op_buffer_cursor(&input); in.left;) {
		if (!opd_sample_from_regset(&op_arch_arc, op_read_slice(&in, op_read_varint(&in)), &sample))
			return op_fail("a register set is not ARC's");
		sample.sample.stack.bytes = op_read_slice(&in, op_read_varint(&in));
		sample.tid++;
		OP_TRY(feed(replay, sample));
	}
	return opd_replay_seal(replay);
}

static struct op_error *run(struct op_tool *tool, void *context)
{
	const struct opd_config config = { .callgraph = OPD_DWARF_STACKS,
		                           .depth = 64,
		                           .max_memory = 64 << 20,
		                           .separate_threads = true,
		                           .keep = OPD_KEEP_AUTO };
	OPD_PERF_FILE struct opd_perf_file nothing = { 0 };
	OP_AUTO(opd_past_host_deinit) struct opd_past_host past;
	ODB_STORE_AUTO struct odb_store *store = NULL;
	ODB_WINDOW struct odb_window manifest = { 0 };
	OPD_REPLAY struct opd_replay replay = { 0 };

	opd_past_host_init(&past, &nothing, tool->arguments.items[1]);
	op_facts_set(&manifest.facts, "architecture", "arc");
	odb_window_add_event(&manifest, &(struct odb_event){ .name = (char *)"cpu-clock", .period = 1, .user = true });
	OP_TRY(odb_store_open(tool->arguments.items[0], true, &store));
	OP_TRY(opd_replay_init(&replay, &config, store, &past.host, &manifest));
	return replay_input(&replay, tool->arguments.items[2]);
}

int main(int argc, const char **argv)
{
	struct op_tool tool = { .name = "replay-snapshots",
		                .synopsis = "",
		                .options = &(struct poptOption)POPT_TABLEEND };

	return argc != 4 || op_tool_main(&tool, argc, argv, run, NULL);
}
