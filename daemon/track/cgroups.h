/*
 * Which cgroup a sample is in.
 *
 * Since Linux 5.7, a sample has the ID of its cgroup v2, and a new cgroup is announced, so that a task's is known
 * even after it has gone. Otherwise, and for v1, /proc is read: once a second for a process that is being sampled,
 * and for its parent if it has ended.
 */
#ifndef DAEMON_TRACK_CGROUPS_H
#define DAEMON_TRACK_CGROUPS_H

#include "daemon/track/host.h"

struct opd_cgroups {
	struct opd_host *host;
	struct op_intern paths;
	struct odb_counts ids; /* to a path plus one, as the count */
	uint64_t era;          /* it changes when the tables are emptied */
	bool exist, has_v1;
};

/* What a process remembers of the last look. All zeroes to begin with. */
struct opd_membership {
	const char *path;
	uint64_t era, id, read_at;
	uint32_t parent;
	unsigned agreements; /* looks in a row that found the same path; each doubles the time until the next */
};

void opd_cgroups_init(struct opd_cgroups *cgroups, struct opd_host *host);
void opd_cgroups_announce(struct opd_cgroups *cgroups, uint64_t id, const char *path);
/* The path, or NULL if the machine has no cgroups. Within an era, equal paths are equal pointers. */
const char *opd_cgroup_of(struct opd_cgroups *cgroups, struct opd_membership *member, const struct opd_record *sample);
/* Empties the tables if cgroups that come and go have filled them. */
void opd_cgroups_sweep(struct opd_cgroups *cgroups);
void opd_cgroups_deinit(struct opd_cgroups *cgroups);

#endif
