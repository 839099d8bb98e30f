/* ocount: counts events in a command, processes, threads or CPUs, in all or by interval. */
#include "daemon/command.h"
#include "daemon/count/results.h"
#include "daemon/track/procfs.h"
#include "libop/file.h"
#include "libop/machine.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

enum { STEP_MILLISECONDS = 100 };

struct ocount {
	int system_wide, separate_cpus, separate_threads, brief, verbose;
	char **cpu_list, **process_list, **thread_list, **event_lists, **cpu_type, **output_file, **time_interval;

	struct op_tool *tool;
	struct op_event_catalog catalog;
	struct op_event_specs events;
	struct opd_results_layout layout;
	uint64_t intervals; /* 0: no limit */
	enum opd_place_kind kind;
	struct op_numbers places, awaited;
	struct opd_command command;
};

static struct op_error *read_interval(struct ocount *self, const char *text)
{
	OP_FREE char *length = xstrndup(text, strcspn(text, ":"));
	const char *times = strchr(text, ':');
	uint64_t asked = 0;

	if (op_parse_number(length, 10, &asked)) {
		OP_TRY(op_parse_range(length, 1, INT32_MAX, &asked));
	} else {
		OP_TRY(op_parse_duration(length, &asked));
		asked /= OP_MILLISECOND;
		if (!asked || asked > INT32_MAX || !length[strspn(length, "0123456789. ")])
			return op_fail_usage("'%s' is no whole number of milliseconds, or a time from 1ms to 24d",
			                     length);
	}
	OP_TRY(times ? op_parse_range(times + 1, 1, INT64_MAX, &self->intervals) : NULL);
	uint64_t rounded = OP_MAX((asked + STEP_MILLISECONDS / 2) / STEP_MILLISECONDS, 1) * STEP_MILLISECONDS;

	if (rounded != asked)
		op_note(&self->tool->notes, "the interval is rounded to %" PRIu64 " ms", rounded);
	self->layout.interval = rounded * OP_MILLISECOND;
	return NULL;
}

/* The event's name, with as many of its fields as were typed. */
static char *label(const struct op_event_spec *spec, const char *typed)
{
	const char *mask = strchr(typed, ':'), *modes = mask ? strchr(mask + 1, ':') : NULL;
	const char *dot = strchr(typed, '/') ? NULL : strchr(typed, '.');

	if (dot && (!mask || dot < mask))
		mask = dot;
	if (!mask)
		return xstrdup(spec->name);
	int length = (int)strcspn(mask + 1, ":");

	return modes ? op_format("%s:%.*s:%d:%d", spec->name, length, mask + 1, spec->kernel, spec->user)
	             : op_format("%s:%.*s", spec->name, length, mask + 1);
}

static struct op_error *read_events(struct ocount *self)
{
	OP_STRINGS struct op_strings texts = { 0 };

	self->catalog.cpu_type = op_copy(op_option_last(self->cpu_type));
	OP_TRY(self->cpu_type ? op_event_catalog_complete(&self->catalog) : NULL);
	for (char **list = self->event_lists; list && *list; list++)
		op_event_list_split(*list, &texts);
	if (!texts.count && self->event_lists)
		return op_fail_usage("--events needs an event; ophelp lists them");
	if (!texts.count)
		op_strings_add(&texts, "default");
	OP_EACH(text, &texts) {
		const char *name =
			strcasecmp(*text, "default") == 0 ? opd_default_counted_event(&self->tool->notes) : *text;

		OP_TRY(op_event_specs_add_counted(&self->events, &self->catalog, name));
		op_strings_take(&self->layout.labels, label(&self->events.items[self->events.count - 1], name));
	}
	return NULL;
}

static struct op_error *read_numbers(const char *option, char *const *lists, struct op_numbers *numbers)
{
	OP_FREE_ITEMS struct op_numbers typed = { 0 };

	for (; *lists; lists++)
		OP_TRY(op_error_prefix(op_parse_numbers(*lists, INT32_MAX, &typed), "--%s", option));
	OP_EACH(number, &typed)
		if (!op_numbers_contain(numbers, *number))
			*OP_PUSH(numbers) = *number;
	return numbers->count ? NULL : op_fail_usage("--%s needs a list of numbers", option);
}

static struct op_error *choose_cpus(struct ocount *self)
{
	OP_FREE_ITEMS struct op_numbers online = { 0 };

