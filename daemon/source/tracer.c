#include "daemon/source/tracer.h"

#include "daemon/source/tracee.h"
#include "libop/control.h"
#include "libop/file.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* On a slow board the ticks come further apart, so that sampling takes at most one part in so many of a CPU. */
enum { SHARE_OF_A_CPU = 4 };
enum { LATE_NANOSECONDS = 500000 };

struct tracer {
	struct opd_tracees tracees;
	bool sampling, awaits_exec, preempts;
	uint64_t last_tick, next_tick, interval;
	uint64_t spent; /* CPU time since the last tick, on sampling alone: passing signals on costs the same at any
	                   rate */
};

static long request(enum __ptrace_request what, uint32_t tid, uintptr_t data)
{
	return ptrace(what, (pid_t)tid, NULL, data);
}

static struct op_error *attach(struct tracer *tracer, uint32_t pid)
{
	const uintptr_t options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC;
	size_t known = tracer->tracees.count;
	int cause = ESRCH;

	/* A thread that is not traced yet may start another. */
	for (size_t before = SIZE_MAX; before != tracer->tracees.count;) {
		OP_FREE_ITEMS struct op_numbers tids = { 0 };

		before = tracer->tracees.count;
		op_failed(opd_list_threads(pid, &tids));
		OP_EACH(tid, &tids) {
			if (request(PTRACE_SEIZE, *tid, options) == 0)
				opd_tracee_add(&tracer->tracees, *tid, false);
			else
				cause = errno;
		}
	}
	if (tracer->tracees.count > known || opd_tracee_find(&tracer->tracees, pid))
		return NULL;
	return op_error_hint(
		op_fail_errno(cause, "cannot trace process %" PRIu32, pid),
		"It must be yours and free of a debugger, with kernel.yama.ptrace_scope at 0; or run as root.");
}

static void handle(struct tracer *tracer, uint32_t tid, int status)
{
	struct opd_tracees *tracees = &tracer->tracees;
	int event = status >> 16, signal = WSTOPSIG(status);
	unsigned long former = tid;

	if (!WIFSTOPPED(status)) {
		opd_tracee_remove(tracees, tid);
		return;
	}
	if (event == PTRACE_EVENT_EXEC && request(PTRACE_GETEVENTMSG, tid, (uintptr_t)&former) == 0 && former != tid)
		opd_tracee_remove(tracees, former);
	struct opd_tracee *tracee = opd_tracee_find(tracees, tid);

	tracee = tracee ? tracee : opd_tracee_add(tracees, tid, true);
	if (event == PTRACE_EVENT_EXEC) {
		opd_tracee_report_exec(tracees, tracee);
		tracer->awaits_exec = false;
	}
	/* Any stop answers an interrupt, and so any stop is where the thread was. */
	if (tracee->is_interrupted) {
		uint64_t before = op_now(CLOCK_THREAD_CPUTIME_ID);

		opd_tracee_sample(tracees, tracee, tracer->interval);
		tracer->spent += op_now(CLOCK_THREAD_CPUTIME_ID) - before;
	}
	tracee->is_interrupted = false;
	/* A job that was stopped stays so until its SIGCONT. */
	if (event == PTRACE_EVENT_STOP && signal != SIGTRAP)
		request(PTRACE_LISTEN, tid, 0);
	else
		request(PTRACE_CONT, tid, event ? 0 : signal);
}

