/*
 * Writes windows with exactly the samples that stdin lists, for tests that need a known profile.
 * Usage: write-session SESSION_DIR. Every field ends with a NUL:
 *
 *   fact NAME VALUE | event NAME PERIOD DESCRIPTION | image PATH FILE | context APP TGID TID CPU | sample OFFSET COUNT
 *
 * "call OFFSET" adds a caller in the last image, outermost first; "stack OFFSET COUNT" is a sample under the
 * callers so far, and forgets them. "cut" begins a stack that was truncated.
 *
 * "span START END" dates the window, in seconds; "seal" begins another. "label cgroup|symbol TEXT" amends the last
 * context, "anonymous PATH" is an image of generated code, and "late TICKET ADDRESS NAME" a late name.
 *
 * A sample goes to the last event, image and context. An empty FILE, TGID, TID or CPU was not recorded.
 */
#include "libdb/store.h"
#include "libop/file.h"

#include <fcntl.h>

struct state {
	struct op_cursor in;
	struct odb_window window;
	struct odb_context labels;
	uint32_t event, image, context, caller;
};

static uint64_t next_number(struct state *state)
{
	return strtoull(op_read_string(&state->in), NULL, 0);
}

static void add_event(struct state *state)
{
	struct odb_event event = { .name = (char *)op_read_string(&state->in), .kernel = true, .user = true };

	event.period = next_number(state);
	event.description = (char *)op_read_string(&state->in);
	event.mask_description = (char *)"No unit mask";
	state->event = odb_window_add_event(&state->window, &event);
}

static struct op_error *add_image(struct state *state)
{
	ODB_IMAGE struct odb_image image = { .kind = ODB_FILE, .path = xstrdup(op_read_string(&state->in)) };
	const char *path = op_read_string(&state->in);
	OP_ELF struct op_elf *file = NULL;
	OP_CLOSE int fd = -1;

	if (*path) {
		OP_TRY(op_open_regular(AT_FDCWD, path, 0, &fd));
		OP_TRY(op_elf_create(fd, false, &file));
		OP_TRY(odb_image_describe(&image, file));
	}
	state->image = odb_window_add_image(&state->window, &image);
	return NULL;
}

static void add_context(struct state *state)
{
	struct odb_context context = { 0 };

	odb_context_set(&context, ODB_EVENT, state->event);
	odb_context_set_text(&state->window, &context, ODB_APP, op_read_string(&state->in));
	for (enum odb_label label = ODB_TGID; label <= ODB_CPU; label++) {
		const char *value = op_read_string(&state->in);

		if (*value)
			odb_context_set(&context, label, strtoull(value, NULL, 10));
	}
	state->labels = context;
	state->context = odb_window_add_context(&state->window, &context);
}

static void add_label(struct state *state)
{
	enum odb_label label = strcmp(op_read_string(&state->in), "cgroup") == 0 ? ODB_CGROUP : ODB_SYMBOL;

	odb_context_set_text(&state->window, &state->labels, label, op_read_string(&state->in));
	if (label == ODB_SYMBOL)
		odb_context_set(&state->labels, ODB_SYMBOL_START, 0);
	state->context = odb_window_add_context(&state->window, &state->labels);
}

static void add_late_name(struct state *state)
{
	struct odb_late_name late = { .ticket = next_number(state) };

	late.start = late.address = next_number(state);
	late.name = op_intern_text(&state->window.texts, op_read_string(&state->in));
	odb_window_add_late_name(&state->window, late);
}

static void set_span(struct state *state)
{
	struct odb_window *window = &state->window;

	window->utc.start = (uint64_t)(strtod(op_read_string(&state->in), NULL) * 1000) * OP_MILLISECOND;
	window->utc.end = (uint64_t)(strtod(op_read_string(&state->in), NULL) * 1000) * OP_MILLISECOND;
	window->duration = window->utc.end - window->utc.start;
}

static struct op_error *seal(struct state *state, struct odb_store *store)
{
	odb_store_begin_window(store, &state->window);
	OP_TRY(odb_store_seal(store, &state->window));
	odb_window_deinit(&state->window);
	return NULL;
}

static uint32_t add_frame(struct state *state, uint32_t image, uint64_t offset)
{
	return odb_stacks_node(&state->window.stacks, (struct odb_node){ offset, state->caller, image, 0 });
}

static void add_sample(struct state *state, bool has_stack)
{
	struct odb_event *event = &state->window.events.items[state->event];
	uint64_t offset = next_number(state), count = next_number(state);

	odb_counts_add(&state->window.databases.items[state->image].counts, offset, state->context, count,
	               count * event->period);
	event->stored += count;
	if (has_stack)
		odb_counts_add(&state->window.stacks.counts, add_frame(state, state->image, offset) - 1, state->context,
		               count, count * event->period);
	state->caller = 0;
}

static struct op_error *write_session(struct state *state, const char *directory)
{
	ODB_STORE_AUTO struct odb_store *store = NULL;
	OP_BUFFER struct op_buffer script = { 0 };

	OP_TRY(op_read_all(0, SIZE_MAX, &script));
	OP_TRY(odb_store_open(directory, true, &store));
	for (state->in = op_buffer_cursor(&script); state->in.left;) {
		const char *word = op_read_string(&state->in), *name;

		if (strcmp(word, "fact") == 0) {
			name = op_read_string(&state->in);
			op_facts_set(&state->window.facts, name, op_read_string(&state->in));
		} else if (strcmp(word, "event") == 0) {
			add_event(state);
		} else if (strcmp(word, "image") == 0) {
			OP_TRY(add_image(state));
		} else if (strcmp(word, "context") == 0) {
			add_context(state);
		} else if (strcmp(word, "label") == 0) {
			add_label(state);
		} else if (strcmp(word, "late") == 0) {
			add_late_name(state);
		} else if (strcmp(word, "span") == 0) {
			set_span(state);
		} else if (strcmp(word, "seal") == 0) {
			OP_TRY(seal(state, store));
		} else if (strcmp(word, "anonymous") == 0) {
			name = op_read_string(&state->in);
			state->image = odb_window_add_image(
				&state->window, &(struct odb_image){ .kind = ODB_ANONYMOUS, .path = (char *)name });
		} else if (strcmp(word, "cut") == 0) {
			state->caller = add_frame(
				state,
				odb_window_add_image(&state->window,
			                             &(struct odb_image){ .path = (char *)ODB_TRUNCATED_PATH }),
				0);
		} else if (strcmp(word, "call") == 0) {
			state->caller = add_frame(state, state->image, next_number(state));
		} else if (state->window.events.count && state->window.databases.count) {
			add_sample(state, strcmp(word, "stack") == 0);
		} else {
			return op_fail("'%s' is out of place", word);
		}
	}
	return seal(state, store);
}

int main(int argc, char **argv)
{
	struct state state = { 0 };
	OP_ERROR struct op_error *error =
		argc == 2 ? write_session(&state, argv[1]) : op_fail("give the session directory");

	odb_window_deinit(&state.window);
	if (error)
		op_print_line(stderr, "write-session: %s", error->message);
	return error != NULL;
}
