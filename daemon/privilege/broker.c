#include "daemon/privilege/broker.h"

#include "daemon/privilege/bpf_sizes.h"
#include "daemon/source/perf_event.h"
#include "libop/file.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_VDSO = 256 << 10, MIN_COMPARED = 256 };

static void send_answer(int socket, struct opd_answer answer, int fd)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { .header = {
			      .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS } };
	struct iovec content = { &answer, sizeof(answer) };
	struct msghdr message = { .msg_iov = &content, .msg_iovlen = 1 };

	if (fd >= 0) {
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	} else if (!answer.errnum) {
		answer.errnum = ENOENT;
	}
	TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
}

static void copy_text(const char *path, enum opd_host_text what, int from, int to)
{
	char chunk[1 << 16];
	ssize_t size;

	if (what == OPD_EXECUTABLE) {
		size = readlink(path, chunk, sizeof(chunk));
		op_failed(op_write_all(to, chunk, OP_MAX(size, 0)));
	} else if (what == OPD_PROCESSES || what == OPD_THREADS) {
		OP_STRINGS struct op_strings names = { 0 };

		op_failed(op_list_directory(from, &names));
		OP_FREE char *lines = op_strings_join(&names, "\n");
		op_failed(op_write_all(to, lines, strlen(lines)));
	} else {
		/* /proc yields a page at a time, and each write wakes the worker. */
		for (size_t filled = sizeof(chunk); filled == sizeof(chunk);) {
			for (filled = 0;
			     filled < sizeof(chunk) && (size = read(from, chunk + filled, sizeof(chunk) - filled)) > 0;)
				filled += size;
			if (op_failed(op_write_all(to, chunk, filled)))
				return;
		}
	}
}

/*
 * Answers with a pipe, and returns the end to write to, or -1. A text goes through one, since older kernels check
 * privileges on each read, not on open.
 */
static int answer_with_pipe(int socket)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC)) {
		send_answer(socket, (struct opd_answer){ 0 }, -1);
		return -1;
	}
	send_answer(socket, (struct opd_answer){ 0 }, ends[0]);
	close(ends[0]);
	return ends[1];
}

static void answer_bpf_sizes(int socket)
{
	OP_CLOSE int to = answer_with_pipe(socket);

	if (to >= 0)
		opd_write_bpf_sizes(to);
}

static void answer_text(int socket, const struct opd_question *question)
{
	static const char *const names[] = {
		[OPD_PROCESSES] = "/proc",
		[OPD_THREADS] = "task",
		[OPD_MAPS] = "maps",
		[OPD_COMM] = "comm",
		[OPD_STATUS] = "status",
		[OPD_STAT] = "stat",
		[OPD_CGROUP] = "cgroup",
		[OPD_COMMAND_LINE] = "cmdline",
		[OPD_EXECUTABLE] = "exe",
		[OPD_KALLSYMS] = "/proc/kallsyms",
		[OPD_MODULES] = "/proc/modules",
		[OPD_KERNEL_NOTES] = "/sys/kernel/notes",
	};
	const char *name = names[question->text % OP_COUNT(names)];
	OP_FREE char *path = *name == '/' ? xstrdup(name) : op_format("/proc/%" PRIu32 "/%s", question->tid, name);
	OP_CLOSE int from = open(path, (name == names[OPD_EXECUTABLE] ? O_PATH | O_NOFOLLOW : O_RDONLY) | O_CLOEXEC);

	if (from < 0) {
		send_answer(socket, (struct opd_answer){ 0 }, -1);
		return;
	}

	OP_CLOSE int to = answer_with_pipe(socket);
	if (to >= 0)
		copy_text(path, question->text, from, to);
}

static bool knows_pair(const struct opd_broker *broker, uint64_t mapped, uint64_t shown)
{
	for (size_t i = 0; i < OP_COUNT(broker->devices); i++)
		if (broker->devices[i].mapped == mapped && broker->devices[i].shown == shown)
			return true;
	return false;
}

static bool links_to(const char *link, const char *path)
{
	char target[PATH_MAX] = "";
	ssize_t length = readlink(link, target, sizeof(target) - 1);

	return length > 0 && op_after(target, path) != NULL;
}

/* Opens `path` if it leads to the inode in question, else returns -1. `is_task_link`: the task itself vouches for it.
 */
static int open_if_mapped(struct opd_broker *broker, const char *path, bool is_task_link,
                          const struct opd_question *question)
{
	OP_CLOSE int fd = -1;
	struct stat status;

	if (op_failed(op_open_regular(AT_FDCWD, path, 0, &fd)) || fstat(fd, &status))
		return -1;
	/* Old kernels give no inode. overlayfs may mark its high bits. */
	if (!question->inode || (status.st_ino == question->inode && status.st_dev == question->device))
		return op_take_fd(&fd);
	if ((uint32_t)status.st_ino != (uint32_t)question->inode)
		return -1;
	if (!knows_pair(broker, question->device, status.st_dev) && is_task_link && links_to(path, question->path)) {
		size_t slot = broker->learnt++ % OP_COUNT(broker->devices);

		broker->devices[slot].mapped = question->device;
		broker->devices[slot].shown = status.st_dev;
	}
	return knows_pair(broker, question->device, status.st_dev) ? op_take_fd(&fd) : -1;
}

