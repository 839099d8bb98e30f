#include "daemon/claim.h"

#include "libop/control.h"
#include "libop/file.h"

#include <errno.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 20 };

struct op_error *opd_ask_or_lock(struct odb_store *store, const char *request, bool *answered, struct op_buffer *body)
{
	uint64_t deadline = op_now(CLOCK_MONOTONIC) + PATIENCE_SECONDS * OP_SECOND;

	do {
		bool locked = false;
		struct op_error *error = op_control_ask(store->top, request, answered, body);

		if (error && error->errnum == ECONNRESET)
			*answered = !op_failed(error);
		else if (error || *answered)
			return error;
		OP_TRY(odb_store_try_lock(store, &locked));
		if (locked)
			return NULL;
		usleep(2000);
	} while (op_now(CLOCK_MONOTONIC) < deadline);
	return op_error_hint(op_fail("another process holds %s/lock, and does not answer", store->path),
	                     "Find it with fuser, and end it with SIGTERM, which seals its samples.");
}
