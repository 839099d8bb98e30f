#include "libdb/retention.h"

#include "libop/file.h"

#define HOUR (3600 * OP_SECOND)
/* NTP's slewing moves UTC against the boot time by less than this, within a grain. */
#define STEP (5 * OP_SECOND)

/* A part in so many of --max-size stays free, for the next window and for a roll-up beside its windows. */
enum { HEADROOM = 8 };

struct op_error *odb_policy_parse_grains(struct odb_policy *policy, const char *text)
{
	OP_STRINGS struct op_strings items = { 0 };

	policy->grain_count = 0;
	if (strcasecmp(text, "none") != 0)
		op_split_list(text, &items);
	if (items.count > ODB_MAX_GRAINS)
		return op_fail_usage("there can be at most %d grains", ODB_MAX_GRAINS);
	OP_EACH(item, &items) {
		struct odb_grain *grain = &policy->grains[policy->grain_count++];
		char *age = *item;
		const char *span = op_trim(strsep(&age, ":"));

		if (!age)
			return op_error_hint(op_fail_usage("'%s' is not GRAIN:AGE", span),
			                     "Write such as 1m:2d,10m:14d,1h:30d.");
		OP_TRY(op_parse_duration(span, &grain->span));
		OP_TRY(op_parse_duration(op_trim(age), &grain->age));
		if (!grain->span || grain->age < grain->span)
			return op_fail_usage("the grain %s must be above zero, and kept for at least that long", span);
		if (grain > policy->grains &&
		    (grain->span <= grain[-1].span || grain->span % grain[-1].span || grain->age <= grain[-1].age))
			return op_fail_usage("the grain %s must be a multiple of the one before, and be kept longer",
			                     span);
	}
	return NULL;
}

static uint64_t bucket_of(const struct odb_past *past, uint64_t span)
{
	return (past->head.utc.start / 2 + past->head.utc.end / 2) / span;
}

static bool belong_together(const struct odb_past *a, const struct odb_past *b, uint64_t span)
{
	uint64_t drift = (b->head.utc.end - b->head.boot_time.end) - (a->head.utc.end - a->head.boot_time.end);

	return !a->is_stuck && !b->is_stuck && a->head.boot && a->head.boot == b->head.boot &&
	       bucket_of(a, span) == bucket_of(b, span) && drift + STEP <= 2 * STEP;
}

/* Rolls up the oldest run of windows that make one of that grain, if it is at least `age` old and complete. */
static struct op_error *roll_up_one(struct odb_retention *retention, uint64_t span, uint64_t age, bool *did)
{
	struct odb_history *history = &retention->history;
	const struct odb_past *all = history->windows.items;
	uint64_t limit = retention->policy.max_size
	                         ? OP_MIN(retention->policy.max_roll_up, retention->policy.max_size / HEADROOM)
	                         : retention->policy.max_roll_up;

	for (size_t first = 0, end = 1; end < history->windows.count; first = end++) {
		for (uint64_t bytes = all[first].bytes; end < history->windows.count &&
		                                        belong_together(&all[end - 1], &all[end], span) &&
		                                        (bytes += all[end].bytes) <= limit;)
			end++;
		if (end == history->windows.count || odb_history_age(history, end - 1) < age)
			break;
		if (end - first < 2)
			continue;
		struct op_error *error = odb_history_roll_up(history, first, end - first, span);

		*did = true;
		for (size_t i = first; error && i < end; i++) {
			if (all[i].is_stuck) {
				op_note(&retention->news, "%s; it is left as it is", error->message);
				op_error_clear(&error);
			}
		}
		return error;
	}
	return NULL;
}

/* The finest grain first. */
static struct op_error *roll_up_next(struct odb_retention *retention, bool early, bool *did)
{
	const struct odb_grain *grains = retention->policy.grains;

	*did = false;
	for (size_t i = 0; i < retention->policy.grain_count && !*did; i++)
		OP_TRY(roll_up_one(retention, grains[i].span,
		                   early ? 0
		                   : i   ? grains[i - 1].age
		                         : OP_MIN(HOUR, grains[0].age),
		                   did));
	return NULL;
}

static struct op_error *take_stock(struct odb_retention *retention, struct odb_stock *stock)
{
	OP_AUTO(odb_counts_deinit) struct odb_counts in_use = { 0 };

	if (retention->list_in_use)
		retention->list_in_use(retention->self, &in_use);
	OP_TRY(odb_stock_take(stock, &retention->history, &in_use));
	memcpy(retention->image_bytes, stock->bytes, sizeof(stock->bytes));
	retention->knows_images = true;
	return NULL;
}

static uint64_t beyond(uint64_t bytes, uint64_t limit)
{
	return bytes - OP_MIN(bytes, limit);
}

static uint64_t binaries_excess(const struct odb_retention *retention, uint64_t more)
{
	return beyond(retention->image_bytes[ODB_SPARE_COPY] + retention->image_bytes[ODB_ONLY_NAMES] + more,
	              retention->policy.max_size / 2);
}

static uint64_t total_excess(const struct odb_retention *retention, uint64_t more)
{
	const uint64_t *images = retention->image_bytes, limit = retention->policy.max_size;

	return beyond(retention->history.bytes + images[ODB_SPARE_COPY] + images[ODB_ONLY_NAMES] +
	                      images[ODB_KERNELS_NAMES] + more,
	              limit - limit / HEADROOM);
}

