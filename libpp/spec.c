#include "libpp/spec.h"

#include "libop/cgroup.h"
#include "libop/file.h"
#include "libop/naming.h"
#include "libop/when.h"
#include "libpp/hosts.h"

#include <unistd.h>

static const char *const tag_names[PP_PATH] = {
	"archive", "session", "session-exclude", "image", "image-exclude", "lib-image", "event", "comm", "cgroup",
	"host",    "since",   "until",           "count", "unit-mask",     "tgid",      "tid",   "cpu",
};

static struct op_error *add_numbers(struct pp_spec *spec, enum pp_tag tag, const char *value)
{
	OP_STRINGS struct op_strings items = { 0 };

	op_split_list(value, &items);
	OP_EACH(item, &items) {
		uint64_t number;

		op_strings_add(&spec->texts[tag], *item);
		if (tag >= PP_TGID && strcmp(*item, "all") != 0)
			OP_TRY(op_parse_numbers(*item, UINT32_MAX, &spec->numbers[tag]));
		else if (op_parse_number(*item, 0, &number))
			*OP_PUSH(&spec->numbers[tag]) = number;
		else if (strcmp(*item, "all") != 0)
			return op_fail_usage("'%s' is not a number", *item);
	}
	if (op_strings_contain(&spec->texts[tag], "all"))
		spec->numbers[tag].count = 0;
	return NULL;
}

static struct op_error *add_value(struct pp_spec *spec, enum pp_tag tag, const char *value)
{
	if (!value[strspn(value, ", ")])
		return op_fail_usage("it needs a value");
	if (tag == PP_ARCHIVE || tag == PP_SINCE || tag == PP_UNTIL)
		op_strings_add(&spec->texts[tag], value);
	else if (tag == PP_PATH || (tag >= PP_IMAGE && tag <= PP_LIB_IMAGE))
		op_add_image_patterns(value, &spec->texts[tag]);
	else if (tag >= PP_COUNT)
		return add_numbers(spec, tag, value);
	else
		op_split_list(value, &spec->texts[tag]);
	return NULL;
}

static bool is_brace(const char *argument)
{
	return strcmp(argument, "{") == 0 || strcmp(argument, "}") == 0 || strcmp(argument, "{}") == 0;
}

struct op_error *pp_spec_split(const struct op_strings *arguments, struct op_strings *before, struct op_strings *after,
                               bool *compares)
{
	size_t closed = 0, own[2] = { 0 };
	bool open = false, paired = true;

	OP_EACH(argument, arguments) {
		if (is_brace(*argument)) {
			paired &= open == (**argument == '}') && closed < 2;
			open = !strchr(*argument, '}');
			closed += !open;
			continue;
		}
		if (!open || !closed)
			op_strings_add(before, *argument);
		if (!open || closed)
			op_strings_add(after, *argument);
		own[closed > 0] += open;
	}
	*compares = closed || open;
	if (*compares && (!paired || open || closed != 2))
		return op_error_hint(op_fail_usage("the braces do not make two groups"),
		                     "Write { BEFORE } { AFTER }, with spaces around each brace.");
	if (*compares && !own[0])
		return op_error_hint(op_fail_usage("the first group is empty"),
		                     "Name the baseline there, such as { session:before } { }.");
	return NULL;
}

static struct op_error *add_argument(struct pp_spec *spec, const char *argument)
{
	size_t length = strspn(argument, "abcdefghijklmnopqrstuvwxyz-_");
	OP_FREE char *name = xstrndup(argument, length);
	struct op_suggestion suggestion = { .word = name };

	if (is_brace(argument))
		return op_fail_usage("only opreport compares profiles");
	if (!length || argument[length] != ':')
		return add_value(spec, PP_PATH, argument);
	for (enum pp_tag tag = 0; tag < PP_PATH; tag++) {
		if (strcmp(name, tag_names[tag]) == 0)
			return add_value(spec, tag, argument + length + 1);
		op_suggest(&suggestion, tag_names[tag]);
	}
	if (access(argument, F_OK) == 0 || strcmp(name, "memfd") == 0)
		return add_value(spec, PP_PATH, argument);
	struct op_error *error = op_fail_usage("'%s' is no tag of a profile specification", name);
	return suggestion.best ? op_error_hint(error, "Did you mean %s:?", suggestion.best)
	                       : op_error_hint(error, "opreport(1) lists the tags.");
}

/* Several narrow the span, so that one outside the braces bounds both sides of a difference. */
static struct op_error *parse_span(struct pp_spec *spec, uint64_t now)
{
	struct odb_span *span = &spec->span;
	uint64_t when = 0;

	*span = (struct odb_span){ 0, UINT64_MAX };
	OP_EACH(text, &spec->texts[PP_SINCE]) {
		OP_TRY(op_error_prefix(op_parse_when(*text, now, 0, &when), "since"));
		span->start = OP_MAX(span->start, when);
	}
	OP_EACH(text, &spec->texts[PP_UNTIL]) {
		OP_FREE char *sequel = op_format("since:%s", *text);
		/* Where the other side begins, this one ends: on the same day. */
		bool is_border = spec->other && op_strings_contain(spec->other, sequel);

		OP_TRY(op_error_prefix(op_parse_when(*text, now, is_border ? 0 : span->start, &when), "until"));
		span->end = OP_MIN(span->end, when);
	}
	if (span->start < span->end)
		return NULL;
	return op_error_hint(op_fail_usage("the span is empty: until: (%s) is not after since: (%s)",
	                                   op_format_time(span->end).text, op_format_time(span->start).text),
	                     "A duration counts back from now, as in since:2h until:1h; a date alone is its midnight.");
}

