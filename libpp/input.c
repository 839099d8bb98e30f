#include "libpp/input.h"

#include "libdb/store.h"
#include "libop/cgroup.h"
#include "libop/naming.h"
#include "libpp/tar_tree.h"
#include "libpp/tickets.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCAL_SESSION_DIR "oprofile_data"

enum { MAX_LISTED = 12 };

/* What was offered to the filter, to explain a selection that comes out empty. */
struct survey {
	struct pp_input *input;
	const struct pp_spec *spec;
	pp_window_visitor *visit;
	void *self;
	struct odb_window events;
	uint64_t found, in_span, windows; /* all; those in the span; those of the hosts too */
	struct odb_span recorded;
	struct odb_span gap;    /* from the last window before the span to the first after it */
	struct op_intern boots; /* of the windows in the span */
	struct pp_tickets tickets;
	bool selected, has_dependent; /* the second: samples that only --exclude-dependent left out */
	bool has[ODB_LABELS], lacks[ODB_LABELS];
	struct op_intern values[ODB_LABELS];
};

static const struct {
	enum pp_tag tag;
	enum odb_label label;
	const char *name, *separation;
} optional_labels[] = {
	{ PP_TGID, ODB_TGID, "tgid", "thread" },
	{ PP_TID, ODB_TID, "tid", "thread" },
	{ PP_CPU, ODB_CPU, "cpu", "cpu" },
};

static struct op_error *open_archive(const char *path, struct odb_origin *origin)
{
	struct stat status;

	*origin = (struct odb_origin){ .store = PP_ARCHIVE_STORE, .is_archive = true };
	if (stat(path, &status) || access(path, R_OK))
		return op_error_hint(op_fail_errno(errno, "cannot open the archive %s", path),
		                     access(path, F_OK) == 0
		                             ? "An archive is private to whoever made it: have them chown it."
		                             : "Give the directory or tar file that oparchive wrote.");
	if (S_ISDIR(status.st_mode))
		return op_tree_create(path, true, &origin->tree);
	return pp_tar_tree_create(path, "/" PP_ARCHIVE_STORE "/" ODB_SAMPLES "/", "/" PP_OPROFILE_SAMPLES "/",
	                          &origin->tree);
}

struct op_error *pp_input_init(struct pp_input *input, const struct pp_spec *spec, const char *session_dir,
                               struct op_strings *notes)
{
	const char *chosen = session_dir;

	*input = (struct pp_input){ .spec = spec, .notes = notes };
	OP_EACH(path, &spec->texts[PP_ARCHIVE]) {
		struct odb_origin *archive = OP_PUSH(&input->origins);

		OP_TRY(open_archive(*path, archive));
		pp_inherited_init(OP_PUSH(&input->inherited), archive, session_dir);
	}
	if (input->origins.count)
		return NULL;
	if (!chosen)
		chosen =
			access(LOCAL_SESSION_DIR "/" ODB_STORE, F_OK) && access(LOCAL_SESSION_DIR "/" ODB_SAMPLES, F_OK)
				? ODB_DEFAULT_SESSION_DIR
				: "./" LOCAL_SESSION_DIR;
	if (access(chosen, F_OK) && errno == ENOENT)
		return op_error_hint(op_fail("nothing has been recorded: there is no directory %s%s",
		                             session_dir ? "" : "./" LOCAL_SESSION_DIR " or ", chosen),
		                     "Record with opctl --start, or name the place with --session-dir.");
	OP_FREE char *as_archive = op_format("%s/" PP_ARCHIVE_STORE, chosen);
	OP_FREE char *as_old_archive = op_format("%s/" PP_OPROFILE_SAMPLES, chosen);
	OP_FREE char *as_store = op_format("%s/" ODB_IMAGES, chosen);
	OP_FREE char *store = op_format("%s/" ODB_STORE, chosen);