static void tick(struct tracer *tracer, uint64_t now)
{
	uint64_t period = tracer->tracees.plan->period, before = op_now(CLOCK_THREAD_CPUTIME_ID);

	tracer->interval = OP_MAX(period, tracer->spent * SHARE_OF_A_CPU);
	uint64_t due = tracer->next_tick, passed = tracer->last_tick ? now - tracer->last_tick : tracer->interval;
	bool shares_cpu = false;

	tracer->next_tick = (now - due < period ? due : now) + tracer->interval;
	if (tracer->interval > 2 * period)
		opd_tracees_tally(&tracer->tracees, ODB_INCIDENT, "throttled");
	OP_EACH(tracee, &tracer->tracees) {
		if (!tracee->is_interrupted && opd_tracee_is_running(&tracer->tracees, tracee)) {
			opd_tracee_note_tick(tracee, due);
			shares_cpu |= tracee->displaced_at != 0;
			tracee->is_interrupted = request(PTRACE_INTERRUPT, tracee->tid, 0) == 0;
		}
		/* It stops only once it has a CPU, which may be several ticks later. */
		tracee->runnable += tracee->is_interrupted ? passed : 0;
	}
	if (shares_cpu && !tracer->preempts && tracer->last_tick && now - due > LATE_NANOSECONDS)
		opd_tracees_tally(&tracer->tracees, ODB_INCIDENT, "late tick");
	tracer->last_tick = now;
	tracer->spent = op_now(CLOCK_THREAD_CPUTIME_ID) - before;
}

static bool converse(struct tracer *tracer, int socket, short events)
{
	struct op_buffer *queue = &tracer->tracees.queue;
	uint8_t command;

	if (events & ~POLLOUT) {
		if (recv(socket, &command, 1, 0) != 1)
			return false;
		if (command == OPD_TRACER_SYNC)
			opd_tracer_write_message(queue, &(struct opd_tracer_message){ .is_sync = true });
		else
			tracer->sampling = command == OPD_TRACER_ON;
	}
	ssize_t sent = queue->count ? send(socket, queue->items, queue->count, MSG_DONTWAIT | MSG_NOSIGNAL) : 0;

	if (sent > 0)
		memmove(queue->items, queue->items + sent, queue->count -= sent);
	return true;
}

static void trace(struct tracer *tracer, int socket, int stops)
{
	struct pollfd waits[] = { { .fd = socket }, { .fd = stops, .events = POLLIN } };
	struct signalfd_siginfo received;

	do {
		bool ticks = tracer->sampling && !tracer->awaits_exec && tracer->tracees.count;
		uint64_t now = op_now(CLOCK_MONOTONIC);
		int status;

		if (!ticks)
			tracer->last_tick = 0;
		else if (now >= tracer->next_tick)
			tick(tracer, now);
		uint64_t left = tracer->next_tick - now;
		struct timespec patience = { (time_t)(left / OP_SECOND), (long)(left % OP_SECOND) };

		waits[0].events = tracer->tracees.queue.count ? POLLIN | POLLOUT : POLLIN;
		if (ppoll(waits, OP_COUNT(waits), ticks ? &patience : NULL, NULL) < 0)
			waits[0].revents = 0;
		if (read(stops, &received, sizeof(received)) > 0)
			for (pid_t tid; (tid = waitpid(-1, &status, __WALL | WNOHANG)) > 0;)
				handle(tracer, tid, status);
	} while (converse(tracer, socket, waits[0].revents));
}

/*
 * A tracer that waits for its turn finds a thread where the scheduler took the CPU from it, which is mostly a system
 * call. So it goes one real-time priority above what it, and a command, inherited.
 */
static bool outrank_tracees(void)
{
	struct sched_param rank = { 0 };

	sched_getparam(0, &rank);
	rank.sched_priority++;
	return sched_setscheduler(0, SCHED_FIFO, &rank) == 0;
}

void opd_tracer_run(const struct opd_tracer_plan *plan, int socket, int ready)
{
	struct tracer tracer = { .tracees.plan = plan,
		                 .awaits_exec = plan->awaits_exec,
		                 .preempts = outrank_tracees() };
	sigset_t children;

	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	sigprocmask(SIG_BLOCK, &children, NULL);
	OP_CLOSE int stops = signalfd(-1, &children, SFD_NONBLOCK);
	OP_ERROR struct op_error *error = stops < 0 ? op_fail_errno(errno, "cannot start the ptrace sampler") : NULL;

	OP_EACH(pid, plan->pids)
		error = error ? error : attach(&tracer, *pid);
	op_failed(op_control_answer(ready, error));
	close(ready);
	if (!error)
		trace(&tracer, socket, stops);
	free(tracer.tracees.items);
	op_buffer_deinit(&tracer.tracees.queue);
}
