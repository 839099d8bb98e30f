#include "daemon/source/tracee.h"

#include "daemon/source/perf_record.h"
#include "libop/file.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>
#include <xxhash.h>

enum { LARGEST_REGSET = 512, MAX_MAPS = 64 << 20, FIELDS_BEFORE_CPU = 37 /* counted from the end of the name */ };

static char *path_of(uint32_t tid, const char *name)
{
	return op_format("/proc/%" PRIu32 "/task/%" PRIu32 "/%s", tid, tid, name);
}

static char *read_about(uint32_t tid, const char *name)
{
	OP_FREE char *path = path_of(tid, name);

	return op_read_value(path);
}

static void report(struct opd_tracees *tracees, const struct opd_tracee *tracee, struct opd_record record)
{
	record.pid = tracee ? tracee->pid : 0;
	record.tid = tracee ? tracee->tid : 0;
	record.time = op_now(CLOCK_MONOTONIC);
	opd_tracer_write_message(&tracees->queue, &(struct opd_tracer_message){ record });
}

void opd_tracees_tally(struct opd_tracees *tracees, enum odb_tally_kind kind, const char *cause)
{
	report(tracees, NULL, (struct opd_record){ .type = OPD_TALLY, .tally = { kind, cause, 1 } });
}

struct opd_tracee *opd_tracee_find(const struct opd_tracees *tracees, uint32_t tid)
{
	OP_EACH(tracee, tracees)
		if (tracee->tid == tid)
			return tracee;
	return NULL;
}

struct opd_tracee *opd_tracee_add(struct opd_tracees *tracees, uint32_t tid, bool is_new)
{
	OP_FREE char *status = read_about(tid, "status");
	struct opd_tracee *tracee = OP_PUSH(tracees);
	uint32_t parent = 0;

	tracee->pid = tracee->tid = tid;
	opd_status_number(status, "\nTgid:", &tracee->pid);
	opd_status_number(status, "\nPPid:", &parent);
	parent = tracee->pid == tid ? parent : tracee->pid;
	if (is_new)
		report(tracees, tracee, (struct opd_record){ .type = OPD_FORK, .parent = { parent, parent } });
	return tracee;
}

void opd_tracee_remove(struct opd_tracees *tracees, uint32_t tid)
{
	struct opd_tracee *tracee = opd_tracee_find(tracees, tid);

	if (!tracee)
		return;
	report(tracees, tracee, (struct opd_record){ .type = OPD_EXIT });
	*tracee = tracees->items[--tracees->count];
}

/* Reads "PID (COMM) STATE ...", and reports the name if it is new or `type` is an exec. Returns the state. */
static char read_state(struct opd_tracees *tracees, struct opd_tracee *tracee, enum opd_record_type type)
{
	OP_FREE char *figures = read_about(tracee->tid, "stat");
	char *comm = figures ? strchr(figures, '(') : NULL, *rest = comm ? strrchr(comm, ')') : NULL;

	if (!rest || !rest[1])
		return 0;
	const char *cpu = opd_stat_field(figures, FIELDS_BEFORE_CPU);

	*rest = 0;
	tracee->cpu = cpu ? strtoul(cpu, NULL, 10) : 0;
	if (type == OPD_EXEC || strncmp(tracee->comm, comm + 1, sizeof(tracee->comm) - 1) != 0) {
		snprintf(tracee->comm, sizeof(tracee->comm), "%s", comm + 1);
		report(tracees, tracee, (struct opd_record){ .type = type, .comm = tracee->comm });
	}
	return rest[2];
}

bool opd_tracee_is_running(struct opd_tracees *tracees, struct opd_tracee *tracee)
{
	return read_state(tracees, tracee, OPD_RENAME) == 'R';
}

/* Nothing announces a mapping, and a library may have taken another's place, so they are read at every sample. */
static void report_maps(struct opd_tracees *tracees, struct opd_tracee *tracee, struct opd_listed_maps *maps)
{
	OP_FREE char *path = path_of(tracee->tid, "maps");
	OP_FREE char *link = path_of(tracee->tid, "exe");
	struct op_buffer text = { 0 };
	char program[PATH_MAX] = "";
	uint64_t hash = 1;

	op_failed(op_read_file(AT_FDCWD, path, MAX_MAPS, &text));
	opd_parse_maps(op_buffer_text(&text), maps);
	OP_EACH(listed, maps)
		if (listed->executable)
			hash = XXH64(listed->map.path, strlen(listed->map.path),
			             XXH64(&listed->map, offsetof(struct opd_map, path), hash));
	if (hash == tracee->code_hash || readlink(link, program, sizeof(program) - 1) < 0)
		return;
	/* The first file that a process maps after an exec is taken for its program. */
	for (int of_program = 1; of_program >= 0; of_program--)
		OP_EACH(listed, maps)
			if (listed->executable && (strcmp(listed->map.path, program) == 0) == of_program)
				report(tracees, tracee, (struct opd_record){ .type = OPD_MAP, .map = listed->map });
	OP_EACH(sibling, tracees)
		if (sibling->pid == tracee->pid)
			sibling->code_hash = hash;
}

