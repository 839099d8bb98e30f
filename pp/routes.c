#include "pp/routes.h"

#include "libop/file.h"
#include "libpp/difference.h"
#include "libpp/format/graph.h"
#include "libpp/serve/live.h"
#include "libpp/serve/metrics.h"
#include "libpp/sort.h"

#include <microhttpd.h>

#define BASE "base-"

enum { DEFAULT_SECONDS = 30, MAX_SECONDS = 600 };

/* One request's run of the reader. */
struct job {
	struct pp_routes *routes;
	struct pp_request *request;
	struct op_strings arguments, base_arguments;
	bool compares, is_past;
	const char *seconds;

	struct op_tool tool; /* for its notes */
	struct pp_reader reader;
	struct odb_window merged, earlier;
};

static void job_deinit(struct job *job)
{
	odb_window_deinit(&job->merged);
	odb_window_deinit(&job->earlier);
	pp_reader_deinit(&job->reader);
	op_strings_deinit(&job->tool.notes);
	op_strings_deinit(&job->arguments);
	op_strings_deinit(&job->base_arguments);
}

static bool has_parameter(const struct op_facts *query, const char *name)
{
	const char *value = op_facts_get(query, name);

	return value && *value;
}

/* The tags of a specification, but for archive:, with which a client could have any file read. */
static struct op_error *read_query(struct job *job)
{
	static const char *const names[] = { "seconds",   "since",         "until",     "session", "session-exclude",
		                             "image",     "image-exclude", "lib-image", "event",   "count",
		                             "unit-mask", "comm",          "cgroup",    "host",    "tgid",
		                             "tid",       "cpu",           NULL };
	enum { SECONDS, SINCE, UNTIL, SESSION };
	const struct op_facts *query = &job->request->query;

	OP_EACH(parameter, query) {
		const char *base = op_after(parameter->name, BASE);
		unsigned index = 0;

		OP_TRY(op_error_prefix(op_parse_choice(base ? base : parameter->name, names + !!base, &index),
		                       "the parameter"));
		index += !!base;
		if (!*parameter->value)
			continue;
		OP_FREE char *argument = op_format("%s:%s", names[index], parameter->value);
		OP_FREE char *counterpart = op_format(BASE "%s", names[index]);

		job->compares |= base != NULL;
		job->is_past |= index >= SINCE && index <= SESSION;
		if (index == SECONDS)
			job->seconds = parameter->value;
		else if (!base)
			op_strings_add(&job->arguments, argument);
		/* The baseline has a span of its own, and the other filters unless it replaces them. */
		if (base || (index > UNTIL && !has_parameter(query, counterpart)))
			op_strings_add(&job->base_arguments, argument);
	}
	return NULL;
}

static struct op_error *open_reader(struct job *job, bool is_page)
{
	struct pp_profile_options *options = &job->reader.profile_options;

	job->reader = *job->routes->options;
	job->reader.now = op_now(CLOCK_REALTIME);
	job->reader.is_quiet = true;
	if (job->compares)
		OP_TRY(pp_reader_open_baseline(&job->reader, &job->tool, &job->base_arguments));
	OP_TRY(pp_reader_open(&job->reader, &job->tool, &job->arguments));
	options->grain = PP_BY_SYMBOL;
	options->points = options->lines = is_page;
	options->merging.cpu = options->merging.tgid = true;
	job->reader.side.input.stacks = job->reader.baseline.input.stacks = true;
	job->reader.side.input.most_slots = is_page && !job->compares ? PP_PAGE_SLOTS : 0;
	return NULL;
}

/* An idle machine has an empty profile, and that is no error for whoever scrapes it. */
static struct op_error *unless_empty(const struct job *job, struct op_error *error)
{
	if (!op_intern_count(&job->merged.contexts))
		op_error_clear(&error);
	return error;
}

static struct op_error *write_profile(struct job *job, bool is_page)
{
	struct pp_reader *reader = &job->reader;
	const struct pp_profile_options *options = &reader->profile_options;
	OP_FREE char *selection = op_strings_join(&job->arguments, " ");
	OP_FREE char *title = op_format("opserve %s", selection);
	PP_PROFILE struct pp_profile baseline = { 0 };
	PP_PROFILE struct pp_profile profile = { 0 };
	PP_CALLS struct pp_calls calls = { 0 };

