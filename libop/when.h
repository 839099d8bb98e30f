/* Points in time as people type them. doc/output.md lists the forms. */
#ifndef LIBOP_WHEN_H
#define LIBOP_WHEN_H

#include "libop/text.h"

/*
 * All times are UTC nanoseconds. The text is in local time unless it has a zone. A time of day without a date is the
 * last one up to `now`, or the first one after `after` if that is not 0. Every error is a usage error.
 */
struct op_error *op_parse_when(const char *text, uint64_t now, uint64_t after, uint64_t *when);
/* A duration with a unit, which may be spelt out or come in parts: 15m, "2 hours", 1h30m. */
bool op_parse_interval(const char *text, uint64_t *nanoseconds);

#endif
