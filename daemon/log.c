#include "daemon/log.h"

#include "libop/file.h"
#include "libop/text.h"

#include <stdarg.h>
#include <unistd.h>

enum { MAX_LOG = 256 << 10 };

/* Whether stderr is a file of our own; the process has only the one. */
static bool is_bounded;

void opd_log_bound(void)
{
	is_bounded = true;
}

void opd_log(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	OP_FREE char *text = op_format_list(format, args);
	va_end(args);
	if (is_bounded && lseek(STDERR_FILENO, 0, SEEK_END) > MAX_LOG && ftruncate(STDERR_FILENO, 0) == 0)
		fputs("(earlier lines have been dropped)\n", stderr);
	op_print_line(stderr, "%s opscoped: %s", op_format_time(op_now(CLOCK_REALTIME)).text, text);
}
