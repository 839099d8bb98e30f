/*
 * The whole way from records to named rows, on a machine that is made up: for what a test cannot make the
 * running kernel do, such as load a module, reboot or host a guest.
 */
#include "daemon/recorder.h"
#include "libop/file.h"
#include "libpp/sort.h"
#include "tests/unit/unit.h"

#include <ftw.h>
#include <inttypes.h>

struct machine {
	struct opd_host host;
	char *kallsyms;
	const char *modules;

	char directory[32];
	struct opd_config config;
	struct odb_window manifest;
	struct odb_store *store;
	struct opd_keeper *keeper;
	struct opd_recorder *recorder;
};

static FILE *read_text(struct opd_host *host, enum opd_host_text what, uint32_t tid)
{
	const struct machine *machine = (struct machine *)host;
	const char *text = what == OPD_KALLSYMS    ? machine->kallsyms
	                   : what == OPD_MODULES   ? machine->modules
	                   : what == OPD_BPF_SIZES ? "70000 40\n"
	                                           : NULL;

	return text ? fmemopen((void *)text, strlen(text), "r") : NULL;
}

static struct op_error *open_nothing(struct opd_host *host, uint32_t tid, const struct opd_map *map,
                                     struct opd_opened *opened)
{
	return op_fail("this machine has no files");
}

static bool is_alive(struct opd_host *host, uint32_t tid)
{
	return false;
}

static int set_up(void **state)
{
	struct machine *machine = xcalloc(1, sizeof(*machine));

	machine->host = (struct opd_host){
		.read = read_text, .open_mapped = open_nothing, .is_alive = is_alive, .shares_clock = true
	};
	snprintf(machine->directory, sizeof(machine->directory), "/tmp/opscope-unit-XXXXXX");
	odb_window_add_event(&machine->manifest, &(struct odb_event){ .name = (char *)"cycles", .period = 1 });
	*state = machine;
	return !mkdtemp(machine->directory) || op_failed(odb_store_open(machine->directory, true, &machine->store));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	return remove(path);
}

