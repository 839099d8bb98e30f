#include "libdb/timings.h"

#include "libdb/counts.h"

enum {
	FINE_BITS = 5,
	FINE = 1 << FINE_BITS,
	BUCKETS = (65 - FINE_BITS) * FINE,
	KEY_NUMBERS = sizeof(struct odb_timing_key) / sizeof(uint64_t)
};

static uint64_t bucket_of(uint64_t value)
{
	unsigned shift = value < FINE ? 0 : 63 - __builtin_clzll(value) - FINE_BITS;

	return (uint64_t)shift * FINE + (value >> shift);
}

static uint64_t middle_of(uint64_t index)
{
	unsigned shift = index < FINE ? 0 : index / FINE - 1;

	return ((index - (uint64_t)shift * FINE) << shift) + (UINT64_C(1) << shift) / 2;
}

static void add_to_bucket(struct odb_histogram *histogram, uint64_t index, uint64_t count)
{
	size_t rank = OP_RANK(&histogram->buckets, index, index);

	if (!rank || histogram->buckets.items[rank - 1].index != index) {
		struct odb_bucket *last = OP_PUSH(&histogram->buckets), *place = histogram->buckets.items + rank++;

		memmove(place + 1, place, (last - place) * sizeof(*place));
		*place = (struct odb_bucket){ index };
	}
	histogram->buckets.items[rank - 1].count = odb_saturating_add(histogram->buckets.items[rank - 1].count, count);
}

void odb_histogram_add(struct odb_histogram *sum, const struct odb_histogram *more)
{
	if (!more->count)
		return;
	sum->minimum = sum->count ? OP_MIN(sum->minimum, more->minimum) : more->minimum;
	sum->maximum = OP_MAX(sum->maximum, more->maximum);
	sum->count = odb_saturating_add(sum->count, more->count);
	sum->total = odb_saturating_add(sum->total, more->total);
	OP_EACH(bucket, &more->buckets)
		add_to_bucket(sum, bucket->index, bucket->count);
}

void odb_histogram_note(struct odb_histogram *histogram, uint64_t nanoseconds)
{
	struct odb_bucket one = { bucket_of(nanoseconds), 1 };

	odb_histogram_add(histogram, &(struct odb_histogram){ 1, nanoseconds, nanoseconds, nanoseconds, { &one, 1 } });
}

uint64_t odb_histogram_percentile(const struct odb_histogram *histogram, unsigned percent)
{
	uint64_t left = histogram->count / 100 * percent + (histogram->count % 100 * percent + 99) / 100;

	OP_EACH(bucket, &histogram->buckets) {
		if (bucket->count >= left)
			return OP_MIN(OP_MAX(middle_of(bucket->index), histogram->minimum), histogram->maximum);
		left -= bucket->count;
	}
	return histogram->maximum;
}

struct odb_timing *odb_timings_entry(struct odb_timings *timings, const struct odb_timing_key *key)
{
	uint32_t index = op_intern(&timings->keys, key, sizeof(*key));

	if (index == timings->count)
		OP_PUSH(timings)->key = *key;
	return &timings->items[index];
}

void odb_timing_deinit(struct odb_timing *timing)
{
	for (size_t i = 0; i < ODB_HISTOGRAMS; i++)
		free(timing->times[i].buckets.items);
	*timing = (struct odb_timing){ timing->key };
}

void odb_timings_deinit(struct odb_timings *timings)
{
	OP_EACH(timing, timings)
		odb_timing_deinit(timing);
	free(timings->items);
	op_intern_deinit(&timings->keys);
	*timings = (struct odb_timings){ 0 };
}

void odb_timing_add(struct odb_timing *sum, const struct odb_timing *more)
{
	for (size_t i = 0; i < ODB_TIMING_COUNTS; i++)
		sum->counts[i] = odb_saturating_add(sum->counts[i], more->counts[i]);
	for (size_t i = 0; i < ODB_HISTOGRAMS; i++)
		odb_histogram_add(&sum->times[i], &more->times[i]);
}

uint64_t odb_timing_events(const struct odb_timing *timing)
{
	uint64_t events = timing->times[ODB_WAITS].count;

	for (size_t i = 0; i < ODB_TIMING_COUNTS; i++)
		events = odb_saturating_add(events, timing->counts[i]);
	return events;
}

static void write_numbers(struct op_buffer *out, const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		op_write_varint(out, numbers[i]);
}

void odb_timings_encode(const struct odb_timings *timings, struct op_buffer *out)
{
	OP_BUFFER struct op_buffer one = { 0 };

	OP_EACH(timing, timings) {
		uint64_t key[KEY_NUMBERS];

		one.count = 0;
		write_numbers(&one, memcpy(key, &timing->key, sizeof(key)), KEY_NUMBERS);
		write_numbers(&one, timing->counts, ODB_TIMING_COUNTS);
		for (const struct odb_histogram *times = timing->times; times < timing->times + ODB_HISTOGRAMS;
		     times++) {
			write_numbers(&one,
			              (uint64_t[]){ times->count, times->total, times->minimum, times->maximum,
			                            times->buckets.count },
			              5);
			OP_EACH(bucket, &times->buckets)
				write_numbers(&one, (uint64_t[]){ bucket->index, bucket->count }, 2);
		}
		op_write_varint(out, one.count);
		op_write_bytes(out, one.items, one.count);
	}
}

bool odb_timing_decode(struct op_cursor *in, struct odb_timing *timing)
{
	struct op_cursor one = op_read_slice(in, op_read_varint(in));
	uint64_t key[KEY_NUMBERS];

	for (size_t i = 0; i < KEY_NUMBERS; i++)
		key[i] = op_read_varint(&one);
	memcpy(&timing->key, key, sizeof(key));
	for (size_t i = 0; i < ODB_TIMING_COUNTS; i++)
		timing->counts[i] = op_read_varint(&one);
	for (struct odb_histogram *times = timing->times; times < timing->times + ODB_HISTOGRAMS; times++) {
		times->count = op_read_varint(&one);
		times->total = op_read_varint(&one);
		times->minimum = op_read_varint(&one);
		times->maximum = op_read_varint(&one);
		for (uint64_t left = op_read_varint(&one); left && !one.bad; left--) {
			uint64_t index = op_read_varint(&one);

			one.bad |= index >= BUCKETS;
			add_to_bucket(times, index, op_read_varint(&one));
		}
	}
	return !one.bad && !in->bad;
}
