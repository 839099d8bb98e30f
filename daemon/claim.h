/* Who may change a store: the daemon that holds its lock, or else whoever takes the lock. */
#ifndef DAEMON_CLAIM_H
#define DAEMON_CLAIM_H

#include "libdb/store.h"

/*
 * Sends `request` to the store's daemon, or takes the lock if none runs; *answered tells which. It waits
 * for a daemon that is just starting or ending.
 */
struct op_error *opd_ask_or_lock(struct odb_store *store, const char *request, bool *answered, struct op_buffer *body);

#endif