	if (access(store, F_OK) &&
	    (access(as_archive, F_OK) == 0 || access(as_old_archive, F_OK) == 0 || access(as_store, F_OK) == 0))
		return op_error_hint(
			op_fail("%s is no session directory", chosen),
			"Read an archive with archive:PATH; for opscope/ itself, give the directory above it.");
	if (!session_dir)
		op_note(notes, "using the session directory %s", chosen);

	struct odb_origin *origin = OP_PUSH(&input->origins);
	origin->store = ODB_STORE;
	OP_TRY(op_tree_create(chosen, true, &origin->tree));
	pp_inherited_init(OP_PUSH(&input->inherited), origin, NULL);
	return NULL;
}

void pp_input_deinit(struct pp_input *input)
{
	OP_EACH(origin, &input->origins)
		op_tree_destroy(origin->tree);
	free(input->origins.items);
	OP_EACH(inherited, &input->inherited)
		pp_inherited_deinit(inherited);
	free(input->inherited.items);
	op_strings_deinit(&input->skipped);
	free(input->timeline.slots.items);
	pp_hosts_deinit(&input->hosts);
}

static void survey_deinit(struct survey *survey)
{
	odb_window_deinit(&survey->events);
	op_intern_deinit(&survey->boots);
	pp_tickets_deinit(&survey->tickets);
	for (size_t label = 0; label < ODB_LABELS; label++)
		op_intern_deinit(&survey->values[label]);
}

static bool is_in_span(const struct pp_spec *spec, const struct odb_head *head)
{
	return !pp_spec_has_span(spec) || pp_span_takes(spec->span, head->utc);
}

static bool offer_window(void *self, const struct odb_head *head)
{
	struct survey *survey = self;

	if (!survey->found++)
		survey->recorded = head->utc;
	pp_span_widen(&survey->recorded, head->utc);
	if (is_in_span(survey->spec, head)) {
		survey->in_span++;
		op_intern(&survey->boots, &head->boot, sizeof(head->boot));
		return true;
	}
	if (head->utc.start < survey->spec->span.start)
		survey->gap.start = OP_MAX(survey->gap.start, head->utc.end);
	else
		survey->gap.end = OP_MIN(survey->gap.end, head->utc.start);
	return false;
}

static bool offer(void *self, const struct odb_window *window, const struct odb_image *image,
                  const struct odb_context *context)
{
	struct survey *survey = self;

	if (!pp_spec_wants_host(survey->spec, window))
		return false;
	bool wanted = pp_spec_wants(survey->spec, window, image, context);
	bool has_cgroup = odb_context_has(context, ODB_CGROUP);

	survey->selected |= wanted;
	if (!survey->selected && survey->spec->exclude_dependent) {
		struct pp_spec wider = *survey->spec;

		wider.exclude_dependent = false;
		survey->has_dependent |= pp_spec_wants(&wider, window, image, context);
	}
	survey->has[ODB_CGROUP] |= has_cgroup;
	survey->lacks[ODB_CGROUP] |= !has_cgroup;
	if (has_cgroup && !survey->selected && survey->spec->texts[PP_CGROUP].count) {
		OP_FREE char *name = op_cgroup_name(odb_context_text(window, context, ODB_CGROUP));

		op_intern_text(&survey->values[ODB_CGROUP], name);
	}
	for (enum odb_label label = ODB_APP; label <= ODB_CPU; label++) {
		bool has = odb_context_has(context, label);
		char number[24];

		survey->has[label] |= has;
		survey->lacks[label] |= !has;
		if (survey->selected || !has)
			continue;
		snprintf(number, sizeof(number), "%" PRIu64, odb_context_get(context, label));
		const char *text = odb_label_is_text(label) ? odb_context_text(window, context, label) : number;
		op_intern_text(&survey->values[label], label == ODB_APP ? lbasename(text) : text);
	}
	if (!survey->selected)
		op_intern_text(&survey->values[ODB_APP], lbasename(image->path));
	return wanted;
}

static struct op_error *pass_on(void *self, const struct odb_origin *origin, const struct odb_window *window)
{
	struct survey *survey = self;

