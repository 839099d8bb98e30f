/* The hosts that a profile comes from. A host is known by its name alone. */
#ifndef LIBPP_HOSTS_H
#define LIBPP_HOSTS_H

#include "libdb/window.h"

/* For each host, by name, the sum of its windows' manifests. */
struct pp_hosts {
	struct odb_window *items;
	size_t count, room;
};

/* "(unknown)" if the window does not say. */
const char *pp_host_name(const struct odb_window *window);
void pp_hosts_add(struct pp_hosts *hosts, const struct odb_window *window);
/* Drops the facts that do not hold for every host. */
void pp_hosts_keep_common(const struct pp_hosts *hosts, struct op_facts *facts);
void pp_hosts_deinit(struct pp_hosts *hosts);

#endif
