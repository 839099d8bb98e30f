/*
 * What can be told of a file's code without unwind tables, from its symbols and first instructions. A frame
 * pointer is followed only from a function that sets it: any other still holds an ancestor's.
 */
#ifndef DAEMON_UNWIND_PROLOGUE_H
#define DAEMON_UNWIND_PROLOGUE_H

#include "daemon/unwind/rules.h"

/* Fills in the rules' lists of roots and stack switches. Go's tables describe neither. */
void opd_find_runtime_functions(struct opd_rules *rules);
/* `fd` is the image's file. */
bool opd_is_one_function(struct opd_rules *rules, int fd, uint64_t offset, uint64_t other_offset);
struct opd_rule opd_rule_from_prologue(struct opd_rules *rules, int fd, uint64_t address, uint64_t offset);

#endif
