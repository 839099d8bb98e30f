/* What opserve answers at each path. Every request reads the session anew, as a run of opreport would. */
#ifndef PP_ROUTES_H
#define PP_ROUTES_H

#include "pp/http.h"
#include "pp/reader.h"

#include <pthread.h>
#include <semaphore.h>

enum { PP_MAX_WAITING = 16 };

struct pp_routes {
	const struct pp_reader *options; /* only its options are used */
	pthread_mutex_t naming;          /* BFD serves one thread, and one report at a time bounds the memory */
	sem_t waiting;                   /* places for profiles of the next seconds */
};

/* A handler for pp_http, whose `self` is a pp_routes. */
struct op_error *pp_routes_handle(void *self, struct pp_request *request);

#endif
