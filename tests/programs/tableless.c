/*
 * For x86-64: stacks that the tables do not describe, or describe beyond reason. Usage: tableless KIND
 *
 *   asm     main, outer, inner, and then spinner by way of a function with neither a rule nor a frame pointer
 *   greedy  spins in a function whose rule names register 5,000,000
 *   random  recurses 400 deep through two calls chosen at random, so that no two stacks are alike
 */
#include "spin.h"

#include <string.h>

#define KEEP __attribute__((noinline, used))

static volatile unsigned long sink;

void trampoline(void);
void greedy(void);

__asm__(".text; .globl trampoline; .type trampoline, @function; trampoline: sub $8, %rsp; call spinner; add $8, %rsp; "
        "ret;"
        ".size trampoline, . - trampoline");
#ifdef GREEDY
__asm__(".text; .globl greedy; .type greedy, @function; greedy: .cfi_startproc; .cfi_offset 5000000, -8; "
        ".cfi_remember_state;"
        "mov $100000, %ecx; 1: dec %ecx; jnz 1b; ret; .cfi_endproc; .size greedy, . - greedy");
#else
void greedy(void)
{
}
#endif

KEEP void leaf(void)
{
	for (unsigned long i = 0; i < ROUNDS; i++)
		sink = sink * 3 + i;
}

KEEP void spinner(void)
{
	SPIN(leaf, 0.3);
}

KEEP void inner(void)
{
	trampoline();
	sink++;
}

KEEP void outer(void)
{
	inner();
	sink++;
}

KEEP void branch(unsigned depth, unsigned long chance)
{
	chance = chance * 6364136223846793005UL + 1442695040888963407UL;
	if (!depth) {
		leaf();
	} else if (chance >> 63) {
		branch(depth - 1, chance);
		__asm__ volatile("nop");
	} else {
		branch(depth - 1, chance);
		__asm__ volatile("nop; nop");
	}
}

static void wander(void)
{
	branch(400, sink);
}

int main(int argc, char **argv)
{
	if (argc > 1 && strcmp(argv[1], "asm") == 0)
		outer();
	else if (argc > 1 && strcmp(argv[1], "greedy") == 0)
		SPIN(greedy, 0.3);
	else
		SPIN(wander, 1);
	return 0;
}
