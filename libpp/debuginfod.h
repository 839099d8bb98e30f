/* Files from the servers in DEBUGINFOD_URLS. The client library is loaded on demand, since it is slow to start. */
#ifndef LIBPP_DEBUGINFOD_H
#define LIBPP_DEBUGINFOD_H

#include "libop/elf_file.h"

struct pp_debuginfod;

/* NULL if no server is set. */
struct pp_debuginfod *pp_debuginfod_create(void);
void pp_debuginfod_destroy(struct pp_debuginfod *client);
struct op_error *pp_debuginfod_fetch(struct pp_debuginfod *client, const struct op_identity *build_id, bool executable,
                                     int *fd);

#endif
