/* The daemon's end of the control socket (libop/control.h). */
#ifndef DAEMON_LISTENER_H
#define DAEMON_LISTENER_H

#include "daemon/keeper.h"

/* The caller holds the store's lock, so a socket that is already there is a dead daemon's. */
struct op_error *opd_listen(const struct odb_store *store, int *listener);
void opd_stop_listening(const struct odb_store *store, int *listener);
/* Takes one client's request. A stranger or a bad request is answered here, and yields false. */
bool opd_accept(int listener, struct opd_request *request);

#endif
