/* Address spaces, perf records and other machines' /proc. */
#include "daemon/source/perf_record.h"
#include "daemon/track/space.h"
#include "tests/unit/unit.h"

#include <linux/perf_event.h>

static void a_new_mapping_trims_older_ones(void **state)
{
	enum { SIZE = 200 };
	OP_AUTO(opd_space_deinit) struct opd_space space = { 0 };
	uint64_t offsets[SIZE] = { 0 }, seed = 1;

	for (uint64_t turn = 1; turn < 2000; turn++) {
		uint64_t start = next_random(&seed) % SIZE, length = next_random(&seed) % 30,
			 end = OP_MIN(SIZE, start + length);
		bool clears = turn % 5 == 0;

		opd_space_map(&space,
		              (struct opd_mapping){
				      .start = start,
				      .end = end,
				      .offset = turn * SIZE,
				      .backing = clears ? NULL : opd_backing_create(OPD_BACKED_BY_NAME, "", NULL) });
		for (uint64_t at = start; at < end; at++)
			offsets[at] = clears ? 0 : turn * SIZE + (at - start);
		for (uint64_t at = 0; at < SIZE; at++) {
			const struct opd_mapping *found = opd_space_find(&space, at);

			assert_int_equal(found ? found->offset + (at - found->start) : 0, offsets[at]);
		}
	}
}

static void a_big_endian_sample_is_classed_by_its_mode_not_its_address(void **state)
{
	uint8_t bytes[] = "\0\0\0\x09\0\x00\0\x28" /* a sample, with the mode at [5] */
			  "\0\0\0\0\xc0\0\x12\x34"
			  "\0\x3f\xff\xff\0\0\0\x07"
			  "\0\0\0\x01\0\0\0\0"
			  "\0\0\0\0\0\0\x10\0";
	const enum opd_mode modes[] = { OPD_NO_MODE, OPD_KERNEL, OPD_USER, OPD_HYPERVISOR, OPD_GUEST, OPD_GUEST };
	const struct opd_perf_layout layout = {
		.fields = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD, .big_endian = true
	};
	struct opd_record record;

	for (; bytes[5] < OP_COUNT(modes); bytes[5]++) {
		assert_true(opd_perf_decode(&layout, bytes, 40, &record));
		assert_int_equal(record.sample.mode, modes[bytes[5]]);
	}
	assert_int_equal(record.sample.address, 0xc0001234);
	assert_int_equal(record.pid, 4194303);
	assert_int_equal(record.time, UINT64_C(1) << 32);
	assert_int_equal(record.sample.weight, 4096);
	for (size_t size = 0; size < 40; size++)
		assert_false(opd_perf_decode(&layout, bytes, size, &record));
}

static void throttling_is_an_incident(void **state)
{
	uint8_t bytes[48] = { 5 };
	struct opd_record record;

	assert_true(opd_perf_decode(&(struct opd_perf_layout){ .event = 2 }, bytes, sizeof(bytes), &record));
	assert_int_equal(record.type, OPD_TALLY);
	assert_int_equal(record.event, 2);
	assert_int_equal(record.tally.kind, ODB_INCIDENT);
	assert_non_null(strstr(record.tally.cause, "throttled"));
}

static void each_architectures_cpuinfo_gives_a_model(void **state)
{
	static const char *const cases[][3] = {
		{ "processor\t: 0\ncpu family\t: 25\nmodel name\t: AMD EPYC\ncpu MHz\t\t: 2596.100\n", "AMD EPYC",
		  "2596.1" },
		{ "processor\t: 0\ncpu\t\t: e500v2\nclock\t\t: 400.000000MHz\n", "e500v2", "400" },
		{ "processor [0]\t: HS38 R3.10a (ARCv2 ISA) \nCPU speed\t: 50.00 Mhz\n", "HS38 R3.10a (ARCv2 ISA)",
		  "50" },
		{ "processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd07\n", "Arm implementer 0x41 part 0xd07",
		  "none" },
	};

	for (size_t i = 0; i < OP_COUNT(cases); i++) {
		OP_AUTO(op_facts_deinit) struct op_facts facts = { 0 };

		op_facts_set(&facts, "mhz", "none");
		op_machine_parse_cpuinfo(cases[i][0], &facts);
		assert_string_equal(op_facts_get(&facts, "cpu"), cases[i][1]);
		assert_string_equal(op_facts_get(&facts, "mhz"), cases[i][2]);
	}
}

int test_tracking(void)
{
	const struct CMUnitTest tracking[] = {
		cmocka_unit_test(a_new_mapping_trims_older_ones),
		cmocka_unit_test(a_big_endian_sample_is_classed_by_its_mode_not_its_address),
		cmocka_unit_test(throttling_is_an_incident),
		cmocka_unit_test(each_architectures_cpuinfo_gives_a_model),
	};

	return cmocka_run_group_tests(tracking, NULL, NULL);
}
