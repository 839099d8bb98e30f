/*
 * From mappings to image versions.
 *
 * A file is pinned, by opening it, as soon as it is mapped, so that it can still be read when its first
 * sample is handled. A sample goes to the file's content as it is now, provided that the inode has not
 * changed since the sample was taken. Otherwise it gets no name.
 */
#ifndef DAEMON_TRACK_FILES_H
#define DAEMON_TRACK_FILES_H

#include "daemon/keeper.h"
#include "daemon/track/host.h"
#include "daemon/track/space.h"

#define OPD_ANONYMOUS_PATH "[anon]"

struct opd_files {
	struct opd_host *host;
	struct opd_keeper *keeper;
	struct htab *backings;
	OP_VEC(struct opd_backing *) pinned; /* oldest first */
	size_t max_pins;
	uint64_t round;
};

void opd_files_init(struct opd_files *files, struct opd_host *host, struct opd_keeper *keeper);
void opd_files_deinit(struct opd_files *files);

/* The mapping for a record, with its references. `fresh`: the task has only just made it. */
struct opd_mapping opd_files_mapping(struct opd_files *files, uint32_t tid, const struct opd_map *map, bool fresh);
bool opd_is_file_path(const char *path);
/* The image that a sample at `time` ran in. Borrowed; never NULL. */
struct opd_image *opd_files_bind(struct opd_files *files, uint32_t tid, struct opd_mapping *mapping, uint64_t time);

/* Call after each drain: lets go of old pins, which would keep a file system from being unmounted. */
void opd_files_tick(struct opd_files *files);
/* Forgets files that nothing has mapped for a while. */
void opd_files_sweep(struct opd_files *files);
/* Appends a reference to each file's latest version. */
void opd_files_images(const struct opd_files *files, struct opd_images *images);

#endif
