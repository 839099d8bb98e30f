/*
 * Where an archive's files go: a directory, one tar file, or nowhere for a dry run. It never replaces
 * anything, it is private to its owner, and unless it is finished it leaves nothing behind.
 */
#ifndef LIBPP_ARCHIVE_BUNDLE_H
#define LIBPP_ARCHIVE_BUNDLE_H

#include "libop/error.h"

#include <sys/stat.h>

struct pp_bundle;

/* The path's ending says whether it is a tar file, and how it is compressed. NULL writes nothing. */
struct op_error *pp_bundle_create(const char *path, struct pp_bundle **bundle);
void pp_bundle_destroy(struct pp_bundle *bundle);

/* Whether a file can go at this normal, absolute path: no other is there, or above or below it. */
bool pp_bundle_has_room(const struct pp_bundle *bundle, const char *path);
/* Copies all of `fd`, with the mtime and at most the mode of `like`. */
struct op_error *pp_bundle_add(struct pp_bundle *bundle, const char *path, int fd, const struct stat *like);
struct op_error *pp_bundle_finish(struct pp_bundle *bundle);

#endif