static void evict(struct odb_retention *retention, struct odb_stock *stock, enum odb_worth worth, uint64_t bytes)
{
	static const char *const what[] = { "the whole copies of binaries", "the names of binaries",
		                            "the names of kernels or modules" };
	/* Some more than is needed, so that the next image finds room without a survey. */
	size_t count =
		odb_stock_evict(stock, &retention->history, worth, bytes ? bytes + retention->policy.max_size / 64 : 0);

	memcpy(retention->image_bytes, stock->bytes, sizeof(stock->bytes));
	if (count)
		op_note(&retention->news, "to stay within --max-size, evicted %s: %zu", what[worth], count);
}

static struct op_error *drop_oldest(struct odb_retention *retention, const char *setting)
{
	struct odb_span span = retention->history.windows.items->head.utc;

	OP_TRY(odb_history_drop_oldest(&retention->history));
	op_note(&retention->news, "to stay within %s, dropped the samples from %s to %s", setting,
	        op_format_time(span.start).text, op_format_time(span.end).text);
	retention->knows_images = false;
	return NULL;
}

/* For `more` bytes, of which `more_binaries` are of binaries. The newest window always stays. */
static struct op_error *make_room(struct odb_retention *retention, uint64_t more, uint64_t more_binaries)
{
	ODB_STOCK struct odb_stock stock = { 0 };
	bool rolled = true;

	if (retention->knows_images && (!retention->policy.max_size ||
	                                (!total_excess(retention, more) && !binaries_excess(retention, more_binaries))))
		return NULL;
	OP_TRY(take_stock(retention, &stock));
	if (!retention->policy.max_size)
		return NULL;
	evict(retention, &stock, ODB_SPARE_COPY,
	      OP_MAX(total_excess(retention, more), binaries_excess(retention, more_binaries)));
	evict(retention, &stock, ODB_ONLY_NAMES, binaries_excess(retention, more_binaries));
	while (rolled && total_excess(retention, more))
		OP_TRY(roll_up_next(retention, true, &rolled));
	while (retention->history.windows.count > 1 && total_excess(retention, more)) {
		/* Their images go with them. Looking for those takes long, so that is done for several at once. */
		for (size_t left = 1 + retention->history.windows.count / 64; left-- && total_excess(retention, more);)
			OP_TRY(drop_oldest(retention, "--max-size"));
		OP_TRY(take_stock(retention, &stock));
	}
	evict(retention, &stock, ODB_ONLY_NAMES,
	      beyond(total_excess(retention, more), retention->policy.max_size / HEADROOM));
	evict(retention, &stock, ODB_KERNELS_NAMES,
	      beyond(total_excess(retention, more), retention->policy.max_size / HEADROOM));
	return NULL;
}

static bool keeps_everything(const struct odb_policy *policy)
{
	return !policy->max_size && !policy->max_age && !policy->grain_count;
}

struct op_error *odb_retention_apply(struct odb_retention *retention, const struct odb_window *sealed,
                                     uint64_t deadline)
{
	struct odb_history *history = &retention->history;
	bool rolled = true;

	if (keeps_everything(&retention->policy))
		return NULL;
	history->spares_old = retention->policy.spares_old;
	OP_TRY(odb_history_add(history, sealed));
	while (retention->policy.max_age && history->windows.count &&
	       odb_history_age(history, 0) > retention->policy.max_age)
		OP_TRY(drop_oldest(retention, "--max-age"));
	OP_TRY(make_room(retention, 0, 0));
	while (rolled && op_now(CLOCK_MONOTONIC) < deadline)
		OP_TRY(roll_up_next(retention, false, &rolled));
	return NULL;
}

bool odb_retention_admit(struct odb_retention *retention, enum odb_worth worth, uint64_t bytes)
{
	uint64_t limit = retention->policy.max_size, of_binaries = worth == ODB_KERNELS_NAMES ? 0 : bytes;
	ODB_STOCK struct odb_stock stock = { 0 };

	if (!limit)
		return true;
	retention->history.spares_old = retention->policy.spares_old;
	if (of_binaries > limit / 2 || bytes > limit - limit / HEADROOM)
		return false;
	if (!retention->history.is_loaded && op_failed(odb_history_load(&retention->history)))
		return worth != ODB_SPARE_COPY;
	if (worth != ODB_SPARE_COPY) {
		op_failed(make_room(retention, bytes, of_binaries));
	} else if (!retention->knows_images || total_excess(retention, bytes) || binaries_excess(retention, bytes)) {
		/* A copy gives way to samples and names, and takes the place only of older copies. */
		op_failed(take_stock(retention, &stock));
		uint64_t excess = OP_MAX(total_excess(retention, bytes), binaries_excess(retention, bytes));

		if (excess > retention->image_bytes[ODB_SPARE_COPY])
			return false;
		evict(retention, &stock, ODB_SPARE_COPY, excess);
	}
	retention->image_bytes[worth] += bytes;
	return true;
}

void odb_retention_forget(struct odb_retention *retention)
{
	odb_history_deinit(&retention->history);
	retention->knows_images = false;
}

void odb_retention_deinit(struct odb_retention *retention)
{
	odb_history_deinit(&retention->history);
	op_strings_deinit(&retention->news);
}
