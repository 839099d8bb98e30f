/* Which windows a span of time takes, and the slots of time that they are gathered in. A window is never split. */
#ifndef LIBPP_TIMELINE_H
#define LIBPP_TIMELINE_H

#include "libdb/window.h"

struct pp_spans {
	struct odb_span *items;
	size_t count, room;
};

struct pp_slot {
	uint64_t key;        /* the label ODB_TIME */
	struct odb_span utc; /* of its windows */
	uint64_t duration;   /* of sampling */
};

struct pp_timeline {
	uint64_t step;
	OP_VEC(struct pp_slot) slots; /* by key */
};

/* Windows are sealed a moment late, so one that only grazes the span is not taken. */
bool pp_span_takes(struct odb_span wanted, struct odb_span window);
/* Whether whole windows have made it wider by more than such a moment. */
bool pp_span_is_widened(struct odb_span wanted, struct odb_span covered);
void pp_span_widen(struct odb_span *span, struct odb_span other);
/* "since A until B", without an end that is open. The caller frees it. */
char *pp_span_text(struct odb_span wanted);

/* The shortest round step that gathers the windows in at most `most` slots. It sorts them. */
uint64_t pp_timeline_step(struct pp_spans *windows, size_t most);
/* Returns the key of the window's slot. */
uint64_t pp_timeline_add(struct pp_timeline *timeline, const struct odb_window *window);
const struct pp_slot *pp_timeline_slot(const struct pp_timeline *timeline, uint64_t key);

#endif
