/* Burning a known amount of CPU time, measured by the kernel's clock for the thread. */
#ifndef TESTS_PROGRAMS_SPIN_H
#define TESTS_PROGRAMS_SPIN_H

#include <stdio.h>
#include <time.h>

/* Loop rounds between two looks at the clock: enough that looking costs next to nothing. They can take 5 ms. */
#ifndef ROUNDS
#define ROUNDS 100000UL
#endif

static inline double cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Lets a test start the daemon, or change a file, while the program is up but has done nothing. */
static inline void wait_for_test(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
}

#define SPIN(function, seconds)                          \
	do {                                             \
		double end_ = cpu_seconds() + (seconds); \
		while (cpu_seconds() < end_)             \
			(function)();                    \
	} while (0)

#endif
