/* A rule from the code itself, on an architecture that can read ahead to the function's return. */
#ifndef DAEMON_UNWIND_EPILOGUE_H
#define DAEMON_UNWIND_EPILOGUE_H

#include "daemon/unwind/rules.h"

/* `fd` is the image's file. `rule` comes as the tables have it, and stays so if no return is found. */
void opd_rule_from_epilogue(struct opd_rules *rules, int fd, uint64_t offset, bool in_delay_slot,
                            struct opd_rule *rule);

#endif
