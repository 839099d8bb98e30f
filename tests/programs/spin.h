/* Burning a known amount of CPU time, measured by the kernel's clock for the thread. */
#ifndef TESTS_PROGRAMS_SPIN_H
#define TESTS_PROGRAMS_SPIN_H

#include <time.h>

/* Loop rounds between two looks at the clock: enough that looking costs next to nothing. */
#define ROUNDS 100000UL

static inline double cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#define SPIN(function, seconds)                                           \
	do {                                                              \
		double end_ = cpu_seconds() + (seconds);                  \
		while (cpu_seconds() < end_)                              \
			(function)();                                     \
	} while (0)

#endif
