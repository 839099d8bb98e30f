#include "libop/control.h"

#include "libop/file.h"
#include "libop/text.h"

#include <errno.h>
#include <sys/socket.h>

enum { MAX_ANSWER = 1 << 30, PATIENCE_SECONDS = 120 };

struct sockaddr_un op_control_address(int store)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" OP_CONTROL_SOCKET, store);
	return address;
}

struct op_error *op_control_receive(int fd, struct op_buffer *body)
{
	OP_BUFFER struct op_buffer answer = { 0 };
	OP_ERROR struct op_error *cut = op_read_all(fd, MAX_ANSWER, &answer);
	const char *text = op_buffer_text(&answer), *rest;

	if ((rest = op_after(text, OP_CONTROL_ERROR)))
		return op_fail("%s", rest);
	if (cut && cut->errnum == EAGAIN)
		return op_error_hint(op_fail("the daemon has not answered in %d seconds", PATIENCE_SECONDS),
		                     "Check whether it is suspended, or its disk hangs.");
	if (cut || !(rest = op_after(text, OP_CONTROL_OK)))
		return op_error_hint(op_fail_errno(ECONNRESET, "the daemon ended before it answered"),
		                     "See opscope/log in the session directory.");
	op_write_bytes(body, rest, answer.count - (rest - text));
	return NULL;
}

struct op_error *op_control_ask(int store, const char *request, bool *answered, struct op_buffer *body)
{
	OP_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	OP_FREE char *line = op_format("%s\n", request);
	struct sockaddr_un address = op_control_address(store);
	struct timeval patience = { .tv_sec = PATIENCE_SECONDS };

	*answered = false;
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)))
		return errno == ENOENT || errno == ECONNREFUSED ? NULL
		                                                : op_fail_errno(errno, "cannot reach the daemon");
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	/* A daemon that refuses us hangs up at once; its answer says more than this call's error. */
	send(fd, line, strlen(line), MSG_NOSIGNAL);
	*answered = true;
	return op_control_receive(fd, body);
}

struct op_error *op_control_answer(int fd, const struct op_error *error)
{
	OP_FREE char *text = error ? op_error_text(error) : NULL;
	OP_FREE char *answer = op_format("%s%s", error ? OP_CONTROL_ERROR : OP_CONTROL_OK, error ? text : "");

	return op_write_all(fd, answer, strlen(answer));
}
