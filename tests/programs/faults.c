/*
 * Takes a known number of page faults. Usage: faults USER KERNEL [WAIT]: so many in its own code, and so many in a
 * system call. With WAIT it starts a second thread, says "ready" and waits for a line; that thread then takes twice
 * USER, and a child process four times.
 */
#include "spin.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t gate;

static void fault(long pages, int in_kernel)
{
	long size = sysconf(_SC_PAGESIZE);
	char *memory = mmap(NULL, (pages + 1) * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int zeroes = open("/dev/zero", O_RDONLY);

	madvise(memory, (pages + 1) * size, MADV_NOHUGEPAGE);
	for (long i = 0; i < pages; i++) {
		if (!in_kernel)
			((volatile char *)memory)[i * size] = 1;
		else if (read(zeroes, memory + i * size, 1) != 1)
			abort();
	}
	munmap(memory, (pages + 1) * size);
	close(zeroes);
}

static void *second_thread(void *pages)
{
	pthread_barrier_wait(&gate);
	fault(2 * *(long *)pages, 0);
	return NULL;
}

int main(int argc, char **argv)
{
	long pages = strtol(argv[1], NULL, 10);
	pthread_t thread;

	if (argc > 3) {
		pthread_barrier_init(&gate, NULL, 2);
		pthread_create(&thread, NULL, second_thread, &pages);
		wait_for_test();
		pthread_barrier_wait(&gate);
		pthread_join(thread, NULL);
		if (!fork()) {
			fault(4 * pages, 0);
			_exit(0);
		}
		wait(NULL);
	}
	fault(pages, 0);
	fault(strtol(argv[2], NULL, 10), 1);
	return 0;
}
