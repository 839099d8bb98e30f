/* opserve's HTTP: the socket, who may ask, and the headers of every answer. Each connection has a thread. */
#ifndef PP_HTTP_H
#define PP_HTTP_H

#include "libop/machine.h"

#define PP_HTTP_TEXT "text/plain; charset=utf-8"

struct pp_request {
	const char *path;
	struct op_facts query; /* in order; a name may repeat */
	int client, ending;    /* for pp_request_wait */

	FILE *out;
	const char *type;
	unsigned status; /* if the handler fails, and not for bad usage */
};

struct pp_http {
	const char *token;
	struct op_strings hosts; /* the names that it answers to, besides localhost and addresses */
	struct op_error *(*handle)(void *self, struct pp_request *request);
	void *self;

	/* Set by pp_http_start. */
	char *authority; /* ADDRESS:PORT */
	bool is_loopback;
	struct MHD_Daemon *daemon;
	int ending;
};

/* `place` is [ADDRESS:]PORT. */
struct op_error *pp_http_start(struct pp_http *http, const char *place);
/* Waits for the handlers. */
void pp_http_deinit(struct pp_http *http);
/* Sleeps until a time of CLOCK_MONOTONIC. It fails if the client leaves or the server ends. */
struct op_error *pp_request_wait(const struct pp_request *request, uint64_t until);

#endif