	self->kind = OPD_ON_CPUS;
	self->layout.subject = self->system_wide ? "the whole system" : "the specified CPU(s)";
	if (self->system_wide || strcasecmp(op_option_last(self->cpu_list), "all") == 0)
		return op_machine_online_cpus(&self->places);
	OP_TRY(read_numbers("cpu-list", self->cpu_list, &self->places));
	OP_TRY(op_machine_online_cpus(&online));
	OP_EACH(cpu, &self->places)
		if (!op_numbers_contain(&online, *cpu))
			return op_error_hint(op_fail("--cpu-list: CPU %" PRIu64 " is not online", *cpu),
			                     OP_ONLINE_CPUS " lists those that are.");
	return NULL;
}

static struct op_error *choose_tasks(struct ocount *self)
{
	const char *option = self->thread_list ? "thread-list" : "process-list";

	self->kind = self->thread_list ? OPD_ON_THREADS : OPD_ON_FAMILIES;
	self->layout.subject = self->thread_list ? "the specified thread(s)" : "the specified process(es)";
	OP_TRY(read_numbers(option, self->thread_list ? self->thread_list : self->process_list, &self->awaited));
	OP_EACH(id, &self->awaited) {
		if (!opd_is_running(*id))
			return op_fail("--%s: there is no %s %" PRIu64, option,
			               self->thread_list ? "thread" : "process", *id);
		if (self->thread_list)
			*OP_PUSH(&self->places) = *id;
		else
			OP_TRY(opd_list_threads(*id, &self->places));
	}
	return NULL;
}

static struct op_error *read_command_line(struct ocount *self)
{
	int cpus = self->system_wide + !!self->cpu_list, tasks = !!self->process_list + !!self->thread_list;

	if (cpus + tasks + (self->tool->arguments.count > 0) != 1)
		return op_fail_usage(
			"give exactly one of a command, --system-wide, --cpu-list, --process-list and --thread-list");
	if (self->separate_cpus && !cpus)
		return op_fail_usage("--separate-cpu goes with --system-wide or --cpu-list");
	if (self->separate_threads && !tasks)
		return op_fail_usage("--separate-thread goes with --process-list or --thread-list");
	self->layout.brief = self->brief;
	self->layout.separate = self->separate_cpus || self->separate_threads;
	if (self->time_interval)
		OP_TRY(op_error_prefix(read_interval(self, op_option_last(self->time_interval)), "--time-interval"));
	OP_TRY(read_events(self));
	if (cpus || tasks)
		return cpus ? choose_cpus(self) : choose_tasks(self);
	OP_TRY(opd_command_init(&self->command, self->tool));
	self->kind = OPD_ON_COMMAND;
	self->layout.subject = self->command.program;
	*OP_PUSH(&self->places) = self->command.pid;
	return NULL;
}

static struct op_error *show(struct ocount *self, struct opd_counters *counters, uint64_t start, FILE *out)
{
	OP_TRY(opd_counters_read(counters));
	opd_print_results(out, &self->layout, counters, op_now(CLOCK_MONOTONIC) - start);
	for (size_t i = 0; self->verbose && i < counters->opened.count; i++) {
		const struct opd_event_counter *counter = &counters->opened.items[i];
		const struct op_encoding *encoding = &self->events.items[counter->event].encoding;

		op_strings_take(&self->tool->notes,
		                op_format("%s (type %" PRIu32 ", config 0x%" PRIx64 ") on %s %" PRIu64 ": read %" PRIu64
		                          " in %" PRIu64 " of %" PRIu64 " ns",
		                          self->layout.labels.items[counter->event], encoding->type,
		                          encoding->config[0], self->kind == OPD_ON_CPUS ? "CPU" : "thread",
		                          counter->place, counter->latest.value, counter->latest.running,
		                          counter->latest.enabled));
	}
	fflush(out);
	op_tool_flush_notes(self->tool);
	return NULL;
}

/* The run is complete, so a command that we end ourselves has not failed. */
static void end_command(struct ocount *self)
{
	if (!self->command.pid)
		return;
	kill(self->command.pid, SIGTERM);
	int status = opd_command_status(&self->command, &self->tool->notes);

	if (status == OPD_BY_SIGNAL + SIGTERM)
		op_note(&self->tool->notes, "the last interval is over, so the command was ended");
	else
		self->tool->status = status;
}

