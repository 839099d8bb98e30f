/*
 * The thread that does the slow work, so that the rings never wait for it: identifying and keeping
 * images, holding the open window, sealing it, and answering control requests. Jobs run in order.
 */
#ifndef DAEMON_KEEPER_H
#define DAEMON_KEEPER_H

#include "daemon/config.h"
#include "daemon/image.h"
#include "libdb/names.h"

#include <sys/stat.h>

/* The daemon runs at this nice value, if it may and was given no other, so that a busy CPU does not overflow the rings.
 */
enum { OPD_URGENCY = -10 };

struct opd_keeper;

/* The samples since the last batch. Its databases have no image records yet: `images` runs parallel to them. */
struct opd_batch {
	struct odb_window window;
	struct opd_images images;
};

enum opd_verb { OPD_TELL_STATUS, OPD_SNAPSHOT, OPD_DUMP, OPD_RESET, OPD_SAVE, OPD_STOP, OPD_VERBS };

/* What to do once a batch has joined the open window. */
struct opd_request {
	enum opd_verb verb;
	int client;               /* gets the answer; -1 if nobody asked */
	char *argument;           /* OPD_SAVE: the name */
	struct opd_images in_use; /* OPD_RESET: what may be sampled again, and so stays kept */
};

/* Both are borrowed, and `store` is the keeper's alone until it is destroyed. */
struct op_error *opd_keeper_create(struct odb_store *store, const struct opd_config *config,
                                   struct opd_keeper **keeper);
/* Finishes the queued jobs. It does not seal. */
void opd_keeper_destroy(struct opd_keeper *keeper);

/* Takes over `fd`. `status` is how the file looked when it was sampled; NULL if it cannot change. */
void opd_keeper_identify(struct opd_keeper *keeper, struct opd_image *image, int fd, const struct stat *status,
                         bool at_path);
/* Takes over the content of `names`. */
void opd_keeper_keep_symbols(struct opd_keeper *keeper, struct opd_image *image, struct odb_names *names);
/* Takes over the content of both. */
void opd_keeper_submit(struct opd_keeper *keeper, struct opd_batch *batch, struct opd_request *request);
/* Waits for all jobs, and tells whether the last request succeeded. */
bool opd_keeper_wait(struct opd_keeper *keeper);

/* Whether two looks at an inode show the same content. */
bool opd_same_content(const struct stat *before, const struct stat *after);

#endif
