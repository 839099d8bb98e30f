/* The daemon's log: stderr, which is SESSION_DIR/opscope/log once opctl has started it. */
#ifndef DAEMON_LOG_H
#define DAEMON_LOG_H

#include "libop/error.h"

void opd_log(const char *format, ...) OP_PRINTF(1);
/* From now on, the log begins afresh when it has grown large. */
void opd_log_bound(void);

#endif