	/* An archive's late names have a window of their own, whose span is no span of sampling. */
	if (!window->events.count) {
		pp_tickets_redeem(&survey->tickets, window);
		return NULL;
	}
	op_intern_text(&survey->values[ODB_HOST], pp_host_name(window));
	survey->has[ODB_HOST] |= op_facts_get(&window->facts, "host") != NULL;
	if (!pp_spec_wants_host(survey->spec, window))
		return NULL;
	if (pp_spec_has_span(survey->spec) && !survey->input->sums) {
		pp_tickets_add(&survey->tickets, window);
		pp_tickets_redeem(&survey->tickets, window);
	}
	pp_hosts_add(&survey->input->hosts, window);
	odb_window_merge_head(&survey->events, window);
	survey->windows++;
	return survey->visit(survey->self, origin, window);
}

static void list_values(const char *title, const struct op_intern *values, struct op_strings *parts)
{
	OP_STRINGS struct op_strings shown = { 0 };
	size_t count = op_intern_count(values);

	for (size_t i = 0; i < OP_MIN(count, MAX_LISTED); i++)
		op_strings_add(&shown, op_intern_key(values, i));
	op_strings_sort(&shown);
	if (count > MAX_LISTED)
		op_strings_take(&shown, op_format("and %zu more", count - MAX_LISTED));
	OP_FREE char *list = op_strings_join(&shown, ", ");
	if (count)
		op_strings_take(parts, op_format("%s %s", title, list));
}

static struct op_error *explain_span(const struct survey *survey)
{
	OP_FREE char *wanted = pp_span_text(survey->spec->span);
	OP_FREE char *gap = survey->gap.start && survey->gap.end != UINT64_MAX
	                            ? op_format(", with a gap from %s to %s", op_format_time(survey->gap.start).text,
	                                        op_format_time(survey->gap.end).text)
	                            : xstrdup("");

	return op_error_hint(op_fail("no samples were recorded %s", wanted), "Recorded: from %s to %s%s.",
	                     op_format_time(survey->recorded.start).text, op_format_time(survey->recorded.end).text,
	                     gap);
}

static struct op_error *explain_hosts(const struct survey *survey)
{
	OP_STRINGS struct op_strings parts = { 0 };

	if (!survey->has[ODB_HOST])
		return op_error_hint(op_fail("cannot select by host:, which was not recorded"),
		                     "Select with archive: or session:.");
	list_values("hosts", &survey->values[ODB_HOST], &parts);
	OP_FREE char *recorded = op_strings_join(&parts, "; ");
	return op_error_hint(op_fail("no samples match the profile specification"), "Recorded%s: %s.",
	                     pp_spec_has_span(survey->spec) ? " in that span" : "", recorded);
}

static struct op_error *explain_empty(struct survey *survey)
{
	OP_STRINGS struct op_strings parts = { 0 };

	if (survey->has_dependent)
		return op_error_hint(
			op_fail("no samples are in the program's own code: all are in its libraries or the kernel"),
			"Leave out --exclude-dependent (-x), run it for longer, or see the callers with opreport -c.");
	if (!survey->has[ODB_APP]) {
		OP_EACH(event, &survey->events.events) {
			OP_FREE char *account = odb_event_account(event);

			op_strings_take(&parts, op_format("%s: %s", event->name, account));
		}
		OP_FREE char *accounts = op_strings_join(&parts, "; ");
		return op_error_hint(
			op_fail("nothing has been recorded: the %s holds no samples (%s)",
		                pp_spec_has_span(survey->spec) ? "span" : "session", accounts),
			strstr(accounts, "outside --")
				? "Check that --pid, --cgroup or --image selects the workload; --pid takes no "
				  "children that were there before."
				: "Let the profiler run while the workload does.");
	}
	OP_EACH(event, &survey->events.events) {
		OP_FREE char *name = event->period ? op_format("%s (count %" PRIu64 ")", event->name, event->period)
		                                   : xstrdup(event->name);

		op_intern_text(&survey->values[ODB_EVENT], name);
	}
	list_values("events", &survey->values[ODB_EVENT], &parts);
	list_values("images", &survey->values[ODB_APP], &parts);
	if (survey->spec->texts[PP_COMM].count)
		list_values("comm", &survey->values[ODB_COMM], &parts);
	list_values("cgroups", &survey->values[ODB_CGROUP], &parts);
	for (size_t i = 0; i < OP_COUNT(optional_labels); i++)
		list_values(optional_labels[i].name, &survey->values[optional_labels[i].label], &parts);
	OP_FREE char *recorded = op_strings_join(&parts, "; ");
	return op_error_hint(op_fail("no samples match the profile specification"), "Recorded%s: %s.",
	                     pp_spec_has_span(survey->spec) ? " in that span" : "", recorded);
}

