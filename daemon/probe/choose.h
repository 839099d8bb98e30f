/* From --probe and --locks to the sites. It parses binaries, so it runs without privileges. */
#ifndef DAEMON_PROBE_CHOOSE_H
#define DAEMON_PROBE_CHOOSE_H

#include "daemon/probe/probes.h"
#include "libop/arch.h"

struct op_error *opd_choose_probes(const struct opd_config *config, struct opd_host *host, const struct op_arch *arch,
                                   struct opd_probes *probes, struct op_strings *notes);

#endif
