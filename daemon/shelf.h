/* Identifies sampled images, and puts what is kept of them into the store. It runs on the keeper's thread. */
#ifndef DAEMON_SHELF_H
#define DAEMON_SHELF_H

#include "daemon/keeper.h"
#include "libdb/kept.h"

/* An image to keep: an open file, or the kernel's symbols. */
struct opd_shelf_item {
	struct opd_image *image;
	int fd; /* -1 for symbols */
	struct stat status;
	bool may_change, at_path;
	struct odb_names names;
};

struct opd_shelf {
	struct odb_store *store;
	enum opd_keep keep;
	struct odb_retention *retention;
	struct opd_images in_use; /* all that have been identified, for as long as anything else holds them */
	OP_VEC(struct opd_shelf_item) waiting; /* for room on the disk */
	struct opd_images unkept;              /* those that found no place to wait */
};

/* Takes over the item. */
void opd_shelf_add(struct opd_shelf *shelf, struct opd_shelf_item *item);
void opd_shelf_sweep(struct opd_shelf *shelf);
void opd_shelf_retry(struct opd_shelf *shelf);
void opd_shelf_deinit(struct opd_shelf *shelf);

#endif
