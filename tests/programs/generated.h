/* Code that can be copied into anonymous memory and run there, as a JIT's is. */
#ifndef TESTS_PROGRAMS_GENERATED_H
#define TESTS_PROGRAMS_GENERATED_H

#include "spin.h"

#include <string.h>

enum { GENERATED_SIZE = 256 };

/* It refers to nothing outside itself. */
static __attribute__((noinline, aligned(GENERATED_SIZE))) void pattern(void)
{
	volatile unsigned long sink = 1;

	for (unsigned long i = 0; i < ROUNDS; i++)
		sink = sink * 3 + i;
}

static inline void run_generated(char *address, double seconds)
{
	memcpy(address, (const void *)pattern, GENERATED_SIZE);
	__builtin___clear_cache(address, address + GENERATED_SIZE);
	SPIN((void (*)(void))address, seconds);
}

#endif
