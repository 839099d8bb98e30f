/*
 * Keeps the current session within its age and size. Short of space, it first evicts whole copies of binaries, then
 * rolls windows up early, and only then drops the oldest. It never touches a saved session, or an image that one needs.
 */
#ifndef LIBDB_RETENTION_H
#define LIBDB_RETENTION_H

#include "libdb/stock.h"

enum { ODB_MAX_GRAINS = 8 };

/* Windows of `span` are kept until they are `age` old, and then go into the next grain. */
struct odb_grain {
	uint64_t span, age;
};

/* All zeroes keeps everything as it is. */
struct odb_policy {
	uint64_t max_size, max_age;
	struct odb_grain grains[ODB_MAX_GRAINS];
	size_t grain_count;
	uint64_t max_roll_up; /* bytes of windows that are merged at once; it bounds the memory */
	bool spares_old;      /* as in the history */
};

struct odb_retention {
	struct odb_policy policy;
	struct odb_history history;
	/* Adds the odb_key_prefix of each image that may be sampled again, or that an unsealed window has. */
	void (*list_in_use)(void *self, struct odb_counts *in_use);
	void *self;
	struct op_strings news; /* what was given up; the caller logs and empties it */

	uint64_t image_bytes[ODB_WORTHS];
	bool knows_images;
};

/* "1m:2d,10m:14d". Errors are usage errors. */
struct op_error *odb_policy_parse_grains(struct odb_policy *policy, const char *text);

/* Call it after each seal. Roll-ups that are merely due go on until `deadline` (CLOCK_MONOTONIC), and then wait. */
struct op_error *odb_retention_apply(struct odb_retention *retention, const struct odb_window *sealed,
                                     uint64_t deadline);
/* Makes room for a kept image of so many bytes, and counts it in; false if it does not fit. */
bool odb_retention_admit(struct odb_retention *retention, enum odb_worth worth, uint64_t bytes);
/* Call it when the session has been reset or saved. */
void odb_retention_forget(struct odb_retention *retention);
void odb_retention_deinit(struct odb_retention *retention);

#endif