static bool leads_to(const char *path, const struct stat *file)
{
	struct stat status;

	return stat(path, &status) == 0 && status.st_dev == file->st_dev && status.st_ino == file->st_ino;
}

static int open_mapped_file(struct opd_broker *broker, const struct opd_question *question, struct opd_answer *answer)
{
	OP_FREE char *mapping = op_format("/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, question->tid,
	                                  question->start, question->start + question->size);
	OP_FREE char *program = op_format("/proc/%" PRIu32 "/exe", question->tid);
	OP_FREE char *inside = op_format("/proc/%" PRIu32 "/root%s", question->tid, question->path);
	int fd = question->inode || links_to(mapping, question->path) ? open_if_mapped(broker, mapping, true, question)
	                                                              : -1;
	struct stat status;

	if (fd < 0 && question->inode)
		fd = open_if_mapped(broker, program, true, question);
	if (fd < 0)
		fd = open_if_mapped(broker, inside, false, question);
	if (fd < 0)
		fd = open_if_mapped(broker, question->path, false, question);
	if (fd >= 0 && fstat(fd, &status) == 0) {
		answer->at_path = leads_to(question->path, &status);
		answer->literal = answer->at_path || leads_to(inside, &status);
	}
	return fd;
}

static int open_tmp(const struct opd_question *question)
{
	OP_FREE char *path = op_format("/proc/%" PRIu32 "/root/tmp", question->tid);

	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static int open_perf_map(const struct opd_question *question)
{
	OP_FREE char *path = op_format("/proc/%" PRIu32 "/fd/%d/perf-%" PRIu32 ".map", question->tid,
	                               question->directory, question->own_pid);
	int fd = -1;

	op_failed(op_open_regular(AT_FDCWD, path, O_NOFOLLOW, &fd));
	return fd;
}

static bool read_memory(uint32_t tid, uint64_t address, void *bytes, size_t size)
{
	OP_FREE char *path = op_format("/proc/%" PRIu32 "/mem", tid);
	OP_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);

	return memory >= 0 && !op_failed(op_read_at(memory, address, bytes, size));
}

/* Only what starts like an ELF file is handed out, so that this is no way to read any memory. */
static int copy_vdso(const struct opd_question *question)
{
	OP_FREE char *bytes = xcalloc(1, MAX_VDSO);
	int fd = -1;

	if (question->size <= MAX_VDSO && read_memory(question->tid, question->start, bytes, question->size) &&
	    memcmp(bytes, ELFMAG, SELFMAG) == 0)
		op_failed(op_memory_file(bytes, question->size, &fd));
	return fd;
}

/* A shorter comparison would prove little, and let the worker guess memory byte by byte. */
static bool is_copy(const struct opd_question *question, int fd)
{
	const struct op_segment *part = &question->part;
	char memory[OPD_MAX_COMPARED], file[OPD_MAX_COMPARED];

	return part->size >= MIN_COMPARED && part->size <= OPD_MAX_COMPARED &&
	       read_memory(question->tid, part->vma, memory, part->size) &&
	       !op_failed(op_read_at(fd, part->offset, file, part->size)) && memcmp(memory, file, part->size) == 0;
}

static void answer_event(struct opd_broker *broker, int socket, const struct opd_question *question)
{
	if (question->type == OPD_ALLOW_EVENT && !broker->has_been_asked)
		*OP_PUSH(&broker->events) = question->attr;
	if (question->type == OPD_ALLOW_EVENT || question->event >= broker->events.count) {
		send_answer(socket, (struct opd_answer){ EPERM }, -1);
		return;
	}
	struct perf_event_attr attr = opd_attr_for_cpu(broker->events.items[question->event], question->cpu);
	OP_CLOSE int fd = opd_perf_open(&attr, -1, (int)question->cpu);

	send_answer(socket, (struct opd_answer){ fd < 0 ? errno : 0 }, fd);
}

void opd_broker_deinit(struct opd_broker *broker)
{
	free(broker->events.items);
}

bool opd_broker_answer(struct opd_broker *broker, int socket)
{
	struct opd_question question = { 0 };
	struct opd_answer answer = { 0 };

	if (TEMP_FAILURE_RETRY(recv(socket, &question, sizeof(question), 0)) <= 0)
		return false;
	question.path[sizeof(question.path) - 1] = 0;
	broker->has_been_asked |= question.type != OPD_ALLOW_EVENT;
	if (question.type >= OPD_ALLOW_EVENT) {
		answer_event(broker, socket, &question);
		return true;
	}
	if (question.type == OPD_ASK_TEXT) {
		if (question.text == OPD_BPF_SIZES)
			answer_bpf_sizes(socket);
		else
			answer_text(socket, &question);
		return true;
	}
	OP_CLOSE int fd = question.type == OPD_ASK_VDSO       ? copy_vdso(&question)
	                  : question.type == OPD_ASK_TMP      ? open_tmp(&question)
	                  : question.type == OPD_ASK_PERF_MAP ? open_perf_map(&question)
	                                                      : open_mapped_file(broker, &question, &answer);
	if (question.type == OPD_ASK_COPY && !is_copy(&question, fd))
		op_cleanup_close(&fd);
	send_answer(socket, answer, fd);
	return true;
}
