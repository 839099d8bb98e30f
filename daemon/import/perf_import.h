/* Makes a session of a perf recording. */
#ifndef DAEMON_IMPORT_PERF_IMPORT_H
#define DAEMON_IMPORT_PERF_IMPORT_H

#include "daemon/config.h"

struct opd_import {
	const char *path, *session_dir;
	const char *root, *kallsyms; /* may be NULL */
	bool appends;
	struct opd_config *config; /* its call graph follows the recording */
	struct op_strings *notes;
};

/* Writes nothing unless the whole file can be read. */
struct op_error *opd_import_perf(const struct opd_import *import);

#endif
