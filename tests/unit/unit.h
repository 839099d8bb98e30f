/* What the unit tests share. Each file has one function that runs its group. */
#ifndef TESTS_UNIT_UNIT_H
#define TESTS_UNIT_UNIT_H

#include "libop/error.h"

#include <setjmp.h>

#include <cmocka.h>

#define assert_ok(call)                                   \
	do {                                              \
		struct op_error *failure = (call);        \
		if (failure)                              \
			fail_msg("%s", failure->message); \
	} while (0)

/* Seeded, so that a failure repeats. */
static inline uint64_t next_random(uint64_t *state)
{
	*state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return *state >> 24;
}

int test_store(void);
int test_properties(void);
int test_limits(void);
int test_tracking(void);
int test_replay(void);

#endif
