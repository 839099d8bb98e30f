#include "daemon/source/plan.h"

#include "daemon/source/perf_event.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

enum { FLAT_RING = 512 << 10, MIN_RING = 32 << 10, MAX_RING = 16 << 20, CHAIN_BYTES = 1 << 10 };
enum { MIN_STACK = 4 << 10, SMALL_STACK = 8 << 10 };
/* A ring holds a tenth of a second, and at least so many samples. */
enum { MIN_SAMPLES = 16, WANTED_SAMPLES = 64 };

struct op_error *opd_probe_user_stacks(const struct op_arch *arch)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
		                        .sample_period = OP_SECOND,
		                        .disabled = 1,
		                        .exclude_kernel = 1,
		                        .exclude_callchain_kernel = 1 };

	if (!arch)
		return op_fail("opscope cannot unwind on this architecture");
	opd_plan_apply(&(struct opd_plan){ .callgraph = OPD_DWARF_STACKS, .arch = arch, .stack_bytes = 8 }, &attr);
	OP_CLOSE int fd = opd_perf_open(&attr, 0, -1);
	return fd < 0 ? op_fail_errno(errno, "this kernel's samples cannot carry user stacks") : NULL;
}

void opd_plan_apply(const struct opd_plan *plan, struct perf_event_attr *attr)
{
	if (plan->callgraph != OPD_NO_STACKS)
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	if (plan->wants_link) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER;
		attr->sample_regs_user = UINT64_C(1) << plan->arch->link;
	}
	if (plan->callgraph != OPD_DWARF_STACKS)
		return;
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user = plan->arch->perf_registers;
	attr->sample_stack_user = plan->stack_bytes;
	attr->exclude_callchain_user = 1;
}

void opd_plan_describe(const struct opd_plan *plan, struct odb_window *manifest)
{
	OP_FREE char *tables =
		op_format("unwind tables, from up to %s of stack", op_format_size(plan->stack_bytes).text);

	if (plan->callgraph != OPD_NO_STACKS)
		op_facts_set(&manifest->facts, "callgraph",
		             plan->callgraph == OPD_DWARF_STACKS ? tables : "frame pointers");
}

/* What the kernel lets an ordinary user lock. Rings that took what they could would leave none for the last CPU. */
static uint64_t lockable_memory(size_t cpus)
{
	struct rlimit limit;

	if (!geteuid() || getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY)
		return UINT64_MAX;
	return (limit.rlim_cur + (uint64_t)op_kernel_setting("perf_event_mlock_kb", 0) * 1024 * cpus) / 8 * 7;
}

static size_t round_down(size_t bytes)
{
	return (size_t)1 << (63 - __builtin_clzll(bytes | 1));
}

static struct op_error *fit_stacks(struct opd_plan *plan, const struct opd_config *config, size_t room,
                                   const char *limit, struct odb_window *manifest)
{
	OP_TRY(opd_probe_user_stacks(plan->arch));
	size_t wanted = config->stack_bytes ? config->stack_bytes / 8 * 8 : OPD_USUAL_STACK;

	size_t most = room / MIN_SAMPLES, comfortable = OP_MAX(room / WANTED_SAMPLES, SMALL_STACK);

	plan->stack_bytes =
		OP_MIN(wanted, (config->stack_bytes || config->buffer_size ? most : OP_MIN(most, comfortable)) / 8 * 8);
	if (plan->stack_bytes < OP_MIN(wanted, MIN_STACK))
		return op_error_hint(
			op_fail("buffers of %s are too small for copies of stacks", op_format_size(room).text),
			"Raise %s.", limit);
	if (plan->stack_bytes < wanted)
		op_note(&manifest->notes, "only %s of each stack is copied, to fit %s",
		        op_format_size(plan->stack_bytes).text, limit);
	return NULL;
}

struct op_error *opd_plan_init(struct opd_plan *plan, const struct opd_config *config, size_t cpus,
                               struct odb_window *manifest)
{
	/* The rings get half of the memory; the other half is for unwind tables. */
	uint64_t lockable = lockable_memory(cpus);
	uint64_t share = OP_MIN(config->max_memory / 2, lockable) / cpus /
	                 (OP_MAX(config->events.count, 1) + 1 + config->off_cpu + opd_config_has_probes(config));
	size_t room = round_down(config->buffer_size ? config->buffer_size : OP_MAX(MIN_RING, OP_MIN(share, MAX_RING)));

	*plan = (struct opd_plan){ .callgraph = config->callgraph,
		                   .arch = op_arch_find(op_facts_get(&manifest->facts, "architecture")) };
	if (plan->callgraph >= OPD_DWARF_STACKS) {
		struct op_error *error = fit_stacks(plan, config, room,
		                                    lockable < config->max_memory / 2 && !config->buffer_size
		                                            ? "the locked memory that ulimit -l allows"
		                                            : "--max-memory or --buffer-size",
		                                    manifest);

		if (error && plan->callgraph == OPD_DWARF_STACKS)
			return op_error_prefix(error, "--callgraph=dwarf");
		if (error)
			op_note(&manifest->notes,
			        plan->arch && plan->arch->chain == OP_NO_CHAIN
			                ? "call graphs have no user callers, since %s; operf and --pid get them by "
			                  "ptrace"
			                : "call graphs follow frame pointers only, since %s",
			        error->message);
		plan->callgraph = op_failed(error) ? OPD_POINTER_STACKS : OPD_DWARF_STACKS;
	}
	if (config->callgraph == OPD_POINTER_STACKS)
		op_note(&manifest->notes, "with --callgraph=fp, stacks skip the callers of code without frame "
		                          "pointers, and are cut unless they reach a first function");
	plan->wants_link = plan->callgraph == OPD_POINTER_STACKS && plan->arch &&
	                   plan->arch->chain == OP_FRAME_POINTER && plan->arch->link != OP_NO_SLOT &&
	                   !op_failed(opd_probe_user_stacks(plan->arch));
	size_t sample = plan->callgraph == OPD_DWARF_STACKS ? plan->stack_bytes + CHAIN_BYTES
	                : plan->callgraph                   ? CHAIN_BYTES
	                                                    : 0;
	size_t wanted = OP_MAX(FLAT_RING, 2 * round_down(sample * OP_MAX(WANTED_SAMPLES, config->frequency / 10)));

	plan->ordered_ring = room;
	plan->frequent_stack_bytes = config->stack_bytes ? config->stack_bytes / 8 * 8
	                                                 : OP_MIN(2 * SMALL_STACK, OP_MAX(room / 256, MIN_STACK));
	plan->sample_ring = config->buffer_size ? room : OP_MIN(room, wanted);
	plan->tracking_ring = OP_MAX(MIN_RING, (config->buffer_size ? room : OP_MIN(room, FLAT_RING)) / 2);
	return NULL;
}
