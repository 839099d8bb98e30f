/* opctl --check: what this kernel and these binaries allow, with the fix for each gap. */
#ifndef DAEMON_CHECK_H
#define DAEMON_CHECK_H

#include "libop/error.h"

#include <stdio.h>

enum opd_verdict {
	OPD_FINE,
	OPD_ABSENT,  /* worth knowing, and nothing to mend */
	OPD_LIMITED, /* profiling works, but shows less */
	OPD_FAILED,  /* profiling cannot work */
};

struct opd_check {
	FILE *out;
	unsigned failures;
};

/* `fix` may be NULL. */
void opd_check_line(struct opd_check *check, enum opd_verdict verdict, const char *topic, const char *fix,
                    const char *format, ...) OP_PRINTF(5);
/* Takes over the error. */
void opd_check_error(struct opd_check *check, enum opd_verdict verdict, const char *topic, struct op_error *error);

void opd_check_kernel(struct opd_check *check);
void opd_check_binary(struct opd_check *check, const char *path);

#endif
