/* Spends its time two inlined calls deep. Usage: inlined SECONDS */
#include "spin.h"

#include <stdlib.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void innermost(unsigned long i)
{
	sink = (sink | 1) % (i + 9) % (i + 7) % (i + 5) % (i + 3); /* HOT LINE */
}

static inline __attribute__((always_inline)) void middle(unsigned long i)
{
	innermost(i); /* CALLS INNERMOST */
}

__attribute__((noinline)) void outer(void)
{
	for (unsigned long i = 0; i < ROUNDS; i++)
		middle(i); /* CALLS MIDDLE */
}

int main(int argc, char **argv)
{
	SPIN(outer, argc > 1 ? strtod(argv[1], NULL) : 1);
	return 0;
}
