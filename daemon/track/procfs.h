/* Parsers for /proc, through the host. */
#ifndef DAEMON_TRACK_PROCFS_H
#define DAEMON_TRACK_PROCFS_H

#include "daemon/track/host.h"

struct opd_listed_map {
	struct opd_map map;
	bool executable;
};

struct opd_listed_maps {
	struct opd_listed_map *items;
	size_t count, room;
	char *text; /* holds the paths */
};

#define OPD_LISTED_MAPS OP_AUTO(opd_listed_maps_deinit)

/* False if the task is gone. A kernel thread, or a zombie, has no mappings. */
bool opd_read_maps(struct opd_host *host, uint32_t tid, struct opd_listed_maps *maps);
void opd_listed_maps_deinit(struct opd_listed_maps *maps);
bool opd_read_credentials(struct opd_host *host, uint32_t tid, struct opd_credentials *credentials);
/* For OPD_PROCESSES and OPD_THREADS. */
void opd_read_ids(struct opd_host *host, enum opd_host_text what, uint32_t pid, struct op_numbers *ids);

#endif