	if (job->compares) {
		OP_TRY(op_error_prefix(pp_input_merge(&reader->baseline.input, &job->earlier), "the baseline"));
		OP_TRY(pp_profile_init(&baseline, &job->earlier, &reader->baseline.search, options));
	}
	if (is_page || job->is_past)
		OP_TRY(pp_input_merge(&reader->side.input, &job->merged));
	OP_TRY(unless_empty(job, pp_profile_init(&profile, &job->merged, &reader->side.search, options)));
	if (job->compares)
		OP_TRY(pp_profile_compare(&profile, &baseline));
	pp_sort_rows(&profile, &(struct pp_order){ 0 });
	OP_TRY(unless_empty(job, pp_calls_init(&calls, &profile,
	                                       &(struct pp_calls_options){ true, false, &options->include_symbols,
	                                                                   &options->exclude_symbols })));
	(is_page ? pp_format_html : pp_format_pprof)(job->request->out, &calls,
	                                             &(struct pp_graph_options){ &(struct pp_layout){ .header = true },
	                                                                         &options->include_symbols,
	                                                                         &reader->sources, title, true });
	job->request->type = is_page ? "text/html; charset=utf-8" : "application/octet-stream";
	return NULL;
}

static struct op_error *write_in_turn(struct job *job, bool is_page)
{
	job->request->status = MHD_HTTP_NOT_FOUND;
	pthread_mutex_lock(&job->routes->naming);
	struct op_error *error = write_profile(job, is_page);

	pthread_mutex_unlock(&job->routes->naming);
	return error;
}

static struct op_error *serve_page(struct job *job)
{
	OP_TRY(read_query(job));
	if (job->seconds)
		return op_error_hint(op_fail_usage("the page takes no seconds="), "Ask for since=%ss.", job->seconds);
	OP_TRY(open_reader(job, true));
	return write_in_turn(job, true);
}

/* The whole history may be a month, so a page without a span is of the last hour, if that has samples. */
static struct op_error *serve_first_page(struct job *job)
{
	OP_AUTO(job_deinit) struct job recent = { job->routes, job->request };
	const struct op_facts *query = &job->request->query;

	if (op_facts_get(query, "since") || op_facts_get(query, "until") || op_facts_get(query, "session"))
		return serve_page(job);
	op_strings_add(&recent.arguments, "since:1h");
	return op_failed(serve_page(&recent)) ? serve_page(job) : NULL;
}

static struct op_error *sample_for(struct job *job, uint64_t seconds)
{
	PP_LIVE struct pp_live live = { 0 };

	OP_TRY(pp_live_init(&live, &job->reader.side.input));
	OP_TRY(pp_request_wait(job->request, live.began + seconds * OP_SECOND));
	return pp_live_finish(&live, &job->merged);
}

static struct op_error *serve_pprof(struct job *job)
{
	uint64_t seconds = DEFAULT_SECONDS;

	OP_TRY(read_query(job));
	if (job->compares)
		return op_error_hint(op_fail_usage("pprof's format holds no difference"), "Use pprof -diff_base.");
	if (job->seconds && job->is_past)
		return op_fail_usage(
			"seconds= is the time from now on, and goes with none of since=, until= and session=");
	if (job->seconds)
		OP_TRY(op_error_prefix(op_parse_range(job->seconds, 1, MAX_SECONDS, &seconds), "seconds"));
	OP_TRY(open_reader(job, false));
	if (job->is_past)
		return write_in_turn(job, false);
	job->request->status = MHD_HTTP_SERVICE_UNAVAILABLE;
	if (sem_trywait(&job->routes->waiting))
		return op_error_hint(op_fail("%d profiles are being taken already", PP_MAX_WAITING),
		                     "Try again later.");
	struct op_error *error = sample_for(job, seconds);

	sem_post(&job->routes->waiting);
	return error ? error : write_in_turn(job, false);
}

static struct op_error *serve_metrics(struct job *job)
{
	OP_TRY(open_reader(job, false));
	job->request->type = "text/plain; version=0.0.4; charset=utf-8";
	return pp_metrics_write(job->request->out, job->reader.side.input.origins.items, job->reader.now);
}

struct op_error *pp_routes_handle(void *self, struct pp_request *request)
{
	OP_AUTO(job_deinit) struct job job = { self, request };

	if (strcmp(request->path, "/") == 0)
		return serve_first_page(&job);
	if (strcmp(request->path, "/debug/pprof/profile") == 0)
		return serve_pprof(&job);
	if (strcmp(request->path, "/metrics") == 0)
		return serve_metrics(&job);
	request->status = MHD_HTTP_NOT_FOUND;
	return op_error_hint(op_fail("there is nothing at this path"), "Ask for /, /debug/pprof/profile or /metrics.");
}
