#include "daemon/source/perf_record.h"

#include <linux/perf_event.h>
#include <sys/sysmacros.h>

enum { SAMPLE_ID_SIZE = 16 /* pid, tid and time, at the end of all but samples */ };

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

static void decode_map(struct op_cursor *in, bool has_inode, struct opd_record *record)
{
	struct opd_map *map = &record->map;

	record->type = OPD_MAP;
	decode_task(in, record);
	*map = (struct opd_map){ .start = op_read_uint(in, 8) };
	map->size = op_read_uint(in, 8);
	map->offset = op_read_uint(in, 8);
	if (has_inode) {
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
		decode_map(in, type == PERF_RECORD_MMAP2, record);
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
		return true;
	case PERF_RECORD_KSYMBOL:
		decode_kernel_code(in, record);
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

/* A chain has the kernel's part and then the user's, each behind a marker. */
static void decode_chain(struct op_cursor *in, struct opd_stack *stack)
{
	uint64_t length = op_read_uint(in, 8);
	struct op_cursor chain = op_read_slice(in, 8 * OP_MIN(length, UINT32_MAX)), *part = NULL;

	while (chain.left) {
		uint64_t entry = op_read_uint(&chain, 8);

		if (entry < (uint64_t)PERF_CONTEXT_MAX && part)
			part->left += 8;
		else if ((part = entry == (uint64_t)PERF_CONTEXT_KERNEL ? &stack->kernel_chain
		                 : entry == (uint64_t)PERF_CONTEXT_USER ? &stack->user_chain
		                                                        : NULL))
			*part = op_cursor_over(chain.at, 0, chain.big_endian);
	}
}

static void decode_stack(const struct opd_perf_layout *layout, struct op_cursor *in, struct opd_stack *stack)
{
	*stack = (struct opd_stack){ 0 };
	decode_chain(in, stack);
	if (!layout->registers)
		return;
	stack->abi = op_read_uint(in, 8);
	stack->registers = op_read_slice(in, stack->abi ? 8 * __builtin_popcountll(layout->registers) : 0);
	stack->bytes = op_read_slice(in, op_read_uint(in, 8));
	if (stack->bytes.left) {
		uint64_t copied = op_read_uint(in, 8);

		stack->bytes.left = OP_MIN(stack->bytes.left, copied);
	}
}

bool opd_perf_decode(const struct opd_perf_layout *layout, const void *bytes, size_t size, struct opd_record *record)
{
	struct op_cursor in = op_cursor_over(bytes, size, layout->big_endian);
	unsigned type = op_read_uint(&in, 4), misc = op_read_uint(&in, 2);

	op_read_uint(&in, 2); /* the size */
	record->event = layout->event;
	if (type == PERF_RECORD_SAMPLE) {
		record->type = OPD_SAMPLE;
		record->sample.address = op_read_uint(&in, 8);
		decode_task(&in, record);
		record->time = op_read_uint(&in, 8);
		record->sample.weight = layout->period ? layout->period : op_read_uint(&in, 8);
		record->sample.cpu = layout->cpu;
		record->sample.mode = mode_of(misc);
		if (layout->has_chain)
			decode_stack(layout, &in, &record->sample.stack);
		return !in.bad;
	}
	struct op_cursor body = op_read_slice(&in, (uint64_t)in.left - SAMPLE_ID_SIZE);

	decode_task(&in, record);
	record->time = op_read_uint(&in, 8);
	return decode_other(layout, type, misc, &body, record) && !body.bad && !in.bad;
}