static int tear_down(void **state)
{
	OP_FREE struct machine *machine = *state;

	odb_store_destroy(machine->store);
	odb_window_deinit(&machine->manifest);
	free(machine->kallsyms);
	return nftw(machine->directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* Unsorted, with aliases, data, ppc64's dots, start-up code, and then `more`. */
static void set_kallsyms(struct machine *machine, uint64_t base, const char *more)
{
	op_replace(&machine->kallsyms,
	           op_format("%" PRIx64 " t .second\n%" PRIx64 " T _etext\n%" PRIx64 " T _text\n%" PRIx64
	                     " T first\n%" PRIx64 " t __first_alias\n%" PRIx64 " d data\n%" PRIx64 " t $x\n%" PRIx64
	                     " T do_idle\n%" PRIx64 " t init_only\n%s",
	                     base + 0x100, base + 0x300, base, base, base, base + 0x110, base + 0x120, base + 0x200,
	                     base + 0x400, more));
}

static void boot(struct machine *machine)
{
	machine->config.keep = OPD_KEEP_AUTO;
	assert_ok(opd_keeper_create(machine->store, &machine->config, &machine->keeper));
	machine->recorder =
		opd_recorder_create(&machine->config, &machine->host, machine->keeper, NULL, &machine->manifest);
}

static void shut_down(struct machine *machine)
{
	opd_recorder_submit(machine->recorder, &(struct opd_request){ .verb = OPD_STOP, .client = -1 }, 0);
	assert_true(opd_keeper_wait(machine->keeper));
	opd_recorder_destroy(machine->recorder);
	opd_keeper_destroy(machine->keeper);
}

static void feed(struct machine *machine, struct opd_record record)
{
	struct opd_sink sink = opd_recorder_sink(machine->recorder);

	record.time = record.time ? record.time : op_now(CLOCK_MONOTONIC);
	record.tid = record.pid;
	sink.take(sink.self, &record);
	opd_recorder_tick(machine->recorder);
}

static void sample(struct machine *machine, uint32_t pid, enum opd_mode mode, uint64_t address, uint64_t time)
{
	feed(machine, (struct opd_record){
			      .pid = pid, .time = time, .sample = { .address = address, .weight = 1, .mode = mode } });
}

/* The rows as "image symbol count", or with `by_app` as "app image count", each ended by a semicolon. */
static void assert_report(const struct machine *machine, bool by_app, const char *expected)
{
	struct pp_profile_options options = { .grain = by_app ? PP_SUMMARY : PP_BY_SYMBOL,
		                              .merging = { .lib = !by_app, .tgid = true } };
	OP_STRINGS struct op_strings notes = { 0 };
	OP_STRINGS struct op_strings rows = { 0 };
	OP_AUTO(pp_spec_deinit) struct pp_spec spec = { 0 };
	OP_AUTO(pp_input_deinit) struct pp_input input = { 0 };
	OP_AUTO(pp_search_deinit) struct pp_search search = { 0 };
	ODB_WINDOW struct odb_window merged = { 0 };
	PP_PROFILE struct pp_profile profile = { 0 };

	assert_ok(pp_spec_init(&spec, &rows));
	assert_ok(pp_input_init(&input, &spec, machine->directory, &notes));
	assert_ok(pp_search_init(&search, &input, machine->directory));
	assert_ok(pp_input_merge(&input, &merged));
	assert_ok(pp_profile_init(&profile, &merged, &search, &options));
	OP_EACH(row, &profile.rows)
		op_strings_take(&rows, op_format("%s %s %" PRIu64 ";", lbasename(row->app),
		                                 by_app ? lbasename(row->binary->image->path) : row->symbol,
		                                 row->cells[0].samples));
	op_strings_sort(&rows);
	OP_FREE char *found = op_strings_join(&rows, "");
	assert_string_equal(found, expected);
}

static void boots_at_different_addresses_merge(void **state)
{
	static const uint64_t bases[] = { 0xffffffff81000000, 0xffffffffa7e00000, 0xc0000000 };
	struct machine *machine = *state;

	for (size_t i = 0; i < OP_COUNT(bases); i++) {
		set_kallsyms(machine, bases[i], "");
		boot(machine);
		sample(machine, 5, OPD_KERNEL, bases[i] + 0xff, 0);
		sample(machine, 5, OPD_KERNEL, bases[i] + 0x130, 0);
		sample(machine, 5, OPD_KERNEL, bases[i] + 0x410, 0);
		sample(machine, 0, OPD_KERNEL, bases[i] + 0x130, 0); /* an interrupt on an idle CPU */
		sample(machine, 0, OPD_KERNEL, bases[i] + 0x210, 0); /* the idle loop */
		shut_down(machine);
	}
	assert_report(machine, false, "[unknown kernel code] (no symbols) 3;kallsyms first 3;kallsyms second 6;");
}

static void modules_are_named_as_they_were_at_the_time(void **state)
{
	struct machine *machine = *state;

	set_kallsyms(machine, 0x1000, "");
	boot(machine);
	sample(machine, 5, OPD_KERNEL, 0x90010, 0);

	set_kallsyms(machine, 0x1000, "90100 t net_send\t[net]\n90000 t net_open\t[net]\n");
	machine->modules = "net 8192 0 - Live 0x90000\n";
	sample(machine, 5, OPD_KERNEL, 0x90010, 0);
	sample(machine, 5, OPD_KERNEL, 0x90110, 0);
	sample(machine, 5, OPD_KERNEL, 0x95000, 0);

	/* Another module takes its place. A sample from before we saw that could be of either. */
	uint64_t unsure = op_now(CLOCK_MONOTONIC);
	set_kallsyms(machine, 0x1000, "90000 t disk_read\t[disk]\n");
	machine->modules = "disk 8192 0 - Live 0x90000\n";
	sample(machine, 5, OPD_KERNEL, 0x90010, unsure);
	sample(machine, 5, OPD_KERNEL, 0x90010, 0);
	shut_down(machine);
	assert_report(machine, false,
	              "[unknown kernel code] (no symbols) 3;disk disk_read 1;net net_open 1;net net_send 1;");
}

static void bpf_programs_at_one_address_stay_apart(void **state)
{
	struct machine *machine = *state;

	set_kallsyms(machine, 0x1000, "70000 t bpf_prog_old\t[bpf]\n");
	boot(machine);
	sample(machine, 5, OPD_KERNEL, 0x70010, 0);
	feed(machine, (struct opd_record){ .type = OPD_KERNEL_CODE, .map = { .start = 0x70000, .size = 0x40 } });
	sample(machine, 5, OPD_KERNEL, 0x70010, 0);
	sample(machine, 5, OPD_KERNEL, 0x70050, 0);
	feed(machine, (struct opd_record){ .type = OPD_KERNEL_CODE,
	                                   .map = { .start = 0x70000, .size = 0x40, .path = "bpf_prog_new" } });
	sample(machine, 5, OPD_KERNEL, 0x70010, 0);
	shut_down(machine);
	assert_report(machine, false,
	              "[bpf] bpf_prog_new 1;[bpf] bpf_prog_old 1;[unknown kernel code] (no symbols) 2;");
}

static void guests_and_the_hypervisor_get_no_names_of_ours(void **state)
{
	struct machine *machine = *state;

	set_kallsyms(machine, 0x1000, "");
	boot(machine);
	sample(machine, 5, OPD_GUEST, 0x1010, 0);
	sample(machine, 5, OPD_HYPERVISOR, 0x1010, 0);
	sample(machine, 5, OPD_USER, 0x1010, 0);
	shut_down(machine);
	assert_report(machine, false, "[guest] (no symbols) 1;[hypervisor] (no symbols) 1;[unknown] (no symbols) 1;");
}

static void run_program(struct machine *machine, uint32_t pid, const char *path)
{
	feed(machine, (struct opd_record){ .type = OPD_EXEC, .pid = pid, .comm = path });
	feed(machine, (struct opd_record){ .type = OPD_MAP,
	                                   .pid = pid,
	                                   .map = { .start = 0x400000, .size = 0x1000, .path = path } });
}

static void seven_digit_pids_stay_apart_through_fork_exec_and_reuse(void **state)
{
	enum { PARENT = 4194303, CHILD = PARENT - 65536 };
	struct machine *machine = *state;

	boot(machine);
	run_program(machine, PARENT, "/parent");
	for (int life = 0; life < 2; life++) {
		feed(machine, (struct opd_record){ .type = OPD_FORK, .pid = CHILD, .parent = { PARENT, PARENT } });
		sample(machine, CHILD, OPD_USER, 0x400010, 0);
		uint64_t before_exec = op_now(CLOCK_MONOTONIC);

		run_program(machine, CHILD, life ? "/second" : "/first");
		sample(machine, CHILD, OPD_USER, 0x400010, 0);
		sample(machine, CHILD, OPD_USER, 0x400010, before_exec); /* it arrived late */
		feed(machine, (struct opd_record){ .type = OPD_EXIT, .pid = CHILD });
	}
	sample(machine, PARENT, OPD_USER, 0x400010, 0);
	shut_down(machine);
	assert_report(machine, true,
	              "first [unknown] 1;first first 1;parent parent 3;second [unknown] 1;second second 1;");
}

int test_replay(void)
{
	const struct CMUnitTest replay[] = {
		cmocka_unit_test_setup_teardown(boots_at_different_addresses_merge, set_up, tear_down),
		cmocka_unit_test_setup_teardown(modules_are_named_as_they_were_at_the_time, set_up, tear_down),
		cmocka_unit_test_setup_teardown(bpf_programs_at_one_address_stay_apart, set_up, tear_down),
		cmocka_unit_test_setup_teardown(guests_and_the_hypervisor_get_no_names_of_ours, set_up, tear_down),
		cmocka_unit_test_setup_teardown(seven_digit_pids_stay_apart_through_fork_exec_and_reuse, set_up,
		                                tear_down),
	};

	return cmocka_run_group_tests(replay, NULL, NULL);
}
