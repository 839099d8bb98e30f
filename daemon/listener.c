#include "daemon/listener.h"

#include "libdb/sharing.h"
#include "libop/control.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

struct op_error *opd_listen(const struct odb_store *store, int *listener)
{
	struct sockaddr_un address = op_control_address(store->top);
	OP_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	unlinkat(store->top, OP_CONTROL_SOCKET, 0);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    fchmodat(store->top, OP_CONTROL_SOCKET, odb_store_file_mode(store) & S_IRGRP ? 0660 : 0600, 0) ||
	    listen(fd, SOMAXCONN))
		return op_error_hint(op_fail_errno(errno, "cannot listen on %s/" OP_CONTROL_SOCKET, store->path),
		                     "Choose a --session-dir on a file system that can hold sockets.");
	*listener = op_take_fd(&fd);
	return NULL;
}

void opd_stop_listening(const struct odb_store *store, int *listener)
{
	if (*listener >= 0)
		unlinkat(store->top, OP_CONTROL_SOCKET, 0);
	op_cleanup_close(listener);
}

static struct op_error *read_request(int client, struct opd_request *request)
{
	static const char *const verbs[OPD_VERBS + 1] = { "status", "snapshot", "dump", "reset", "save", "stop" };
	struct timeval to_ask = { .tv_sec = 1 }, to_listen = { .tv_sec = 10 };
	struct ucred peer;
	socklen_t size = sizeof(peer);
	char line[NAME_MAX + 16] = "", *rest = line;
	unsigned verb = 0;

	setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &to_ask, sizeof(to_ask));
	setsockopt(client, SOL_SOCKET, SO_SNDTIMEO, &to_listen, sizeof(to_listen));
	if (recv(client, line, sizeof(line) - 1, 0) <= 0 || !op_ends_with(line, "\n"))
		return op_fail("the request is not one line");
	line[strlen(line) - 1] = 0;
	OP_TRY(op_parse_choice(strsep(&rest, " "), verbs, &verb));
	/* Whoever can reach the socket can read the store. */
	if (getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &size) ||
	    (peer.uid && peer.uid != geteuid() && verb > OPD_SNAPSHOT))
		return op_error_hint(op_fail("the daemon belongs to another user"), "Run as root.");
	*request = (struct opd_request){ .verb = verb, .argument = xstrdup(rest ? rest : "") };
	return NULL;
}

bool opd_accept(int listener, struct opd_request *request)
{
	OP_CLOSE int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	if (client < 0)
		return false;
	OP_ERROR struct op_error *error = read_request(client, request);
	if (error)
		op_failed(op_control_answer(client, error));
	else
		request->client = op_take_fd(&client);
	return !error;
}
