#include "daemon/privilege/broker.h"

#include "libop/file.h"

#include <errno.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <unistd.h>

/* Returns the descriptor, or -1 with answer->errnum set. */
static int ask(struct opd_host *host, const struct opd_question *question, struct opd_answer *answer)
{
	int socket = ((struct opd_broker_client *)host)->socket, fd = -1;
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control;
	struct iovec content = { answer, sizeof(*answer) };
	struct msghdr message = {
		.msg_iov = &content, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof(control)
	};
	size_t size = offsetof(struct opd_question, path) + strlen(question->path);

	*answer = (struct opd_answer){ .errnum = EPIPE };
	if (TEMP_FAILURE_RETRY(send(socket, question, size, MSG_NOSIGNAL)) < 0 ||
	    TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC)) <= 0)
		return -1;
	if (message.msg_controllen >= CMSG_LEN(sizeof(int)))
		memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	else if (!answer->errnum)
		answer->errnum = EMFILE;
	return fd;
}

static int ask_about(struct opd_host *host, enum opd_question_type type, uint32_t tid, const struct opd_map *map,
                     const struct op_segment *part, struct opd_answer *answer)
{
	struct opd_question question = { type, 0, tid, map->start, map->size, map->device, map->inode };

	if (part)
		question.part = *part;
	snprintf(question.path, sizeof(question.path), "%s", map->path);
	return ask(host, &question, answer);
}

static FILE *read_text(struct opd_host *host, enum opd_host_text what, uint32_t tid)
{
	struct opd_answer answer;
	OP_CLOSE int fd = ask(host, &(struct opd_question){ .type = OPD_ASK_TEXT, .text = what, .tid = tid }, &answer);
	FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");

	if (stream)
		op_take_fd(&fd);
	return stream;
}

static struct op_error *open_mapped(struct opd_host *host, uint32_t tid, const struct opd_map *map,
                                    struct opd_opened *opened)
{
	struct opd_answer answer;
	int fd = ask_about(host, OPD_ASK_MAPPED_FILE, tid, map, NULL, &answer);

	*opened = (struct opd_opened){ fd, answer.at_path, answer.literal };
	if (answer.errnum == ENOENT)
		return op_fail("its path no longer led to the mapped file, and the process was gone or out of reach");
	return fd < 0 ? op_fail_errno(answer.errnum, "its file could not be opened") : NULL;
}

static struct op_error *open_vdso(struct opd_host *host, uint32_t tid, const struct opd_map *map, int *fd)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes the address as a number */
	const void *ours = (const void *)getauxval(AT_SYSINFO_EHDR);
	bool same_width = (map->start > UINT32_MAX) == (sizeof(ours) > 4);
	struct opd_answer answer;

	/* Our own copy outlasts any process, and no debugger has written to it. */
	*fd = ours && same_width
	              ? ask_about(host, OPD_ASK_VDSO, getpid(),
	                          &(struct opd_map){ .start = (uintptr_t)ours, .size = map->size, .path = "" }, NULL,
	                          &answer)
	              : -1;
	if (*fd < 0)
		*fd = ask_about(host, OPD_ASK_VDSO, tid, map, NULL, &answer);
	return *fd < 0 ? op_fail("it could not be copied from the process") : NULL;
}

static int open_tmp(struct opd_host *host, uint32_t tid)
{
	struct opd_answer answer;

	return ask(host, &(struct opd_question){ .type = OPD_ASK_TMP, .tid = tid }, &answer);
}

static int open_perf_map(struct opd_host *host, int tmp, uint32_t own_pid)
{
	struct opd_question question = {
		.type = OPD_ASK_PERF_MAP, .tid = getpid(), .own_pid = own_pid, .directory = tmp
	};
	struct opd_answer answer;

	return ask(host, &question, &answer);
}

static bool has_copy(struct opd_host *host, uint32_t tid, const struct opd_map *map, const struct op_segment *part)
{
	struct opd_answer answer;
	OP_CLOSE int fd = ask_about(host, OPD_ASK_COPY, tid, map, part, &answer);

	return fd >= 0;
}

static bool is_alive(struct opd_host *host, uint32_t tid)
{
	return kill((pid_t)tid, 0) == 0 || errno != ESRCH;
}

void opd_broker_client_init(struct opd_broker_client *client, int socket)
{
	client->host = (struct opd_host){
		.read = read_text,
		.open_mapped = open_mapped,
		.open_vdso = open_vdso,
		.open_tmp = open_tmp,
		.open_perf_map = open_perf_map,
		.has_copy = has_copy,
		.is_alive = is_alive,
	};
	client->socket = socket;
}

void opd_broker_allow_event(struct opd_broker_client *client, const struct perf_event_attr *attr)
{
	struct opd_answer answer;

	ask(&client->host, &(struct opd_question){ .type = OPD_ALLOW_EVENT, .attr = *attr }, &answer);
}

int opd_broker_open_event(struct opd_broker_client *client, size_t event, unsigned cpu)
{
	struct opd_answer answer;
	int fd = ask(&client->host, &(struct opd_question){ .type = OPD_ASK_EVENT, .event = event, .cpu = cpu },
	             &answer);

	errno = answer.errnum;
	return fd;
}
