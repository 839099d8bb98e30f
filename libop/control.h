/*
 * The daemon's control socket, SESSION_DIR/opscope/control.
 *
 * A client sends one line, "VERB[ ARGUMENT]\n". The daemon answers "ok\n" and a body, or
 * "error\n" and a message, and closes. The verbs are status, snapshot, dump, reset, save and stop.
 */
#ifndef LIBOP_CONTROL_H
#define LIBOP_CONTROL_H

#include "libop/bytes.h"
#include "libop/error.h"

#include <sys/un.h>

#define OP_CONTROL_SOCKET "control"
#define OP_CONTROL_OK "ok\n"
#define OP_CONTROL_ERROR "error\n"

/* The socket's address, short however long the directory's path is. `store` must stay open. */
struct sockaddr_un op_control_address(int store);
/* If no daemon listens, *answered is false and that is no error. */
struct op_error *op_control_ask(int store, const char *request, bool *answered, struct op_buffer *body);
/* Reads an answer in this protocol from any stream. */
struct op_error *op_control_receive(int fd, struct op_buffer *body);
/* Starts an answer: the error and its message, or "ok" for the caller to follow with a body. */
struct op_error *op_control_answer(int fd, const struct op_error *error);

#endif
