/*
 * A window on disk: a container (container.h) with one manifest, one head (head.h) and one database section per image.
 *
 * The manifest is a list of fields, with the tags below. Texts, events, contexts and images are numbered
 * by their order, and each comes before whatever refers to it. An image's directory entry lists its runs:
 * (context, entries, samples, unit), where a run is the entries of one context.
 *
 * A database section holds three columns of LEB128 numbers, each over all runs in order: offsets (rising
 * within a run, as differences), counts, and zigzag(weight - count * unit). It is valid if it ends there,
 * no count is 0, and each run's counts add up to its samples. Each event's runs add up to its `stored`,
 * or to less in a partial window.
 *
 * A window with stacks has one more section of LEB128 numbers: how many nodes; four columns of theirs (the
 * distance back to the parent or 0, image, offset, symbol plus one); how many entries; and four columns of
 * those (context, zigzag of the node less the one before, count, weight). Arcs have a section of such entries alone.
 */
#ifndef LIBDB_WINDOW_FILE_H
#define LIBDB_WINDOW_FILE_H

#include "libdb/window.h"

enum odb_manifest_tag {
	ODB_TAG_ID = 1,
	ODB_TAG_SEQUENCE,
	ODB_TAG_PARTIAL,
	ODB_TAG_UTC,       /* start, end */
	ODB_TAG_BOOT_TIME, /* start, end */
	ODB_TAG_DURATION,
	ODB_TAG_FACT, /* name, NUL, value, NUL */
	ODB_TAG_NOTE,
	ODB_TAG_TEXT,
	ODB_TAG_EVENT,     /* fields: odb_event_tag */
	ODB_TAG_CONTEXT,   /* fields: the tag is the label plus one, the number its value plus one */
	ODB_TAG_IMAGE,     /* fields: odb_directory_tag */
	ODB_TAG_MAPPING,   /* app, image, pid, start, size, offset */
	ODB_TAG_LATE_NAME, /* ticket, address, start, name */
};

enum odb_event_tag {
	ODB_TAG_NAME = 1,
	ODB_TAG_DESCRIPTION,
	ODB_TAG_MASK_DESCRIPTION,
	ODB_TAG_UNIT,
	ODB_TAG_UNIT_MASK,
	ODB_TAG_PERIOD,
	ODB_TAG_FREQUENCY,
	ODB_TAG_KERNEL,
	ODB_TAG_USER,
	ODB_TAG_STORED,
	ODB_TAG_TALLY, /* kind, count, cause, NUL */
};

enum odb_directory_tag { ODB_TAG_RECORD = 1 /* fields: image.c */, ODB_TAG_RUNS };

/* Decides which runs are read. A database none of whose runs is wanted is not read at all. */
struct odb_filter {
	bool (*wants)(void *self, const struct odb_window *window, const struct odb_image *image,
	              const struct odb_context *context);
	void *self;
	bool stacks; /* read them and the timings too; a stack goes with its innermost frame */
};

struct op_error *odb_window_write(const struct odb_window *window, int fd);
/* The window is for reading and merging from, not for adding to. `filter` may be NULL, to read all. If it drops
 * anything, the window is marked partial. What only the head has is left out. */
struct op_error *odb_window_read(int fd, const struct odb_filter *filter, struct odb_window *window);

#endif
