/*
 * Copies its own hot function onto anonymous memory in place, as huge-page loaders do, before or after
 * it waits for the test. It then spins there, and in generated code elsewhere. Usage: copied_text before|after
 */
#include "generated.h"

#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { AREA = 1 << 16 /* a multiple of any page size */ };

static volatile unsigned long sink;

__attribute__((noinline, section("moved"), aligned(AREA))) void moved_text(void)
{
	for (unsigned long i = 0; i < ROUNDS; i++)
		sink = sink * 3 + i;
}

__asm__(".pushsection moved, \"ax\"; .subsection 1; .balign 65536; .popsection");

static void copy_in_place(void)
{
	static char saved[AREA];
	void *text = (void *)moved_text;

	memcpy(saved, text, AREA);
	if (mmap(text, AREA, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != text)
		err(1, "mmap");
	madvise(text, AREA, MADV_HUGEPAGE);
	memcpy(text, saved, AREA);
	mprotect(text, AREA, PROT_READ | PROT_EXEC);
}

int main(int argc, char **argv)
{
	int before = argc > 1 && strcmp(argv[1], "before") == 0;

	if (before)
		copy_in_place();
	wait_for_test();
	if (!before)
		copy_in_place();
	SPIN(moved_text, 0.4);
	run_generated(mmap(NULL, AREA, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 0.2);
	return 0;
}
