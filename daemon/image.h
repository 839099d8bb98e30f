/*
 * One version of an image while the daemon runs. Samples are counted against it at once; the keeper's
 * thread works out its identity later, before it takes any batch that refers to it.
 */
#ifndef DAEMON_IMAGE_H
#define DAEMON_IMAGE_H

#include "libdb/image.h"

#include <stdatomic.h>

struct opd_image {
	atomic_uint references;
	atomic_bool spoilt;      /* the keeper could not read or keep the file as it was: look at it again */
	struct odb_image record; /* once handed to the keeper, only kind and path may be read elsewhere */

	/* The recorder's. */
	uint64_t batch; /* the last one that it had samples in */
	uint32_t database;
	bool selected; /* by --image */

	/* The unwinder's, which holds a reference while they are loaded. */
	struct {
		struct opd_rules *rules;
		bool loaded;
		unsigned idle; /* sweeps since their last use */
	} unwinding;
};

struct opd_images {
	struct opd_image **items;
	size_t count, room;
};

struct opd_image *opd_image_create(enum odb_image_kind kind, const char *path);
/* Both pass NULL through. */
struct opd_image *opd_image_retain(struct opd_image *image);
void opd_image_release(struct opd_image *image);
void opd_images_deinit(struct opd_images *images);

#endif
