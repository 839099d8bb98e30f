/* The columns of a report. Except in XML, they vary on one axis only: event, process, thread or CPU. */
#ifndef LIBPP_COLUMNS_H
#define LIBPP_COLUMNS_H

#include "libpp/spec.h"

struct pp_cell {
	uint64_t samples, weight;
};

struct pp_merging {
	bool cpu, tid, tgid, unit_mask;
	bool lib;      /* an image's samples are its own, whichever application ran it */
	bool all_axes; /* a column for each combination of what is not merged */
};

/* One event, whatever the rates that it was sampled at. */
struct pp_event {
	const struct odb_event *first;
	struct odb_event sum; /* only `stored` and the tallies */
	bool rates_differ;
	struct pp_cell selected;
};

struct pp_column {
	size_t event;
	uint64_t label;       /* the axis' label as contexts hold it: the value plus one, or 0 */
	uint64_t ids[3];      /* instead, with all axes: the labels tgid, tid and CPU, by which columns are sorted */
	struct pp_cell total; /* what percentages are of */
};

struct pp_columns {
	struct pp_column *items;
	size_t count, room;
	enum odb_label axis;
	OP_VEC(struct pp_event) events;
	uint32_t *of_context; /* each context's column */
};

/* `window` is borrowed. */
struct op_error *pp_columns_init(struct pp_columns *columns, const struct odb_window *window,
                                 const struct pp_spec *spec, const struct pp_merging *merging);
void pp_columns_deinit(struct pp_columns *columns);

/* Events between samples: the period, or its mean if it varied. */
uint64_t pp_event_count(const struct pp_event *event);
/* ":user", ":kernel" or "", to follow its name. */
const char *pp_event_mode(const struct pp_event *event);
/* "cycles:100000", "cpu:1", "tid:123". The caller frees it. */
char *pp_column_name(const struct pp_columns *columns, size_t column);

struct pp_cell *pp_cells_create(const struct pp_columns *columns);
void pp_cell_add(struct pp_cell *sum, struct pp_cell cell);
void pp_cells_add(const struct pp_columns *columns, struct pp_cell *sums, const struct pp_cell *cells);
/* By weight, so that samples taken at different rates count fairly. */
double pp_percent(struct pp_cell part, struct pp_cell whole);
/* Whether any column's share of `wholes`, or of the totals if that is NULL, is at least `threshold` percent. */
bool pp_cells_reach(const struct pp_columns *columns, const struct pp_cell *cells, const struct pp_cell *wholes,
                    double threshold);

#endif
