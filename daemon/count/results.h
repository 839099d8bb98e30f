/* The counters' latest readings, scaled to the whole time, in OProfile's long or brief layout. */
#ifndef DAEMON_COUNT_RESULTS_H
#define DAEMON_COUNT_RESULTS_H

#include "daemon/count/counters.h"

struct opd_results_layout {
	struct op_strings labels; /* one for each event */
	const char *subject;      /* such as "the whole system" */
	bool brief, separate;
	uint64_t interval; /* in nanoseconds; 0: there is one result, at the end */
};

/* `elapsed` is the nanoseconds since counting began. */
void opd_print_results(FILE *out, const struct opd_results_layout *layout, const struct opd_counters *counters,
                       uint64_t elapsed);

#endif