static struct op_error *count(struct ocount *self, struct opd_counters *counters, FILE *out)
{
	struct opd_targets targets = { &self->command, &self->awaited };
	uint64_t interval = self->layout.interval, start = op_now(CLOCK_MONOTONIC), shown = 0;

	opd_counters_start(counters);
	if (!self->command.pid && !self->intervals)
		op_note(&self->tool->notes, "counting; Ctrl-C or kill -INT %d ends it", (int)getpid());
	op_tool_flush_notes(self->tool);
	opd_command_release(&self->command);
	/* Intervals keep to the clock, however long printing takes. */
	while (!opd_await_targets(&targets,
	                          interval ? interval - (op_now(CLOCK_MONOTONIC) - start) % interval : UINT64_MAX)) {
		OP_TRY(show(self, counters, start, out));
		if (++shown == self->intervals || (ferror(out) && !self->command.pid)) {
			end_command(self);
			return NULL;
		}
	}
	self->tool->status = opd_command_status(&self->command, &self->tool->notes);
	return show(self, counters, start, out);
}

static struct op_error *open_and_count(struct ocount *self)
{
	const char *path = op_option_last(self->output_file);
	OPD_COUNTERS struct opd_counters counters = { 0 };
	FILE *out;

	OP_TRY(read_command_line(self));
	OP_TRY(opd_counters_init(&counters, self->kind, &self->places, &self->events, &self->tool->notes));
	OP_TRY(op_output_open(path, &out));
	opd_hold_signals();

	struct op_error *error = count(self, &counters, out), *unwritten = op_output_close(path, out);

	if (error)
		op_error_destroy(unwritten);
	return error ? error : unwritten;
}

static struct op_error *run(struct op_tool *tool, void *context)
{
	struct ocount *self = context;

	self->tool = tool;
	struct op_error *error = open_and_count(self);

	opd_command_deinit(&self->command);
	op_event_catalog_deinit(&self->catalog);
	op_strings_deinit(&self->layout.labels);
	free(self->events.items);
	free(self->places.items);
	free(self->awaited.items);
	return error;
}

int main(int argc, const char **argv)
{
	struct ocount self = { 0 };
	struct poptOption options[] = {
		OP_FLAG("system-wide", 's', &self.system_wide, "count on all CPUs until Ctrl-C; needs root"),
		OP_OPTION("cpu-list", 'C', &self.cpu_list, "LIST", "the same on these CPUs, such as 0,2-3"),
		OP_OPTION("process-list", 'p', &self.process_list, "LIST",
		          "count in these processes, and the children they start"),
		OP_OPTION("thread-list", 'r', &self.thread_list, "LIST", "count in these threads alone"),
		OP_OPTION("events", 'e', &self.event_lists, "LIST",
		          "each NAME[:UNITMASK[:KERNEL[:USER]]] (default: cycles, else the timer)"),
		OP_OPTION("event", 0, &self.event_lists, "LIST", "the same as --events"),
		OP_OPTION("cpu-type", 0, &self.cpu_type, "ARCH/CPU",
		          "take event names from this table (default: the CPU's own)"),
		OP_FLAG("separate-cpu", 'c', &self.separate_cpus, "a row for each CPU"),
		OP_FLAG("separate-thread", 't', &self.separate_threads, "a row for each thread"),
		OP_OPTION("time-interval", 'i', &self.time_interval, "MS[:N]",
		          "show and reset the counts every MS milliseconds, and end after N times"),
		OP_FLAG("brief-format", 'b', &self.brief,
		        "rows of [CPU or thread,]event,count,percent of time counted"),
		OP_OPTION("output-file", 'f', &self.output_file, "FILE", "write the counts to FILE"),
		OP_FLAG("verbose", 'V', &self.verbose, "also show each counter's code and unscaled reading, on stderr"),
		POPT_TABLEEND,
	};
	struct op_tool tool = {
		.name = "ocount",
		.synopsis = "[OPTION...] COMMAND [ARGUMENT...] | -s | -C LIST | -p LIST | -r LIST",
		.epilogue = "It exits with the command's status.\n\nExample:\n  ocount --events=task-clock,page-faults "
			    "./my-program\n",
		.options = options,
		.runs_a_command = true,
	};

	return op_tool_main(&tool, argc, argv, run, &self);
}
