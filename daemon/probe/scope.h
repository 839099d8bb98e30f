/* The files that the programs in a scope have mapped, or will map when they start. */
#ifndef DAEMON_PROBE_SCOPE_H
#define DAEMON_PROBE_SCOPE_H

#include "daemon/probe/probes.h"

struct opd_scope_file {
	char *name; /* the path as its process has it */
	char *path; /* one that leads to it from here */
};

struct opd_scope_files {
	struct opd_scope_file *items;
	size_t count, room;
	struct opd_host *host;
	struct op_strings directories; /* where the programs that are yet to start look for libraries */
};

#define OPD_SCOPE_FILES OP_AUTO(opd_scope_files_deinit)

void opd_scope_files_init(struct opd_scope_files *scope, const struct opd_config *config, struct opd_host *host);
/* Appends the files that a path, a command, or a library's name such as "libc" stands for. */
void opd_scope_find(const struct opd_scope_files *scope, const char *image, struct opd_scope_files *found);
/* Also where we ourselves may not read. */
struct op_error *opd_scope_open(struct opd_host *host, const char *path, struct op_elf **file);
void opd_scope_files_deinit(struct opd_scope_files *scope);

/* The files that may define the lock functions: by name the C and thread libraries, new and old. */
bool opd_is_thread_library(const char *path);

#endif
