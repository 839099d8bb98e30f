/*
 * The daemon's two processes. The broker keeps its privileges and parses nothing: it copies a fixed set
 * of /proc files and opens mapped files. The worker asks it, one question at a time, over a socket pair.
 */
#ifndef DAEMON_PRIVILEGE_BROKER_H
#define DAEMON_PRIVILEGE_BROKER_H

#include "daemon/track/host.h"

#include <limits.h>

enum opd_question_type { OPD_ASK_TEXT, OPD_ASK_MAPPED_FILE, OPD_ASK_VDSO, OPD_ASK_TMP, OPD_ASK_PERF_MAP, OPD_ASK_COPY };

struct opd_question {
	enum opd_question_type type;
	enum opd_host_text text;
	uint32_t tid;
	uint64_t start, size, device, inode;
	struct op_segment part; /* to compare */
	uint32_t own_pid;
	int directory; /* of a perf map: a descriptor of `tid`, the worker */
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
};

/* Answers one question. False once the worker has gone. */
bool opd_broker_answer(struct opd_broker *broker, int socket);

/* The worker's side. */
struct opd_broker_client {
	struct opd_host host;
	int socket; /* borrowed */
};

void opd_broker_client_init(struct opd_broker_client *client, int socket, bool shares_clock);

#endif
