#include "libop/error.h"

#include <ctype.h>
#include <stdarg.h>

#define FORMATTED(format)                                   \
	__extension__({                                     \
		va_list args;                               \
		va_start(args, format);                     \
		char *text_ = op_format_list(format, args); \
		va_end(args);                               \
		text_;                                      \
	})

static struct op_error *create(bool usage, int errnum, char *message)
{
	struct op_error *error = xcalloc(1, sizeof(*error));

	error->usage = usage;
	error->errnum = errnum;
	error->message = message;
	return error;
}

struct op_error *op_fail(const char *format, ...)
{
	return create(false, 0, FORMATTED(format));
}

struct op_error *op_fail_usage(const char *format, ...)
{
	return create(true, 0, FORMATTED(format));
}

struct op_error *op_fail_errno(int errnum, const char *format, ...)
{
	OP_FREE char *what = FORMATTED(format);
	const char *why = strerror(errnum);

	return create(false, errnum, op_format("%s%s%c%s", what, *what ? ": " : "", tolower(*why), why + 1));
}

struct op_error *op_error_prefix(struct op_error *error, const char *format, ...)
{
	if (error) {
		OP_FREE char *prefix = FORMATTED(format);

		op_replace(&error->message, op_format("%s: %s", prefix, error->message));
	}
	return error;
}

struct op_error *op_error_hint(struct op_error *error, const char *format, ...)
{
	if (error)
		op_replace(&error->hint, FORMATTED(format));
	return error;
}

struct op_error *op_error_usage(struct op_error *error, bool usage)
{
	if (error)
		error->usage = usage;
	return error;
}

char *op_error_text(const struct op_error *error)
{
	return error->hint ? op_format("%s. %s", error->message, error->hint) : xstrdup(error->message);
}

void op_error_destroy(struct op_error *error)
{
	if (!error)
		return;
	free(error->message);
	free(error->hint);
	free(error);
}

void op_error_clear(struct op_error **error)
{
	op_error_destroy(*error);
	*error = NULL;
}

bool op_failed(struct op_error *error)
{
	bool failed = error != NULL;

	op_error_destroy(error);
	return failed;
}
