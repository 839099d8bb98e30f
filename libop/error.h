/*
 * Errors. A fallible function returns NULL or an error that the caller owns; its results go in
 * trailing parameters. A message says what failed, on what and why; a hint says what to do.
 * Messages hold raw names, so whoever prints one escapes it.
 */
#ifndef LIBOP_ERROR_H
#define LIBOP_ERROR_H

#include "libop/memory.h"

struct op_error {
	bool usage; /* the command line is at fault: exit status 2 */
	int errnum; /* 0 unless the system refused */
	char *message;
	char *hint;
};

#define OP_FAILS __attribute__((warn_unused_result, returns_nonnull))
#define OP_ERROR OP_AUTO(op_error_clear)
#define OP_TRY(call)                                \
	do {                                        \
		struct op_error *failure_ = (call); \
		if (failure_)                       \
			return failure_;            \
	} while (0)

struct op_error *op_fail(const char *format, ...) OP_PRINTF(1) OP_FAILS;
struct op_error *op_fail_usage(const char *format, ...) OP_PRINTF(1) OP_FAILS;
/* Appends the text of errnum to the message. */
struct op_error *op_fail_errno(int errnum, const char *format, ...) OP_PRINTF(2) OP_FAILS;

/* These amend an error and return it; NULL passes through. */
struct op_error *op_error_prefix(struct op_error *error, const char *format, ...) OP_PRINTF(2);
struct op_error *op_error_hint(struct op_error *error, const char *format, ...) OP_PRINTF(2);
struct op_error *op_error_usage(struct op_error *error, bool usage);

/* Message and hint as one line, which the caller frees. */
char *op_error_text(const struct op_error *error);
void op_error_destroy(struct op_error *error);
void op_error_clear(struct op_error **error);
/* Destroys an error that does not matter, and tells whether there was one. */
bool op_failed(struct op_error *error);

#endif
