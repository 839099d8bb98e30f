/* Control groups as people know them: by systemd unit or container, more than by path. */
#ifndef LIBOP_CGROUP_H
#define LIBOP_CGROUP_H

#include "libop/memory.h"

/*
 * "nginx.service", "docker:0123456789ab", "pod:UID/containerd:0123456789ab", or else the path. Two paths may have one
 * name. The caller frees it.
 */
char *op_cgroup_name(const char *path);
/*
 * Whether a pattern is the cgroup or one above it. It is a glob or a literal for a path (which may begin with the
 * mount point), for one component, for a unit with or without ".service", or for a name; or 12 or more digits of a
 * container's ID.
 */
bool op_cgroup_matches(const struct op_strings *patterns, const char *path);

#endif