static struct op_error *check_labels(const struct survey *survey, struct op_strings *notes)
{
	bool filters = survey->spec->texts[PP_CGROUP].count;

	if ((filters || survey->input->by_cgroup) && survey->lacks[ODB_CGROUP] && !survey->has[ODB_CGROUP])
		return op_error_hint(op_fail("cannot %s, which was not recorded",
		                             filters ? "select by cgroup:" : "make rows by cgroup"),
		                     "Record with opctl --start, on a kernel that has cgroups.");
	if (filters && survey->lacks[ODB_CGROUP])
		op_note(notes, "warning: samples recorded without a cgroup match no cgroup:");
	for (size_t i = 0; i < OP_COUNT(optional_labels); i++) {
		const char *name = optional_labels[i].name;

		if (!survey->spec->numbers[optional_labels[i].tag].count || !survey->lacks[optional_labels[i].label])
			continue;
		if (!survey->has[optional_labels[i].label])
			return op_error_hint(op_fail("cannot select by %s:, which was not recorded", name),
			                     "Record with opctl --start --separate=%s.", optional_labels[i].separation);
		op_note(notes,
		        "warning: samples recorded without --separate=%s match no %s:", optional_labels[i].separation,
		        name);
	}
	return NULL;
}

static struct op_error *list_sessions(const struct odb_origin *origin, const struct pp_inherited *inherited,
                                      struct op_strings *sessions)
{
	OP_FREE char *place = op_tree_name(origin->tree, origin->store);
	struct op_error *error = odb_origin_sessions(origin, sessions);

	if (!error || error->errnum != ENOENT)
		return op_error_hint(
			op_error_prefix(error, "cannot read %s", place),
			"A profile shows every user's activity, so it is private: run as its owner, usually root.");
	op_error_destroy(error);
	if (inherited->refusal)
		return op_fail("cannot read %s/%s: %s", origin->tree->prefix, inherited->samples,
		               inherited->refusal->message);
	if (origin->is_archive && !inherited->sessions.count)
		return op_error_hint(op_fail("%s is no opscope archive, and none of OProfile's: it has no samples in "
		                             "var/lib/oprofile",
		                             origin->tree->prefix),
		                     "Give the directory that holds var/; a copy of a session directory is read with "
		                     "--session-dir.");
	return NULL;
}

static struct op_error *scan_session(const struct pp_input *input, const struct odb_origin *origin, const char *session,
                                     struct odb_scan *scan)
{
	const struct pp_inherited *inherited = &input->inherited.items[origin - input->origins.items];
	size_t before = scan->found.count + scan->skipped.count;

	if (!input->only_inherited)
		OP_TRY(odb_scan_session(scan, origin, session));
	if (!op_strings_contain(&inherited->sessions, session))
		return NULL;
	if (scan->found.count + scan->skipped.count == before)
		return pp_inherited_scan(inherited, origin, &input->places, session, scan);
	op_note(&scan->warnings, "reading opscope's session '%s' in %s; --oprofile-data reads OProfile's of that name",
	        session, origin->tree->prefix);
	return NULL;
}

static struct op_error *scan_origin(const struct pp_input *input, const struct odb_origin *origin,
                                    struct odb_scan *scan, struct op_strings *all)
{
	const struct pp_inherited *inherited = &input->inherited.items[origin - input->origins.items];
	const struct pp_spec *spec = input->spec;
	OP_STRINGS struct op_strings sessions = { 0 };

