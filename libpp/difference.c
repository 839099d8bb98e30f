#include "libpp/difference.h"

/* The square of the normal distribution's two-sided 95% point. */
#define SIGNIFICANT 3.8415

struct pp_change pp_change_of(struct pp_cell before, struct pp_cell before_whole, struct pp_cell after,
                              struct pp_cell after_whole)
{
	struct pp_change change = { .before = pp_percent(before, before_whole),
		                    .after = pp_percent(after, after_whole) };
	double first = (double)before_whole.samples, second = (double)after_whole.samples;

	change.kind = !before.samples && after.samples   ? PP_NEW
	              : before.samples && !after.samples ? PP_GONE
	                                                 : PP_CHANGED;
	change.relative = change.before > 0 ? 100 * (change.after - change.before) / change.before : 0;
	change.is_noise = true;
	if (!before_whole.samples || !after_whole.samples)
		return change;

	/* The test for two proportions, with the correction for continuity that small counts need. */
	double pooled = (change.before * first + change.after * second) / (first + second) / 100,
	       scale = 1 / first + 1 / second;
	double gap = OP_MAX(change.after - change.before, change.before - change.after) / 100 - scale / 2;

	change.is_noise = gap <= 0 || gap * gap < SIGNIFICANT * pooled * (1 - pooled) * scale;
	return change;
}

struct pp_change pp_row_change(const struct pp_profile *profile, const struct pp_row *row, size_t column)
{
	return pp_change_of(row->before[column], profile->baseline->columns.items[column].total, row->cells[column],
	                    profile->columns.items[column].total);
}

static const char *only_application(const struct pp_profile *profile)
{
	const struct odb_window *window = profile->window;
	const char *app = odb_context_text(window, odb_window_context(window, 0), ODB_APP);

	for (size_t i = 1; i < op_intern_count(&window->contexts); i++)
		if (odb_context_text(window, odb_window_context(window, i), ODB_APP) != app)
			return NULL;
	return app;
}

const char *pp_matching_name(const struct pp_profile *profile, const char *path)
{
	return profile->only_application && strcmp(path, profile->only_application) == 0 ? "/" : lbasename(path);
}

/* Returns the index of the row's name in `keys`. */
static uint32_t key_of(struct op_intern *keys, const struct pp_profile *profile, const struct pp_row *row)
{
	enum pp_grain grain = profile->options->grain;
	const char *parts[] = { row->app ? pp_matching_name(profile, row->app) : "",
		                row->binary ? pp_matching_name(profile, row->binary->image->path) : "",
		                row->symbol ? row->symbol : "", row->label ? row->label : "",
		                grain == PP_BY_FILE || grain == PP_BY_LINE ? lbasename(row->file) : "" };
	OP_BUFFER struct op_buffer key = { 0 };

	for (size_t i = 0; i < OP_COUNT(parts); i++)
		op_write_bytes(&key, parts[i], strlen(parts[i]) + 1);
	op_write_varint(&key, (grain == PP_BY_LINE ? row->line : 0) << 1 | row->is_inlined);
	return op_intern(keys, key.items, key.count);
}

static struct op_error *check_columns(const struct pp_columns *after, const struct pp_columns *before)
{
	bool same = after->count == before->count && after->axis == before->axis;

	for (size_t i = 0; same && i < after->count; i++)
		same = after->items[i].label == before->items[i].label &&
		       strcmp(after->events.items[after->items[i].event].first->name,
		              before->events.items[before->items[i].event].first->name) == 0;
	if (same)
		return NULL;
	OP_FREE char *first = pp_column_name(before, 0);
	OP_FREE char *second = pp_column_name(after, 0);
	return op_error_hint(op_fail("the two profiles have different columns: %zu, from %s, and %zu, from %s",
	                             before->count, first, after->count, second),
	                     "Select the same event with event:NAME, or add --merge=all.");
}

struct op_error *pp_profile_compare(struct pp_profile *profile, struct pp_profile *baseline)
{
	const struct pp_columns *columns = &profile->columns;
	OP_INTERN struct op_intern keys = { 0 };
	size_t kept = 0;

	OP_TRY(check_columns(columns, &baseline->columns));
	profile->baseline = baseline;
	if (only_application(profile) && only_application(baseline)) {
		profile->only_application = only_application(profile);
		baseline->only_application = only_application(baseline);
	}
	OP_EACH(row, &profile->rows) {
		uint32_t index = key_of(&keys, profile, row);

		if (index < kept) {
			pp_cells_add(columns, profile->rows.items[index].cells, row->cells);
			pp_row_deinit(row);
		} else {
			row->before = pp_cells_create(columns);
			profile->rows.items[kept++] = *row;
		}
	}
	profile->rows.count = kept;
	OP_EACH(row, &baseline->rows) {
		uint32_t index = key_of(&keys, baseline, row);

		if (index >= profile->rows.count) {
			struct pp_row gone = *row;

			gone.app = profile->only_application && row->app &&
			                           strcmp(row->app, baseline->only_application) == 0
			                   ? op_intern_copy(&profile->texts, profile->only_application)
			                   : op_intern_copy(&profile->texts, row->app);
			gone.cells = pp_cells_create(columns);
			gone.before = pp_cells_create(columns);
			gone.unplaced = NULL;
			memset(&gone.points, 0, sizeof(gone.points));
			*OP_PUSH(&profile->rows) = gone;
		}
		pp_cells_add(columns, profile->rows.items[index].before, row->cells);
	}
	return NULL;
}
