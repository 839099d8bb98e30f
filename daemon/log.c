#include "daemon/log.h"

#include "libop/file.h"
#include "libop/text.h"

#include <stdarg.h>

void opd_log(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	OP_FREE char *text = op_format_list(format, args);
	va_end(args);
	op_print_line(stderr, "%s opscoped: %s", op_format_time(op_now(CLOCK_REALTIME)).text, text);
}
