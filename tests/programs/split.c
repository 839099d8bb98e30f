/* Spends its CPU time 1:3 in light and heavy. Usage: split SECONDS [THREADS] */
#include "spin.h"

#include <pthread.h>
#include <stdlib.h>

enum { MAX_THREADS = 8 };

static volatile unsigned long sink;

static __attribute__((noinline)) void light(void)
{
	for (unsigned long i = 0; i < ROUNDS; i++)
		sink = sink * 3 + i; /* LIGHT LINE */
}

static __attribute__((noinline)) void heavy(void)
{
	for (unsigned long i = 0; i < ROUNDS; i++)
		sink = (sink | 1) % (i + 7) % (i + 5) % (i + 3); /* HOT LINE */
}

static void *work(void *argument)
{
	double seconds = *(double *)argument;

	SPIN(light, seconds / 4);
	SPIN(heavy, seconds * 3 / 4);
	return NULL;
}

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
	long others = argc > 2 ? strtol(argv[2], NULL, 10) - 1 : 0;
	pthread_t threads[MAX_THREADS];

	for (long i = 0; i < others && i < MAX_THREADS; i++)
		pthread_create(&threads[i], NULL, work, &seconds);
	work(&seconds);
	for (long i = 0; i < others && i < MAX_THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