	if (!input->only_inherited)
		OP_TRY(list_sessions(origin, inherited, &sessions));
	else if (!inherited->sessions.count)
		return op_error_hint(op_fail("%s has no samples of OProfile's%s", origin->tree->prefix,
		                             inherited->refusal ? " that you may read" : ""),
		                     "Leave out --oprofile-data.");
	OP_EACH(session, &inherited->sessions)
		op_note(&sessions, "%s", *session);
	OP_EACH(session, &sessions)
		op_note(all, "%s", *session);
	/* After a reset, a running daemon has samples before the session has a directory. */
	op_note(&sessions, ODB_CURRENT);
	OP_EACH(session, &sessions)
		if (op_text_matches(&spec->texts[PP_SESSION], *session) &&
		    !op_text_matches(&spec->texts[PP_SESSION_EXCLUDE], *session))
			OP_TRY(scan_session(input, origin, *session, scan));
	return NULL;
}

static struct op_error *check_sessions(const struct pp_input *input, const struct op_strings *all, bool found_any)
{
	OP_STRINGS struct op_strings saved = { 0 };
	const char *place = input->origins.items[0].tree->prefix;

	OP_EACH(session, all)
		if (strcmp(*session, ODB_CURRENT) != 0)
			op_strings_take(&saved, op_format("session:%s", *session));
	OP_FREE char *list = op_strings_join(&saved, ", ");
	OP_EACH(wanted, &input->spec->texts[PP_SESSION]) {
		bool exists = strcmp(*wanted, ODB_CURRENT) == 0;

		OP_EACH(session, all)
			exists |= op_text_matches(&(struct op_strings){ .items = wanted, .count = 1 }, *session);
		if (!exists)
			return op_error_hint(op_fail("there is no session '%s' in %s", *wanted, place), "Saved: %s.",
			                     *list ? list : "none");
	}
	if (found_any)
		return NULL;
	return op_error_hint(op_fail("nothing has been recorded in the selected session of %s", place),
	                     "Record with opctl --start%s%s.", *list ? ", or read " : "", list);
}

static struct op_error *scan_all(const struct pp_input *input, struct odb_scan *scan, struct op_strings *sessions)
{
	OP_EACH(origin, &input->origins)
		OP_TRY(scan_origin(input, origin, scan, sessions));
	return odb_scan_finish(scan);
}

static bool may_redeem(void *self, const struct odb_head *head)
{
	const struct survey *survey = self;

	return survey->tickets.unredeemed && !is_in_span(survey->spec, head) &&
	       head->utc.end >= survey->spec->span.end &&
	       op_intern_find(&survey->boots, &head->boot, sizeof(head->boot), NULL);
}

static bool wants_nothing(void *self, const struct odb_window *window, const struct odb_image *image,
                          const struct odb_context *context)
{
	return false;
}

static struct op_error *redeem(void *self, const struct odb_origin *origin, const struct odb_window *window)
{
	pp_tickets_redeem(&((struct survey *)self)->tickets, window);
	return NULL;
}

/* A JIT may name its code long after the span has ended. */
static struct op_error *pass_on_late_names(struct survey *survey)
{
	ODB_SCAN struct odb_scan scan = {
		.filter = { wants_nothing }, .visit = redeem, .self = survey, .wants_window = may_redeem
	};
	OP_STRINGS struct op_strings sessions = { 0 };
	struct odb_window *names = &survey->tickets.names;

	if (survey->tickets.unredeemed && survey->spec->span.end < survey->recorded.end)
		OP_TRY(scan_all(survey->input, &scan, &sessions));
	OP_EACH(message, &scan.skipped)
		op_note(survey->input->notes, "%s", *message);
	names->utc = survey->events.utc;
	names->boot_time = survey->events.boot_time;
	return names->late_names.count ? survey->visit(survey->self, survey->input->origins.items, names) : NULL;
}

