/*
 * A window in memory: the samples of a span of time, as one database per image. The daemon fills one,
 * a file holds one, and a report merges many into one. All zeroes is an empty window.
 *
 * Events, images, contexts and texts are referred to by index, and indices hold within one window only.
 */
#ifndef LIBDB_WINDOW_H
#define LIBDB_WINDOW_H

#include "libdb/counts.h"
#include "libdb/image.h"
#include "libdb/stacks.h"
#include "libdb/timings.h"
#include "libop/intern.h"
#include "libop/machine.h"

/* What became of samples that are in no database. These numbers are stored. */
enum odb_tally_kind {
	ODB_LOST = 0,      /* taken or due, but missed */
	ODB_SET_ASIDE = 1, /* seen and left out on purpose, such as the idle loop's */
	ODB_INCIDENT = 2,  /* a count of something other than samples, such as throttling */
};

struct odb_tally {
	enum odb_tally_kind kind;
	char *cause;
	uint64_t count;
};

struct odb_event {
	char *name;
	char *description;
	char *mask_description;
	char *unit; /* of the weight: "nanoseconds", or NULL for events */
	uint64_t unit_mask;
	uint64_t period;    /* events between samples; 0 if the kernel varied it */
	uint64_t frequency; /* samples a second and CPU, if that is what was asked for */
	bool kernel, user;

	uint64_t stored; /* samples in the databases, before any filter */
	OP_VEC(struct odb_tally) tallies;
};

/* These numbers are stored, plus one, as tags. */
enum odb_label {
	ODB_EVENT,
	ODB_APP,  /* text: the executable's path */
	ODB_COMM, /* text */
	ODB_TGID,
	ODB_TID,
	ODB_CPU,
	ODB_SYMBOL,       /* text: the name that a JIT gave this code while it ran */
	ODB_SYMBOL_START, /* and its offset */
	ODB_CGROUP,       /* text: its path */
	ODB_STORED_LABELS,
	/* A reader may set these two as it merges windows. */
	ODB_HOST = ODB_STORED_LABELS, /* text */
	ODB_TIME,
	ODB_LABELS
};

/* Whose samples these are. Each label holds its value plus one, or 0 if it was not recorded. */
struct odb_context {
	uint64_t labels[ODB_LABELS];
};

struct odb_database {
	struct odb_image image;
	struct odb_counts counts;
	uint64_t stored_entries, stored_bytes; /* in the file that the window was read from */
};

/* A sampled mapping. Past ODB_MAX_MAPPINGS, pid and start are 0, so that a fork storm cannot grow the list. */
struct odb_mapping {
	uint64_t app, image; /* a text and a database */
	uint64_t pid, start, size, offset;
};

/*
 * The name of generated code that had none yet when its samples were sealed. Their symbol is a ticket: the
 * byte 1 and the ticket's number in hex.
 */
struct odb_late_name {
	uint64_t ticket, address;
	uint64_t start, name; /* of the function; the name is a text */
};

enum { ODB_ID_SIZE = 16, ODB_MAX_MAPPINGS = 512 };

struct odb_span {
	uint64_t start, end; /* nanoseconds */
};

struct odb_window {
	uint8_t id[ODB_ID_SIZE];
	uint64_t sequence;
	bool partial; /* a part of the window with this ID: taken while it was open, or filtered */
	struct odb_span utc, boot_time;
	uint64_t duration;         /* of sampling; less than the span once windows with gaps are merged */
	uint64_t grain;            /* of a roll-up: the span of time that it was made for */
	struct op_buffer replaces; /* and the IDs of all windows that have gone into it, directly or not */
	struct op_facts facts;
	struct op_strings notes; /* for the header of every report */

	OP_VEC(struct odb_event) events;
	OP_VEC(struct odb_database) databases;
	struct op_intern image_keys; /* parallel to databases */
	struct op_intern texts, contexts, mappings;
	struct odb_stacks stacks;
	struct odb_timings timings;
	OP_VEC(struct odb_late_name) late_names;
	struct op_intern late_keys; /* (ticket, address); parallel to late_names */
};

#define ODB_WINDOW OP_AUTO(odb_window_deinit)

/* Each copies its argument unless the window has an equal one, and returns the index. */
uint32_t odb_window_add_event(struct odb_window *window, const struct odb_event *event);
uint32_t odb_window_add_image(struct odb_window *window, const struct odb_image *image);
uint32_t odb_window_add_context(struct odb_window *window, const struct odb_context *context);
void odb_window_add_mapping(struct odb_window *window, struct odb_mapping mapping);
void odb_window_add_late_name(struct odb_window *window, struct odb_late_name name);
/* A ticket's text plus one, to stand for a symbol. */
uint32_t odb_window_ticket(struct odb_window *window, uint64_t number);
bool odb_window_has_ticket(const struct odb_window *window, uint64_t number);
/* The name for a symbol (a text plus one, or 0) at an offset, or NULL. A late name also sets *start. */
const char *odb_window_symbol(const struct odb_window *window, uint64_t symbol, uint64_t offset, uint64_t *start);
/* About how much its samples take. */
uint64_t odb_window_memory(const struct odb_window *window);
void odb_window_deinit(struct odb_window *window);

/* The counter for a cause, made at 0 if it is new. */
uint64_t *odb_event_tally(struct odb_event *event, enum odb_tally_kind kind, const char *cause);
uint64_t odb_event_total(const struct odb_event *event, enum odb_tally_kind kind);
/* What became of every sample: "900 stored, 3 lost (3 buffer overflow), 97 idle". */
char *odb_event_account(const struct odb_event *event);
void odb_event_deinit(struct odb_event *event);

/* What follows its name where that is not enough. */
static inline const char *odb_event_mode(const struct odb_event *event)
{
	return !event->kernel ? ":user" : !event->user ? ":kernel" : "";
}

enum odb_merge {
	ODB_SUM,   /* different windows */
	ODB_UNION, /* two parts of the same window: what both hold counts once */
};

/* Carries over only the images, frames and contexts that have samples. An empty `into` takes on the ID and what it
 * replaces. */
void odb_window_merge(struct odb_window *into, const struct odb_window *from, enum odb_merge how);

/* Sums, and gives all of `from` these labels: the host unless it is NULL, and the time unless it is UINT64_MAX. */
void odb_window_merge_as(struct odb_window *into, const struct odb_window *from, const char *host, uint64_t time);
/* Sums only the manifest: spans, facts, notes, and each event's account. */
void odb_window_merge_head(struct odb_window *into, const struct odb_window *from);

static inline bool odb_label_is_text(enum odb_label label)
{
	return label == ODB_APP || label == ODB_COMM || label == ODB_SYMBOL || label == ODB_CGROUP || label == ODB_HOST;
}

static inline const struct odb_context *odb_window_context(const struct odb_window *window, uint32_t index)
{
	return op_intern_key(&window->contexts, index);
}

static inline void odb_context_set(struct odb_context *context, enum odb_label label, uint64_t value)
{
	context->labels[label] = value + 1;
}

static inline bool odb_context_has(const struct odb_context *context, enum odb_label label)
{
	return context->labels[label] != 0;
}

static inline uint64_t odb_context_get(const struct odb_context *context, enum odb_label label)
{
	return context->labels[label] - 1;
}

void odb_context_set_text(struct odb_window *window, struct odb_context *context, enum odb_label label,
                          const char *text);
/* "" if the label was not recorded. Equal texts of one window are equal pointers. */
const char *odb_context_text(const struct odb_window *window, const struct odb_context *context, enum odb_label label);

#endif
