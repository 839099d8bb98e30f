/* An address space: sorted, disjoint mappings. The kernel reports no unmap, so a new mapping trims older ones. */
#ifndef DAEMON_TRACK_SPACE_H
#define DAEMON_TRACK_SPACE_H

#include "daemon/image.h"

#include <sys/stat.h>

enum opd_backing_kind {
	OPD_BACKED_BY_FILE,
	OPD_BACKED_BY_VDSO,
	OPD_BACKED_BY_IMAGE, /* known from the start: anonymous memory, the kernel, a module */
	OPD_BACKED_BY_NAME,  /* one function of generated code */
};

/* What lies behind mappings. For a file it is an inode under a path, whose content may change. */
struct opd_backing {
	unsigned references;
	enum opd_backing_kind kind;
	char *name;               /* the path without " (deleted)", or the function's name */
	struct opd_image *latest; /* the version last seen, or NULL */

	/* For files (files.c). */
	char *path; /* as the kernel gave it */
	uint64_t device, inode, generation;
	int pin; /* an open descriptor, or -1 */
	bool at_path, named;
	uint64_t pinned_at, used_at; /* CLOCK_MONOTONIC; the first is renewed by samples */
	struct stat status;          /* of `latest` */
	uint64_t checked_in;         /* the last round in which `status` held */
	uint64_t holds_since;        /* as records give times */
	bool was_rewritten;          /* its size or mtime differs from the version before */
	struct opd_image *nameless;  /* stands in while the file cannot be read */
	uint64_t failed_in;          /* the round of the last failure to open it */
	uint32_t failed_for;         /* and the task that it was tried through */
};

struct opd_mapping {
	uint64_t start, end;
	uint64_t offset; /* of `start` in the image */
	uint64_t since;  /* it says nothing about earlier samples */
	struct opd_backing *backing;
	struct opd_image *image; /* the version that it shows; NULL until it is sampled */
	uint64_t batch;          /* the last one that recorded it */
	bool may_be_copy;        /* anonymous, but where a file's text was or should be */
};

struct opd_space {
	struct opd_mapping *items;
	size_t count, room;
};

/* Takes over the reference to `image`, which may be NULL. */
struct opd_backing *opd_backing_create(enum opd_backing_kind kind, const char *name, struct opd_image *image);
/* Both pass NULL through. */
struct opd_backing *opd_backing_retain(struct opd_backing *backing);
void opd_backing_release(struct opd_backing *backing);

/* Where an address that the mapping holds lies in its image. */
static inline uint64_t opd_mapping_offset(const struct opd_mapping *mapping, uint64_t address)
{
	return address - mapping->start + mapping->offset;
}

void opd_mapping_release(const struct opd_mapping *mapping);
/* Takes over the mapping's references. Without a backing, it only clears the range. */
void opd_space_map(struct opd_space *space, struct opd_mapping mapping);
/* The pointer lasts until the space changes. */
struct opd_mapping *opd_space_find(const struct opd_space *space, uint64_t address);
void opd_space_copy(struct opd_space *to, const struct opd_space *from);
/* Appends a reference to each image that a mapping is bound to. */
void opd_space_images(const struct opd_space *space, struct opd_images *images);
void opd_space_deinit(struct opd_space *space);

#endif
