/* What the kernel, perf and the profiled programs write. */
#include "daemon/import/perf_import.h"
#include "daemon/source/perf_record.h"
#include "daemon/track/code_log.h"
#include "daemon/track/kallsyms.h"
#include "daemon/track/procfs.h"
#include "libop/cgroup.h"
#include "tests/fuzz/fuzz.h"

#include <ftw.h>
#include <linux/perf_event.h>
#include <unistd.h>

/* The file grows in two steps, as a JIT's does while it is read. */
static bool read_log(struct op_cursor in, bool is_dump)
{
	struct op_cursor first = op_read_slice(&in, in.left / 2);
	OP_AUTO(opd_code_log_deinit) struct opd_code_log log = { .fd = fuzz_file(first), .is_dump = is_dump };
	size_t usable = 0;

	for (int step = 0; step < 2; step++) {
		opd_code_log_refresh(&log);
		for (struct opd_code code; opd_code_log_next(&log, &code); usable += code.size > 0) {
			REQUIRE(log.position <= log.size);
			REQUIRE(!code.size || code.start + code.size > code.start);
			if (code.size && code.name)
				fuzz_touch(code.name);
		}
		REQUIRE(step || pwrite(log.fd, in.at, in.left, (off_t)first.left) == (ssize_t)in.left);
	}
	return usable && !log.unfinished;
}

FUZZ_TARGET(perf_map)
{
	return read_log(in, false);
}

FUZZ_TARGET(jitdump)
{
	return read_log(in, true);
}

/* A task's maps, status and stat. Its program chooses the paths and the name in them. */
FUZZ_TARGET(procfs)
{
	OPD_LISTED_MAPS struct opd_listed_maps maps = { 0 };
	OP_FREE char *text = fuzz_text(in);
	const char *field = opd_stat_field(text, 20);
	uint32_t number;

	if (field)
		fuzz_touch(field);
	opd_status_number(text, "\nUid:", &number);
	opd_parse_maps(fuzz_text(in), &maps);
	OP_EACH(listed, &maps)
		fuzz_touch(listed->map.path);
	return maps.count;
}

/* A path, and then one pattern a line. */
FUZZ_TARGET(cgroup)
{
	OP_FREE char *path = fuzz_text(fuzz_part(&in, '\n'));
	OP_FREE char *name = op_cgroup_name(path);
	OP_STRINGS struct op_strings patterns = { 0 };

	fuzz_touch(name);
	while (in.left)
		op_strings_take(&patterns, fuzz_text(fuzz_part(&in, '\n')));
	return op_cgroup_matches(&patterns, path);
}

FUZZ_TARGET(kallsyms)
{
	OP_AUTO(opd_kallsyms_deinit) struct opd_kallsyms kallsyms = { 0 };
	FILE *stream = in.left ? fmemopen((void *)in.at, in.left, "r") : NULL;

	if (!stream)
		return false;
	opd_kallsyms_read(stream, &kallsyms);
	fclose(stream);
	OP_EACH(group, &kallsyms.groups)
		OP_EACH(symbol, &group->names.symbols)
			REQUIRE(odb_names_symbol(&group->names, symbol->start) == symbol);
	return kallsyms.groups.count;
}

static void require_within(struct op_cursor part, struct op_cursor whole)
{
	REQUIRE(!part.left || (part.at >= whole.at && part.left <= (size_t)(whole.at + whole.left - part.at)));
}

/* The layout comes first. */
FUZZ_TARGET(perf_record)
{
	unsigned flags = op_read_uint(&in, 1);
	struct opd_perf_layout layout = { .big_endian = flags & 1,
		                          .tells_exec = flags & 2,
		                          .lacks_sample_id = flags & 4,
		                          .has_branch_index = flags & 8 };
	struct opd_record record;

	layout.fields = op_read_uint(&in, 8) | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
	layout.registers = op_read_uint(&in, 8);
	layout.counts = op_read_uint(&in, 8);
	if (!opd_perf_decode(&layout, in.at, in.left, &record))
		return false;
	if (record.type == OPD_MAP) {
		fuzz_touch(record.map.path);
		require_within(record.map.build_id, in);
	} else if (record.type == OPD_RENAME || record.type == OPD_EXEC || record.type == OPD_RENAME_OR_EXEC) {
		fuzz_touch(record.comm);
	} else if (record.type == OPD_SAMPLE) {
		require_within(record.sample.stack.kernel_chain, in);
		require_within(record.sample.stack.user_chain, in);
		require_within(record.sample.stack.registers, in);
		require_within(record.sample.stack.bytes, in);
	}
	return true;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	return remove(path);
}

/* All of opimport, with tracking and unwinding. The recorded machine's files are in root/. */
FUZZ_TARGET(perf_data)
{
	OPD_SETTINGS_AUTO struct opd_settings settings = { 0 };
	OPD_CONFIG struct opd_config config = { 0 };
	OP_STRINGS struct op_strings notes = { 0 };

	op_strings_add(&settings.values[OPD_SET_CALLGRAPH], "auto");
	op_strings_add(&settings.values[OPD_SET_KEEP_IMAGES], "none");
	REQUIRE_OK(opd_config_init(&config, &settings));
	fuzz_write("perf.data", in);
	bool imported = !op_failed(opd_import_perf(
		&(struct opd_import){ "perf.data", "session", "root", "kallsyms", false, &config, &notes }));

	nftw("session", remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	return imported;
}
