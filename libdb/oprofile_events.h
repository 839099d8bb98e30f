/* What OProfile's session says of its CPU, its events and its losses. */
#ifndef LIBDB_OPROFILE_EVENTS_H
#define LIBDB_OPROFILE_EVENTS_H

#include "libdb/oprofile_file.h"
#include "libdb/oprofile_path.h"
#include "libdb/window.h"
#include "libop/tree.h"

/* The name of the event where there were no counters. */
#define ODB_OPROFILE_TIMER "TIMER"

void odb_oprofile_set_facts(struct odb_window *window, const struct odb_oprofile_header *header);
/* Returns the event's index. The facts must be set. */
uint32_t odb_oprofile_add_event(struct odb_window *window, const struct odb_oprofile_path *path,
                                const struct odb_oprofile_header *header);
/* Takes in one file below the session's stats/, once the events are known. */
void odb_oprofile_add_statistic(struct odb_window *window, const struct op_tree *tree, const char *path);

#endif
