#include "daemon/source/perf_record.h"

#include <linux/perf_event.h>
#include <sys/sysmacros.h>

enum {
	RECORD_CGROUP = 19,
	MISC_PREEMPTED = 1 << 14,
	FORMAT_LOST = 1 << 4,
	MISC_BUILD_ID = 1 << 14,
	MISC_SYNTHESIZED_FORK = 1 << 13,
	BRANCH_SIZE = 24
};
/* What ends every record but a sample. */
#define SAMPLE_ID                                                                                        \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | \
	 PERF_SAMPLE_IDENTIFIER)

static enum opd_mode mode_of(unsigned misc)
{
	switch (misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_USER:
		return OPD_USER;
	case PERF_RECORD_MISC_KERNEL:
		return OPD_KERNEL;
	case PERF_RECORD_MISC_HYPERVISOR:
		return OPD_HYPERVISOR;
	case PERF_RECORD_MISC_GUEST_KERNEL:
	case PERF_RECORD_MISC_GUEST_USER:
		return OPD_GUEST;
	default:
		return OPD_NO_MODE;
	}
}

static void decode_task(struct op_cursor *in, struct opd_record *record)
{
	record->pid = op_read_uint(in, 4);
	record->tid = op_read_uint(in, 4);
}

static void decode_map(struct op_cursor *in, bool has_inode, bool has_build_id, struct opd_record *record)
{
	struct opd_map *map = &record->map;

	record->type = OPD_MAP;
	decode_task(in, record);
	*map = (struct opd_map){ .start = op_read_uint(in, 8) };
	map->size = op_read_uint(in, 8);
	map->offset = op_read_uint(in, 8);
	if (has_build_id) {
		size_t size = op_read_uint(in, 1);

		op_read_bytes(in, 3);
		map->build_id = op_read_slice(in, 20);
		map->build_id.left = OP_MIN(map->build_id.left, size);
		op_read_bytes(in, 8);
	} else if (has_inode) {
		unsigned major_number = op_read_uint(in, 4), minor_number = op_read_uint(in, 4);

		map->device = makedev(major_number, minor_number);
		map->inode = op_read_uint(in, 8);
		map->generation = op_read_uint(in, 8);
		op_read_bytes(in, 8); /* protection and flags */
	}
	map->path = op_read_string(in);
}

