/* A rule for code without unwind tables, on an architecture that can read ahead to the function's return. */
#ifndef DAEMON_UNWIND_EPILOGUE_H
#define DAEMON_UNWIND_EPILOGUE_H

#include "daemon/unwind/rules.h"

/* `fd` is the image's file. */
struct opd_rule opd_rule_from_epilogue(struct opd_rules *rules, int fd, uint64_t offset);

#endif