struct op_error *pp_input_scan(struct pp_input *input, pp_window_visitor *visit, void *self)
{
	OP_AUTO(survey_deinit)
	struct survey survey = {
		.input = input, .gap = { 0, UINT64_MAX }, .spec = input->spec, .visit = visit, .self = self
	};
	ODB_SCAN struct odb_scan scan = { .filter = { offer, &survey, input->stacks },
		                          .visit = pass_on,
		                          .self = &survey,
		                          .wants_window = offer_window };
	OP_STRINGS struct op_strings sessions = { 0 };

	OP_TRY(scan_all(input, &scan, &sessions));
	OP_EACH(warning, &scan.warnings)
		op_note(input->notes, "%s", *warning);
	OP_EACH(message, &scan.skipped) {
		op_strings_add(&input->skipped, *message);
		op_strings_add(input->notes, *message);
	}
	bool read_any = op_intern_count(&survey.values[ODB_HOST]), misses = survey.found && !survey.in_span;

	if (!read_any && !misses && scan.skipped.count)
		return op_fail("no window of samples could be read");
	OP_TRY(check_sessions(input, &sessions, read_any || survey.in_span < survey.found));
	if (!survey.windows)
		return read_any ? explain_hosts(&survey) : explain_span(&survey);
	OP_TRY(check_labels(&survey, input->notes));
	return survey.selected ? pass_on_late_names(&survey) : explain_empty(&survey);
}

struct merger {
	struct pp_input *input;
	struct odb_window *merged;
	struct pp_spans spans;
};

static bool note_span(void *self, const struct odb_head *head)
{
	struct merger *merger = self;

	if (is_in_span(merger->input->spec, head))
		*OP_PUSH(&merger->spans) = head->utc;
	return false;
}

static struct op_error *choose_step(struct merger *merger)
{
	ODB_SCAN struct odb_scan scan = { .self = merger, .wants_window = note_span };
	OP_STRINGS struct op_strings sessions = { 0 };
	struct op_error *error = scan_all(merger->input, &scan, &sessions);

	merger->input->timeline.step = pp_timeline_step(&merger->spans, merger->input->most_slots);
	free(merger->spans.items);
	return error;
}

static struct op_error *merge_into(void *self, const struct odb_origin *origin, const struct odb_window *window)
{
	const struct merger *merger = self;
	struct pp_input *input = merger->input;
	bool is_timed = input->timeline.step && window->events.count;
	size_t count = input->sums ? window->databases.count : 0;
	OP_FREE struct odb_database *sums = xcalloc(count, sizeof(*sums));
	struct odb_window shown = *window;

	for (size_t i = 0; i < count; i++) {
		sums[i].image = window->databases.items[i].image;
		OP_EACH(entry, &window->databases.items[i].counts)
			odb_counts_add(&sums[i].counts, 0, entry->context, entry->count, entry->weight);
		shown.databases.items = sums;
	}
	odb_window_merge_as(merger->merged, &shown, input->by_host ? pp_host_name(window) : NULL,
	                    is_timed ? pp_timeline_add(&input->timeline, window) : UINT64_MAX);
	for (size_t i = 0; i < count; i++)
		odb_counts_deinit(&sums[i].counts);
	return NULL;
}

struct op_error *pp_input_merge(struct pp_input *input, struct odb_window *merged)
{
	struct merger merger = { input, merged };

	if (input->most_slots && !input->timeline.step)
		OP_TRY(choose_step(&merger));
	OP_TRY(pp_input_scan(input, merge_into, &merger));
	pp_hosts_keep_common(&input->hosts, &merged->facts);
	if (input->skipped.count)
		op_note(&merged->notes, "incomplete: %zu of the windows could not be read", input->skipped.count);
	return NULL;
}

struct op_error *pp_input_damage(const struct pp_input *input)
{
	if (!input->skipped.count)
		return NULL;
	return op_fail("the result is incomplete: %zu of the windows could not be read", input->skipped.count);
}
