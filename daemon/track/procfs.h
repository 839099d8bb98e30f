/* Parsers for /proc, which most of them read through the host. */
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
/* Takes over `text`, which may be NULL. */
void opd_parse_maps(char *text, struct opd_listed_maps *maps);
void opd_listed_maps_deinit(struct opd_listed_maps *maps);
bool opd_read_credentials(struct opd_host *host, uint32_t tid, struct opd_credentials *credentials);
/* For OPD_PROCESSES and OPD_THREADS. */
void opd_read_ids(struct opd_host *host, enum opd_host_text what, uint32_t pid, struct op_numbers *ids);
/* In a task's status: the last number on the line that starts with `key`, such as "\nUid:". */
bool opd_status_number(const char *status, const char *key, uint32_t *number);
/* In a task's stat: the field so many after the name, or NULL. */
const char *opd_stat_field(const char *figures, int index);

/* These two read /proc themselves. A process runs until its last thread has ended. */
struct op_error *opd_list_threads(uint32_t pid, struct op_numbers *tids);
bool opd_is_running(uint32_t pid);

#endif
