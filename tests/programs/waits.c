/*
 * Calls, locks and sleeps, and prints what it measured of them itself: "NAME COUNT NANOSECONDS".
 * Usage: waits SCENE [ROUNDS [WAIT]]; with WAIT it first reads a line.
 */
#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef SLOWER
#define SLOWER 1
#endif
#define APART __attribute__((noinline, used))

enum { THREADS = 3 };
enum figure { OUTER, INNER, RECURSE, WAIT, HOLD, FAILED, READ_HOLD, WRITE_WAIT, ASLEEP, READING, FIGURES };

static const char *const names[] = { "outer",  "inner",     "recurse",    "wait",   "hold",
	                             "failed", "read_hold", "write_wait", "asleep", "reading" };
static _Atomic uint32_t counts[FIGURES];
static _Atomic uint32_t microseconds[FIGURES];
static int rounds = 20;
static jmp_buf way_out;
static volatile int sink;

static pthread_mutex_t busy_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
	char before[64];
	pthread_mutex_t lock;
	pthread_cond_t changed;
} queue = { "", PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER };
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

static void note(enum figure figure, uint64_t since)
{
	counts[figure]++;
	microseconds[figure] += (now() - since) / 1000;
}

static void pause_for(int milliseconds)
{
	usleep(1000 * SLOWER * milliseconds);
}

APART static int inner(int milliseconds)
{
	uint64_t start = now();

	pause_for(milliseconds);
	note(INNER, start);
	return sink;
}

APART static int outer(void)
{
	uint64_t start = now();

	pause_for(4);
	sink = inner(3) + inner(9);
	note(OUTER, start);
	return sink;
}

APART static int recurse(int depth) /* NOLINT(misc-no-recursion) */
{
	pause_for(3);
	sink = depth ? recurse(depth - 1) : 0;
	return sink + depth;
}

APART static int jump_out(int leaves)
{
	if (leaves)
		longjmp(way_out, 1);
	return sink;
}

APART static int tiny(int value)
{
	return value + sink;
}

static void *make_calls(void *unused)
{
	for (volatile int i = 0; i < rounds; i++) {
		outer();
		if (!unused && !setjmp(way_out))
			jump_out(!sink);
		uint64_t start = now();

		sink = recurse(3) * 0;
		note(RECURSE, start);
	}
	return NULL;
}

APART static void *contend(void *unused)
{
	for (int i = 0; i < rounds; i++) {
		uint64_t start = now();

		pthread_mutex_lock(&busy_lock); /* SITE */
		note(WAIT, start);
		start = now();
		pause_for(5);
		note(HOLD, start);
		pthread_mutex_unlock(&busy_lock);
		pause_for(1);
	}
	return NULL;
}

static void *try_in_vain(void *lock)
{
	for (int i = 0; i < rounds; i++)
		counts[FAILED] += pthread_mutex_trylock(lock) != 0;
	return NULL;
}

static void *write_table(void *unused)
{
	uint64_t start = now();

	pthread_rwlock_wrlock(&table_lock);
	note(WRITE_WAIT, start);
	pthread_rwlock_unlock(&table_lock);
	return NULL;
}

static void in_threads(void *(*run)(void *), void *argument, int count)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, run, argument);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

static void take_locks(void)
{
	static pthread_mutex_t initial = PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_t *on_heap = memcpy(malloc(sizeof(initial)), &initial, sizeof(initial));
	struct timespec until;
	pthread_t writer;

	in_threads(contend, NULL, THREADS);
	pthread_mutex_lock(on_heap);
	in_threads(try_in_vain, on_heap, 1);
	pthread_mutex_unlock(on_heap);
	free(on_heap);

	pthread_rwlock_rdlock(&table_lock);
	uint64_t start = now();

	pthread_create(&writer, NULL, write_table, NULL);
	pause_for(300);
	note(READ_HOLD, start);
	pthread_rwlock_unlock(&table_lock);
	pthread_join(writer, NULL);

	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_sec++;
	pthread_mutex_lock(&queue.lock);
	pthread_cond_timedwait(&queue.changed, &queue.lock, &until);
	pthread_mutex_unlock(&queue.lock);
}

static void *take_and_keep(void *unused)
{
	pthread_mutex_lock(&busy_lock);
	return NULL;
}

static void get_stuck(void)
{
	pthread_t waiter;

	take_and_keep(NULL);
	uint64_t start = now();

	pthread_create(&waiter, NULL, take_and_keep, NULL);
	pause_for(50 * rounds);
	note(WAIT, start);
}

APART static void asleep(void)
{
	uint64_t start = now();

	pause_for(20);
	note(ASLEEP, start);
}

APART static void reading(int fd)
{
	uint64_t start = now();
	char byte;

	sink = (int)read(fd, &byte, 1);
	note(READING, start);
}

static void block(void)
{
	int ends[2];

	for (int i = 0; i < rounds; i++)
		asleep();
	if (pipe(ends) == 0 && !fork()) {
		pause_for(700);
		_exit(0);
	}
	close(ends[1]);
	reading(ends[0]);
}

int main(int argc, char **argv)
{
	const char *scene = argc > 1 ? argv[1] : "";

	rounds = argc > 2 ? (int)strtol(argv[2], NULL, 10) : rounds;
	if (argc > 3)
		sink = getchar() * 0; /* until it is told to begin */
	if (strcmp(scene, "calls") == 0) {
		make_calls(NULL);
		in_threads(make_calls, argv, THREADS);
		pid_t child = fork();

		if (!child)
			_exit(tiny(0));
		waitpid(child, NULL, 0);
	}
	for (int i = 0; strcmp(scene, "storm") == 0 && i < rounds; i++)
		sink = tiny(-sink);
	if (strcmp(scene, "locks") == 0)
		take_locks();
	if (strcmp(scene, "stuck") == 0)
		get_stuck();
	if (strcmp(scene, "blocked") == 0)
		block();
	for (int i = 0; i < FIGURES; i++)
		printf("%s %u %u000\n", names[i], (unsigned)counts[i], (unsigned)microseconds[i]);
	return 0;
}
