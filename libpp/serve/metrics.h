/* A session's state in Prometheus' text format. doc/serving.md lists the metrics. */
#ifndef LIBPP_SERVE_METRICS_H
#define LIBPP_SERVE_METRICS_H

#include "libdb/session.h"

/* It names no code, so any number of threads may be in it. */
struct op_error *pp_metrics_write(FILE *out, const struct odb_origin *origin, uint64_t now);

#endif