static void decode_kernel_code(struct op_cursor *in, struct opd_record *record)
{
	record->type = OPD_KERNEL_CODE;
	record->map = (struct opd_map){ .start = op_read_uint(in, 8) };
	record->map.size = op_read_uint(in, 4);
	op_read_uint(in, 2); /* its kind */
	if (!(op_read_uint(in, 2) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
		record->map.path = op_read_string(in);
}

static void set_tally(struct opd_record *record, enum odb_tally_kind kind, const char *cause, uint64_t count)
{
	record->type = OPD_TALLY;
	record->tally.kind = kind;
	record->tally.cause = cause;
	record->tally.count = count;
}

static bool decode_other(const struct opd_perf_layout *layout, unsigned type, unsigned misc, struct op_cursor *in,
                         struct opd_record *record)
{
	switch (type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		decode_map(in, type == PERF_RECORD_MMAP2, type == PERF_RECORD_MMAP2 && misc & MISC_BUILD_ID, record);
		return !(misc & PERF_RECORD_MISC_MMAP_DATA);
	case PERF_RECORD_COMM:
		record->type = !layout->tells_exec                 ? OPD_RENAME_OR_EXEC
		               : misc & PERF_RECORD_MISC_COMM_EXEC ? OPD_EXEC
		                                                   : OPD_RENAME;
		decode_task(in, record);
		record->comm = op_read_string(in);
		return true;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		record->type = type == PERF_RECORD_FORK ? OPD_FORK : OPD_EXIT;
		record->pid = op_read_uint(in, 4);
		record->parent.pid = op_read_uint(in, 4);
		record->tid = op_read_uint(in, 4);
		record->parent.tid = op_read_uint(in, 4);
		/* perf makes one up for each task that was there before it, and then lists its mappings. */
		return !(misc & MISC_SYNTHESIZED_FORK);
	case PERF_RECORD_KSYMBOL:
		decode_kernel_code(in, record);
		return true;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		record->type = misc & PERF_RECORD_MISC_SWITCH_OUT ? OPD_PREEMPTED : OPD_RESUMED;
		return layout->samples_are == OPD_BLOCKING && (record->type == OPD_RESUMED || misc & MISC_PREEMPTED);
	case RECORD_CGROUP:
		record->type = OPD_NEW_CGROUP;
		record->map.inode = op_read_uint(in, 8);
		record->map.path = op_read_string(in);
		return true;
	case PERF_RECORD_LOST:
		op_read_uint(in, 8); /* the event's ID */
		set_tally(record, ODB_LOST, OPD_RING_OVERFLOW, op_read_uint(in, 8));
		return true;
	case PERF_RECORD_LOST_SAMPLES:
		set_tally(record, ODB_LOST, "dropped by the PMU", op_read_uint(in, 8));
		return true;
	case PERF_RECORD_THROTTLE:
		set_tally(record, ODB_INCIDENT, "throttled", 1);
		return true;
	default:
		return false;
	}
}

/* A chain has the kernel's part and then the user's, each behind a marker. PowerPC repeats a marker within a part. */
static void decode_chain(struct op_cursor *in, struct opd_stack *stack)
{
	uint64_t length = op_read_uint(in, 8);
	struct op_cursor chain = op_read_slice(in, 8 * OP_MIN(length, UINT32_MAX)), *part = NULL;

	while (chain.left) {
		uint64_t entry = op_read_uint(&chain, 8);
		struct op_cursor *next = entry < (uint64_t)PERF_CONTEXT_MAX       ? part
		                         : entry == (uint64_t)PERF_CONTEXT_KERNEL ? &stack->kernel_chain
		                         : entry == (uint64_t)PERF_CONTEXT_USER   ? &stack->user_chain
		                                                                  : NULL;

		if (next && next == part)
			part->left += 8;
		else if ((part = next))
			*part = (struct op_cursor){ chain.at, 0, chain.big_endian };
	}
}

static void skip_words(struct op_cursor *in, uint64_t present)
{
	if (present)
		op_read_bytes(in, 8 * (size_t)__builtin_popcountll(present));
}

static void skip_counts(struct op_cursor *in, uint64_t format)
{
	uint64_t members = format & PERF_FORMAT_GROUP ? op_read_uint(in, 8) : 1;

	skip_words(in, format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	op_read_bytes(in, OP_MIN(members, UINT16_MAX) * 8 *
	                          (1 + __builtin_popcountll(format & (PERF_FORMAT_ID | FORMAT_LOST))));
}

static void decode_stack(const struct opd_perf_layout *layout, struct op_cursor *in, struct opd_stack *stack)
{
	if (layout->fields & PERF_SAMPLE_READ)
		skip_counts(in, layout->counts);
	if (layout->fields & PERF_SAMPLE_CALLCHAIN)
		decode_chain(in, stack);
	if (layout->fields & PERF_SAMPLE_RAW)
		op_read_bytes(in, op_read_uint(in, 4));
	if (layout->fields & PERF_SAMPLE_BRANCH_STACK) {
		uint64_t branches = op_read_uint(in, 8);

		op_read_bytes(in, OP_MIN(branches, UINT16_MAX) * BRANCH_SIZE + (layout->has_branch_index ? 8 : 0));
	}
	if (layout->fields & PERF_SAMPLE_REGS_USER) {
		stack->mask = layout->registers;
		stack->abi = op_read_uint(in, 8);
		stack->registers = op_read_slice(in, stack->abi ? 8 * __builtin_popcountll(layout->registers) : 0);
	}
	if (layout->fields & PERF_SAMPLE_STACK_USER && (stack->bytes = op_read_slice(in, op_read_uint(in, 8))).left) {
		uint64_t copied = op_read_uint(in, 8);

		stack->bytes.left = OP_MIN(stack->bytes.left, copied);
	}
}

static void decode_sample(const struct opd_perf_layout *layout, struct op_cursor *in, struct opd_record *record)
{
	static const struct opd_stack no_stack;
	uint64_t fields = layout->fields;

	record->sample.id = fields & PERF_SAMPLE_IDENTIFIER ? op_read_uint(in, 8) : 0;
	record->sample.address = op_read_uint(in, 8);
	decode_task(in, record);
	record->time = fields & PERF_SAMPLE_TIME ? op_read_uint(in, 8) : 0;
	skip_words(in, fields & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
	record->sample.cpu = fields & PERF_SAMPLE_CPU ? op_read_uint(in, 4) : layout->cpu;
	op_read_bytes(in, fields & PERF_SAMPLE_CPU ? 4 : 0);
	record->sample.weight = fields & PERF_SAMPLE_PERIOD ? op_read_uint(in, 8) : layout->period;
	record->sample.stack = no_stack;
	if (fields & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER))
		decode_stack(layout, in, &record->sample.stack);
	record->sample.cgroup = layout->has_cgroup ? op_read_uint(in, 8) : 0;
}

bool opd_perf_decode(const struct opd_perf_layout *layout, const void *bytes, size_t size, struct opd_record *record)
{
	struct op_cursor in = op_cursor_over(bytes, size, layout->big_endian);
	unsigned type = op_read_uint(&in, 4), misc = op_read_uint(&in, 2);

	op_read_uint(&in, 2); /* the size */
	record->event = layout->event;
	if (type == PERF_RECORD_SAMPLE) {
		record->type = layout->samples_are;
		record->sample.mode = mode_of(misc);
		decode_sample(layout, &in, record);
		return !in.bad;
	}
	uint64_t ending = layout->lacks_sample_id ? 0 : layout->fields & SAMPLE_ID;
	struct op_cursor body = op_read_slice(&in, in.left - UINT64_C(8) * __builtin_popcountll(ending));

	record->pid = record->tid = 0;
	if (ending)
		decode_task(&in, record);
	record->time = ending & PERF_SAMPLE_TIME ? op_read_uint(&in, 8) : 0;
	return decode_other(layout, type, misc, &body, record) && !body.bad && !in.bad;
}
