/*
 * Spins in one function, whose name is given by -DNAME. Usage: named SECONDS [WAIT]; with WAIT it first
 * says "ready" and waits for a line. With -DLIBRARY there is no main, and run() does the spinning.
 */
#include "spin.h"

#include <stdlib.h>

#ifndef NAME
#define NAME spin
#endif
#ifndef VISIBILITY
#define VISIBILITY "default"
#endif

static volatile unsigned long sink;

void exported_neighbour(void)
{
	sink = 1;
}

__attribute__((noinline, visibility(VISIBILITY))) void NAME(void)
{
	for (unsigned long i = 0; i < ROUNDS; i++)
		sink = (sink | 1) % (i + 9) % (i + 7) % (i + 5) % (i + 3); /* HOT LINE */
}

void run(double seconds)
{
	SPIN(NAME, seconds);
}

#ifndef LIBRARY
int main(int argc, char **argv)
{
	if (argc > 2)
		wait_for_test();
	run(argc > 1 ? strtod(argv[1], NULL) : 1);
	return 0;
}
#endif
