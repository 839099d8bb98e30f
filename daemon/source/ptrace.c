#include "daemon/source/ptrace.h"

#include "daemon/source/perf_event.h"
#include "daemon/source/plan.h"
#include "daemon/source/tracer.h"
#include "libop/control.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHUNK = 64 << 10, CHUNKS_A_DRAIN = 64, PATIENCE_MILLISECONDS = 5000, TRACER_FD = 3 };

struct ptrace_source {
	struct opd_source source;
	pid_t tracer;
	int socket;
	struct op_buffer received;
	bool is_behind; /* the tracer has yet to answer OPD_TRACER_SYNC */
};

static bool tell(const struct ptrace_source *self, enum opd_tracer_command command)
{
	return send(self->socket, &(uint8_t){ command }, 1, MSG_NOSIGNAL) == 1;
}

static void set_sampling(struct opd_source *source, bool on)
{
	tell((struct ptrace_source *)source, on ? OPD_TRACER_ON : OPD_TRACER_OFF);
}

static size_t descriptors(const struct opd_source *source, struct opd_poll_set *set)
{
	*OP_PUSH(set) = (struct pollfd){ .fd = ((const struct ptrace_source *)source)->socket, .events = POLLIN };
	return 1;
}

static void deliver(struct ptrace_source *self, const struct opd_sink *sink)
{
	struct op_cursor in = op_buffer_cursor(&self->received);

	for (struct opd_tracer_message message; opd_tracer_read_message(&in, &message);) {
		if (message.is_sync)
			self->is_behind = false;
		else
			sink->take(sink->self, &message.record);
	}
	self->received.count = in.left;
	memmove(self->received.items, in.at, in.left);
}

static bool drain(struct opd_source *source, const struct opd_sink *sink)
{
	struct ptrace_source *self = (struct ptrace_source *)source;
	unsigned chunks = 0;

	for (; chunks < CHUNKS_A_DRAIN; chunks++) {
		OP_RESERVE(&self->received, CHUNK);
		ssize_t size = recv(self->socket, self->received.items + self->received.count, CHUNK, MSG_DONTWAIT);

		self->is_behind &= size != 0;
		if (size <= 0)
			break;
		self->received.count += size;
		deliver(self, sink);
	}
	return chunks > 0;
}

static void settle(struct opd_source *source, const struct opd_sink *sink)
{
	struct ptrace_source *self = (struct ptrace_source *)source;
	struct pollfd wait = { .fd = self->socket, .events = POLLIN };

	for (self->is_behind = tell(self, OPD_TRACER_SYNC);
	     self->is_behind && poll(&wait, 1, PATIENCE_MILLISECONDS) > 0;)
		drain(source, sink);
}

static void destroy(struct opd_source *source)
{
	struct ptrace_source *self = (struct ptrace_source *)source;

	close(self->socket);
	waitpid(self->tracer, NULL, 0);
	op_buffer_deinit(&self->received);
	free(self);
}

static struct op_error *describe(const struct opd_config *config, struct odb_window *manifest,
                                 struct opd_tracer_plan *plan)
{
	OP_EVENT_CATALOG struct op_event_catalog catalog = { 0 };
	struct op_event_spec spec;
	struct odb_event event;

	if (config->events.count)
		spec = config->events.items[0];
	else
		OP_TRY(op_event_spec_parse(&catalog, "cpu-clock", &spec));
	opd_describe_event(&spec, config->frequency, &event);
	odb_window_add_event(manifest, &event);
	struct opd_plan stacks = { .callgraph = config->callgraph ? OPD_DWARF_STACKS : OPD_NO_STACKS,
		                   .stack_bytes = config->stack_bytes ? config->stack_bytes : OPD_USUAL_STACK };

	opd_plan_describe(&stacks, manifest);
	op_facts_set(&manifest->facts, "sampler", "ptrace");
	op_note(&manifest->notes, "sampling by ptrace%s%s: time in the kernel counts for the user code that entered it",
	        config->why_ptrace ? ", since " : "", config->why_ptrace ? config->why_ptrace : "");
	*plan = (struct opd_tracer_plan){
		.arch = op_arch_find(op_facts_get(&manifest->facts, "architecture")),
		.pids = &config->pids,
		.awaits_exec = config->scope == OPD_COMMAND,
		.period = event.period,
		.stack_bytes = stacks.callgraph ? stacks.stack_bytes : 0,
		.queue_bytes = OP_MIN(config->max_memory / 4, 16 << 20),
	};
	return NULL;
}

/* It must hold nothing else, least of all the store's lock. Its end lets go of every thread. */
static __attribute__((noreturn)) void become_tracer(const struct opd_tracer_plan *plan, int socket, int ready)
{
	int moved[] = { fcntl(socket, F_DUPFD, TRACER_FD + 2), fcntl(ready, F_DUPFD, TRACER_FD + 2) };

	dup2(moved[0], TRACER_FD);
	dup2(moved[1], TRACER_FD + 1);
	closefrom(TRACER_FD + 2);
	opd_tracer_run(plan, TRACER_FD, TRACER_FD + 1);
	_exit(0);
}

struct op_error *opd_ptrace_create(const struct opd_config *config, struct odb_window *manifest,
                                   struct opd_source **source)
{
	OP_BUFFER struct op_buffer answer = { 0 };
	struct opd_tracer_plan plan;
	int pair[2], ready[2];

	OP_TRY(describe(config, manifest, &plan));
	pid_t tracer =
		socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) || pipe2(ready, O_CLOEXEC) ? -1 : fork();
	if (tracer < 0)
		return op_fail_errno(errno, "cannot start the ptrace sampler");
	if (!tracer)
		become_tracer(&plan, pair[1], ready[1]);
	close(pair[1]);
	close(ready[1]);

	struct ptrace_source *self = xmalloc(sizeof(*self));
	struct op_error *error = op_control_receive(ready[0], &answer);

	close(ready[0]);
	*self = (struct ptrace_source){ { set_sampling, descriptors, drain, settle, destroy, .shares_clock = true },
		                        tracer,
		                        pair[0] };
	if (error)
		destroy(&self->source);
	else
		*source = &self->source;
	return error;
}
