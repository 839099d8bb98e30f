/*
 * The ways in which processes come and go. Each says "ready" and waits for a line first.
 *
 *   lives storm COUNT PROGRAM SECONDS   children that fork on one CPU and exec on another
 *   lives reuse PROGRAM PROGRAM         two programs, one after the other, under one PID
 *   lives orphan before|after           the main thread exits, before or after the wait, and another spins
 *   lives rename                        takes another name, and spins
 *   lives memfd PROGRAM                 runs a program from memory
 */
#define _GNU_SOURCE
#include "spin.h"

#include <err.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile unsigned long sink;

static __attribute__((noinline)) void survivor(void)
{
	for (unsigned long i = 0; i < ROUNDS; i++)
		sink = sink * 3 + i;
}

static void *outlive(void *waits)
{
	if (waits) {
		usleep(100000);
		wait_for_test();
	}
	SPIN(survivor, 0.3);
	return NULL;
}

static void move_to(const cpu_set_t *allowed, long index)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	index %= CPU_COUNT(allowed);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, allowed) && index-- == 0)
			CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
}

static void storm(long count, const char *program, const char *seconds)
{
	cpu_set_t allowed;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (long i = 0; i < count; i++) {
		move_to(&allowed, i);
		if (fork() == 0) {
			move_to(&allowed, i + 1);
			execl(program, program, seconds, (char *)NULL);
			_exit(1);
		}
		if (i)
			wait(NULL);
	}
	wait(NULL);
}

static pid_t run_as(pid_t wanted, const char *program)
{
	struct clone_args arguments = { .exit_signal = SIGCHLD,
		                        .set_tid = wanted ? (uintptr_t)&wanted : 0,
		                        .set_tid_size = wanted != 0 };
	pid_t child = (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments));

	if (child < 0)
		err(1, "clone3");
	if (!child) {
		execl(program, program, "0.2", (char *)NULL);
		_exit(1);
	}
	waitpid(child, NULL, 0);
	return child;
}

int main(int argc, char **argv)
{
	int exits_first = argc == 3 && strcmp(argv[2], "before") == 0;
	pthread_t thread;

	if (!exits_first)
		wait_for_test();
	if (strcmp(argv[1], "storm") == 0) {
		storm(strtol(argv[2], NULL, 10), argv[3], argv[4]);
	} else if (strcmp(argv[1], "reuse") == 0) {
		printf("%d\n", run_as(run_as(0, argv[2]), argv[3]));
	} else if (strcmp(argv[1], "orphan") == 0) {
		pthread_create(&thread, NULL, outlive, exits_first ? argv : NULL);
		pthread_exit(NULL);
	} else if (strcmp(argv[1], "rename") == 0) {
		prctl(PR_SET_NAME, "new name");
		outlive(NULL);
	} else {
		int fd = memfd_create("in memory", 0);

		sendfile(fd, open(argv[2], O_RDONLY), NULL, 1 << 30);
		fexecve(fd, (char *[]){ argv[2], "0.5", NULL }, environ);
		err(1, "fexecve");
	}
	return 0;
}