/* Unquoted, "since:yesterday 02:00" would select a program called 02:00. */
static bool continues_time(const char *previous, const char *argument, uint64_t now)
{
	OP_FREE char *joined = op_format("%s %s", previous, argument);
	const char *since = op_after(joined, "since:"), *time = since ? since : op_after(joined, "until:");
	uint64_t when;

	return time && *argument && access(argument, F_OK) && !op_failed(op_parse_when(time, now, 0, &when));
}

struct op_error *pp_spec_init(struct pp_spec *spec, const struct op_strings *arguments)
{
	OP_STRINGS struct op_strings seen = { 0 };

	if (!spec->now)
		spec->now = op_now(CLOCK_REALTIME);
	OP_EACH(argument, arguments) {
		if (op_strings_contain(&seen, *argument))
			return op_fail_usage("'%s' is given twice", *argument);
		if (seen.count && continues_time(argument[-1], *argument, spec->now))
			return op_error_hint(op_fail_usage("'%s' is ambiguous: it may be a program, or a part of '%s'",
			                                   *argument, argument[-1]),
			                     "Write '%s %s' in quotes, or image:%s.", argument[-1], *argument,
			                     *argument);
		op_strings_add(&seen, *argument);
		OP_TRY(op_error_prefix(add_argument(spec, *argument), "'%s'", *argument));
	}
	if (!spec->texts[PP_SESSION].count)
		op_strings_add(&spec->texts[PP_SESSION], "current");
	return parse_span(spec, spec->now);
}

void pp_spec_deinit(struct pp_spec *spec)
{
	for (size_t tag = 0; tag < PP_TAGS; tag++) {
		op_strings_deinit(&spec->texts[tag]);
		free(spec->numbers[tag].items);
	}
}

static bool allows(const struct pp_spec *spec, enum pp_tag tag, uint64_t value)
{
	return !spec->numbers[tag].count || op_numbers_contain(&spec->numbers[tag], value);
}

bool pp_spec_has_span(const struct pp_spec *spec)
{
	return spec->texts[PP_SINCE].count || spec->texts[PP_UNTIL].count;
}

bool pp_spec_wants_host(const struct pp_spec *spec, const struct odb_window *window)
{
	return !spec->texts[PP_HOST].count || op_text_matches(&spec->texts[PP_HOST], pp_host_name(window));
}

bool pp_spec_wants_event(const struct pp_spec *spec, const struct odb_event *event)
{
	bool named = !spec->texts[PP_EVENT].count || op_text_matches(&spec->texts[PP_EVENT], event->name);
	/* On POWER, OProfile added the number of a group of counters. */
	const char *group = strstr(event->name, "_GRP");
	OP_FREE char *bare = group ? xstrndup(event->name, group - event->name) : NULL;
	OP_FREE char *with_mode =
		spec->texts[PP_EVENT].count ? op_format("%s%s", event->name, odb_event_mode(event)) : NULL;

	OP_EACH(name, &spec->texts[PP_EVENT])
		named |= op_same_event_name(*name, event->name) || op_same_event_name(*name, with_mode) ||
		         (bare && op_same_event_name(*name, bare));
	return named && allows(spec, PP_COUNT, event->period) && allows(spec, PP_UNIT_MASK, event->unit_mask);
}

static bool names(const struct pp_spec *spec, enum pp_tag tag, const char *path, bool is_kernel)
{
	return op_path_matches(&spec->texts[tag], path) || (is_kernel && op_kernel_matches(&spec->texts[tag]));
}

bool pp_spec_wants(const struct pp_spec *spec, const struct odb_window *window, const struct odb_image *image,
                   const struct odb_context *context)
{
	const char *app = odb_context_text(window, context, ODB_APP);
	bool is_own = strcmp(app, image->path) == 0, is_kernel = image->kind == ODB_KERNEL;
	bool any_image = !spec->texts[PP_PATH].count && !spec->texts[PP_IMAGE].count;

	if (!pp_spec_wants_event(spec, &window->events.items[odb_context_get(context, ODB_EVENT)]) ||
	    !allows(spec, PP_TGID, odb_context_get(context, ODB_TGID)) ||
	    !allows(spec, PP_TID, odb_context_get(context, ODB_TID)) ||
	    !allows(spec, PP_CPU, odb_context_get(context, ODB_CPU)) || (spec->exclude_dependent && !is_own))
		return false;
	if (spec->texts[PP_COMM].count &&
	    !op_text_matches(&spec->texts[PP_COMM], odb_context_text(window, context, ODB_COMM)))
		return false;
	if (spec->texts[PP_CGROUP].count &&
	    !op_cgroup_matches(&spec->texts[PP_CGROUP], odb_context_text(window, context, ODB_CGROUP)))
		return false;
	if (names(spec, PP_IMAGE_EXCLUDE, app, false) || names(spec, PP_IMAGE_EXCLUDE, image->path, is_kernel))
		return false;
	if (spec->texts[PP_LIB_IMAGE].count && !names(spec, PP_LIB_IMAGE, image->path, is_kernel))
		return false;
	return any_image || names(spec, PP_IMAGE, app, is_kernel && is_own) || names(spec, PP_PATH, app, false) ||
	       names(spec, PP_PATH, image->path, is_kernel);
}
