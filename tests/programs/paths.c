/* Spins for 0.3 s at the end of a known call path. Usage: paths NAME, where NAME is one of the functions via_NAME. */
#include "spin.h"

#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Neither inlined nor cloned; and the work after each call keeps it from becoming a jump. */
#define KEEP __attribute__((noinline, used))

static volatile unsigned long sink;
static volatile size_t some_size = 3000;

KEEP void leaf(void)
{
	for (unsigned long i = 0; i < ROUNDS; i++)
		sink = sink * 3 + i;
}

KEEP void spinner(void)
{
	SPIN(leaf, 0.3);
	sink++;
}

static KEEP int compare(const void *a, const void *b)
{
	spinner();
	return (int)sink;
}

KEEP void via_libc(void)
{
	int pair[] = { 2, 1 };

	qsort(pair, 2, sizeof(pair[0]), compare);
	sink++;
}

static KEEP void handler(int number)
{
	spinner(); /* NOLINT(bugprone-signal-handler,cert-sig30-c): the signal is raised synchronously */
	sink++;
}

KEEP void via_signal(void)
{
	signal(SIGUSR1, handler);
	raise(SIGUSR1);
	sink++;
}

KEEP void via_alloca(void)
{
	_Alignas(64) volatile char aligned[64] = "";
	char *room = memset(alloca(some_size), 1, some_size);

	spinner();
	sink += room[sink % 2] + aligned[sink % 2];
}

static KEEP void *in_thread(void *unused)
{
	spinner();
	sink++;
	return NULL;
}

KEEP void via_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, in_thread, NULL);
	pthread_join(thread, NULL);
}

KEEP void descend(int depth)
{
	if (depth > 1)
		descend(depth - 1);
	else
		spinner();
	sink++;
}

KEEP void via_recursion(void)
{
	descend(200);
	sink++;
}

KEEP void big_frame(int depth)
{
	volatile char room[13000];

	for (size_t i = 0; i < sizeof(room); i++)
		room[i] = 1;
	if (depth > 1)
		big_frame(depth - 1);
	else
		spinner();
	sink += room[1];
}

KEEP void via_frames(void)
{
	big_frame(3);
	sink++;
}

KEEP void via_excess(void)
{
	big_frame(8);
	sink++;
}

KEEP __attribute__((noreturn)) void never_returns(void)
{
	spinner();
	_exit(0);
}

KEEP void via_last_call(void)
{
	never_returns();
}

/* It is little but a prologue and an epilogue, around calls through the PLT and into the vdso. */
KEEP void tiny(void)
{
	unsigned long a = sink, b = sink, c = sink;
	struct timespec now;

	sink += time(NULL);
	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	sink += a * b + c;
}

KEEP void calls_tiny(void)
{
	for (unsigned long i = 0; i < ROUNDS; i++)
		tiny();
}

KEEP void via_edges(void)
{
	SPIN(calls_tiny, 0.5);
	sink++;
}

KEEP void calls_kernel(void)
{
	for (int i = 0; i < 1000; i++)
		sink += getppid();
}

KEEP void via_kernel(void)
{
	SPIN(calls_kernel, 0.3);
	sink++;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} paths[] = {
		{ "libc", via_libc },     { "signal", via_signal },       { "alloca", via_alloca },
		{ "thread", via_thread }, { "recursion", via_recursion }, { "frames", via_frames },
		{ "excess", via_excess }, { "last_call", via_last_call }, { "edges", via_edges },
		{ "kernel", via_kernel },
	};

	for (size_t i = 0; argc > 1 && i < sizeof(paths) / sizeof(paths[0]); i++)
		if (strcmp(argv[1], paths[i].name) == 0)
			paths[i].run();
	return 0;
}
