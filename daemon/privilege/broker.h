/*
 * The daemon's two processes. The broker keeps its privileges and parses nothing: it copies a fixed set
 * of /proc files, and opens mapped files and the events of a CPU that comes online. The worker asks it, one question at
 * a time, over a socket pair.
 */
#ifndef DAEMON_PRIVILEGE_BROKER_H
#define DAEMON_PRIVILEGE_BROKER_H

#include "daemon/track/host.h"

#include <limits.h>
#include <linux/perf_event.h>

enum opd_question_type {
	OPD_ASK_TEXT,
	OPD_ASK_MAPPED_FILE,
	OPD_ASK_VDSO,
	OPD_ASK_TMP,
	OPD_ASK_PERF_MAP,
	OPD_ASK_COPY,
	OPD_ALLOW_EVENT,
	OPD_ASK_EVENT
};

struct opd_question {
	enum opd_question_type type;
	enum opd_host_text text;
	uint32_t tid;
	uint64_t start, size, device, inode;
	struct op_segment part; /* to compare */
	uint32_t own_pid;
	int directory; /* of a perf map: a descriptor of `tid`, the worker */
	uint32_t event, cpu;
	struct perf_event_attr attr;
	char path[PATH_MAX + 16];
};

/* It comes with a descriptor unless errnum is set. To OPD_ASK_COPY, that means yes. */
struct opd_answer {
	int errnum;
	bool at_path, literal;
};

/* The broker's side. All zeroes to begin with. */
struct opd_broker {
	/* overlayfs and btrfs show stat another device than they show mappings. These pairs were seen on live tasks. */
	struct {
		uint64_t mapped, shown;
	} devices[256];
	size_t learnt;
	/* The events that it will open. The list is closed by the first other question, before the worker has parsed
	 * anything. */
	OP_VEC(struct perf_event_attr) events;
	bool has_been_asked;
};

#define OPD_BROKER OP_AUTO(opd_broker_deinit)

void opd_broker_deinit(struct opd_broker *broker);
/* Answers one question. False once the worker has gone. */
bool opd_broker_answer(struct opd_broker *broker, int socket);

/* The worker's side. */
struct opd_broker_client {
	struct opd_host host;
	int socket; /* borrowed */
};

void opd_broker_client_init(struct opd_broker_client *client, int socket);
/* Events are numbered from 0, as they were allowed. Opening returns a descriptor, or -1 with errno set. */
void opd_broker_allow_event(struct opd_broker_client *client, const struct perf_event_attr *attr);
int opd_broker_open_event(struct opd_broker_client *client, size_t event, unsigned cpu);

#endif
