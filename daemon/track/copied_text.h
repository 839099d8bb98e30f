/*
 * Programs that copy their own text onto huge pages leave anonymous memory where their file was. A JIT that
 * reuses a closed library's address looks the same, so the memory is compared with the file.
 */
#ifndef DAEMON_TRACK_COPIED_TEXT_H
#define DAEMON_TRACK_COPIED_TEXT_H

#include "daemon/track/files.h"

/* If the anonymous mapping at `address` is a copy of the file around it, maps that file there instead. */
void opd_reclaim_copied_text(struct opd_files *files, uint32_t tid, struct opd_space *space, uint64_t address);

#endif