void opd_tracee_report_exec(struct opd_tracees *tracees, struct opd_tracee *tracee)
{
	OPD_LISTED_MAPS struct opd_listed_maps maps = { 0 };

	tracee->code_hash = 0;
	read_state(tracees, tracee, OPD_EXEC);
	report_maps(tracees, tracee, &maps);
}

static struct opd_cpu_times read_times(const struct opd_tracee *tracee)
{
	OP_FREE char *text = read_about(tracee->tid, "schedstat");
	char *rest = text;
	uint64_t ran = text ? strtoull(rest, &rest, 10) : 0;

	return (struct opd_cpu_times){ ran, text ? strtoull(rest, NULL, 10) : 0 };
}

void opd_tracee_note_tick(struct opd_tracee *tracee, uint64_t due)
{
	tracee->at_tick = read_times(tracee);
	tracee->displaced_at = (int)tracee->cpu == sched_getcpu() ? due : 0;
}

/*
 * A thread that has spent half of the time waiting for a CPU gets every other sample, as it would from a timer. Only a
 * tick that found it on one pays them out: where the scheduler preempts a thread is mostly a system call.
 */
static uint64_t samples_owed(struct opd_tracee *tracee, uint64_t interval)
{
	uint64_t tracers_turn = tracee->displaced_at ? op_now(CLOCK_MONOTONIC) - tracee->displaced_at : 0;
	struct opd_cpu_times times = read_times(tracee);
	bool was_on_cpu = times.waited - tracee->at_tick.waited <= tracers_turn;
	uint64_t running = times.ran - tracee->at_stop.ran;
	uint64_t runnable = running + (times.waited - tracee->at_stop.waited);
	double time = (double)tracee->runnable * (runnable ? (double)running / (double)runnable : 1);

	/* After a late tick, it may have slept for most of that time. */
	tracee->credit += OP_MIN(time, (double)OP_MAX(running, was_on_cpu ? interval : 0)) / (double)interval;
	tracee->at_stop = times;
	tracee->runnable = 0;
	if (!was_on_cpu)
		return 0;
	uint64_t owed = (uint64_t)(tracee->credit + 0.5);

	tracee->credit -= (double)owed;
	return owed;
}

static size_t read_stack(const struct opd_tracee *tracee, const struct opd_listed_maps *maps, uint64_t sp, void *bytes,
                         size_t size)
{
	OP_FREE char *path = path_of(tracee->tid, "mem");
	OP_CLOSE int memory = size ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	ssize_t got = 0;

	OP_EACH(listed, maps)
		if (memory >= 0 && sp - listed->map.start < listed->map.size)
			got = pread(memory, bytes, OP_MIN(size, listed->map.start + listed->map.size - sp), (off_t)sp);
	return OP_MAX(got, 0);
}

void opd_tracee_sample(struct opd_tracees *tracees, struct opd_tracee *tracee, uint64_t interval)
{
	const struct opd_tracer_plan *plan = tracees->plan;
	OPD_LISTED_MAPS struct opd_listed_maps maps = { 0 };
	struct opd_record record = { .sample = { .weight = interval * samples_owed(tracee, interval),
		                                 .cpu = tracee->cpu } };
	uint64_t words[LARGEST_REGSET / sizeof(uint64_t)];
	struct iovec place = { words, sizeof(words) };

	if (!record.sample.weight || ptrace(PTRACE_GETREGSET, (pid_t)tracee->tid, (uintptr_t)NT_PRSTATUS, &place))
		return;
	struct op_cursor regset = op_cursor_over(words, place.iov_len, OP_HOST_IS_BIG_ENDIAN);

	if (tracees->queue.count > plan->queue_bytes || !opd_sample_from_regset(plan->arch, regset, &record)) {
		opd_tracees_tally(tracees, ODB_LOST,
		                  tracees->queue.count > plan->queue_bytes ? OPD_RING_OVERFLOW : "unknown registers");
		return;
	}
	const struct op_arch *arch = op_arch_of_regset(plan->arch, regset.left);
	OP_FREE uint8_t *stack = xmalloc(plan->stack_bytes);

	report_maps(tracees, tracee, &maps);
	size_t size = read_stack(tracee, &maps, op_regset_value(arch, regset, arch->sp), stack, plan->stack_bytes);

	record.sample.stack.bytes = op_cursor_over(stack, size, OP_HOST_IS_BIG_ENDIAN);
	report(tracees, tracee, record);
}
