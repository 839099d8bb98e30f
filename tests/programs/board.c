/*
 * Spends its CPU time 1:3 in two leaves, each reached by one path. Usage: board SECONDS
 *   main -> outer_a -> middle -> leaf_a   a leaf without a frame
 *   main -> outer_b -> leaf_b             a leaf with a frame, over the slots that middle has left
 */
#include "spin.h"

#include <stdlib.h>

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

static volatile unsigned sink;

static KEEP unsigned leaf_a(unsigned rounds)
{
	for (unsigned i = 0; i < rounds; i++)
		sink = sink * 33 + i; /* LINE A */
	return sink;
}

static KEEP unsigned leaf_b(unsigned rounds)
{
	volatile unsigned room[8] = { rounds };

	for (unsigned i = 0; i < rounds; i++) {
		sink = (sink ^ i) * 9 + 5; /* LINE B */
#ifdef WITH_SPE
		__asm__ volatile(".long 0x11294a00" : : : "r9"); /* evaddw r9,r9,r9; to AltiVec, vaddubs */
#endif
	}
	return sink + room[0];
}

static KEEP unsigned middle(unsigned rounds)
{
	volatile unsigned room[24];

	room[rounds % 24] = rounds;
	return leaf_a(rounds) + room[rounds % 24];
}

static KEEP void outer_a(void)
{
	sink += middle(5 * ROUNDS);
}

static KEEP void outer_b(void)
{
	sink += leaf_b(5 * ROUNDS);
}

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;

	SPIN(outer_a, seconds / 4);
	SPIN(outer_b, seconds * 3 / 4);
	return 0;
}
