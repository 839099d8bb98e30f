/*
 * Calls two functions ROUNDS times each, while another thread keeps moving it between the CPUs 0 and 1.
 * Usage: moved ROUNDS
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define APART __attribute__((noinline, used))

static _Atomic int calls;
static jmp_buf way_out;

APART static void returns(void)
{
	calls++;
}

/* Its hits follow each other with no return between. */
APART static void jumps(void)
{
	calls++;
	longjmp(way_out, 1);
}

static void move_to(int cpu)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	if (sched_setaffinity(getpid(), sizeof(only), &only))
		abort();
}

/* A whole call lies between two moves. */
static void *keep_moving(void *unused)
{
	for (int cpu = 1;; cpu = !cpu) {
		for (int before = calls; calls < before + 3;)
			usleep(300);
		move_to(cpu);
	}
}

int main(int argc, char **argv)
{
	int rounds = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;
	pthread_t mover;

	pthread_create(&mover, NULL, keep_moving, NULL);
	move_to(0);
	while (calls < rounds)
		returns();
	setjmp(way_out);
	if (calls < 2 * rounds)
		jumps();
	return 0;
}
