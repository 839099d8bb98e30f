#include "libpp/parallel.h"

#include <pthread.h>
#include <sched.h>

enum { MAX_HELPERS = 7 };

struct tasks {
	char *items;
	size_t count, item_size, next;
	void (*work)(void *item);
};

static void *take_tasks(void *self)
{
	struct tasks *tasks = self;

	for (size_t i; (i = __atomic_fetch_add(&tasks->next, 1, __ATOMIC_RELAXED)) < tasks->count;)
		tasks->work(tasks->items + i * tasks->item_size);
	return NULL;
}

void pp_in_parallel(void *items, size_t count, size_t item_size, void (*work)(void *item))
{
	struct tasks tasks = { items, count, item_size, 0, work };
	pthread_t helpers[MAX_HELPERS];
	cpu_set_t allowed;
	size_t cpus = sched_getaffinity(0, sizeof(allowed), &allowed) ? SIZE_MAX : (size_t)CPU_COUNT(&allowed);
	size_t started = 0;

	while (started < MAX_HELPERS && started + 1 < OP_MIN(cpus, count) &&
	       pthread_create(&helpers[started], NULL, take_tasks, &tasks) == 0)
		started++;
	take_tasks(&tasks);
	while (started)
		pthread_join(helpers[--started], NULL);
}
