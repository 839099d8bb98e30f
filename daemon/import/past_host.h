/*
 * The machine that a recording was made on, as far as its files are still to be had. A file stands for the
 * recorded one if it has the recorded build ID. Without an ID, it must be under the root that the user gave, or
 * be the very inode, unchanged since.
 */
#ifndef DAEMON_IMPORT_PAST_HOST_H
#define DAEMON_IMPORT_PAST_HOST_H

#include "daemon/import/perf_file.h"
#include "daemon/track/host.h"

struct opd_past_host {
	struct opd_host host;
	const struct opd_perf_file *file;
	const char *root;     /* NULL: this machine's */
	uint64_t recorded_at; /* UTC */
	uint64_t now;         /* as records give times; the replay moves it */
	uint64_t utc_offset;
	struct op_strings unverified, missing; /* paths */

	struct op_identity kernel;
	struct op_buffer kallsyms, kernel_notes;
	uint64_t kernel_address; /* of `kernel_symbol`, as it was recorded; or 0 */
	char *kernel_symbol;
	struct op_intern paths, build_ids;
	OP_VEC(uint64_t) inodes; /* parallel to paths; UINT64_MAX for a path that had several */
};

/* `file` and `root` are borrowed. */
void opd_past_host_init(struct opd_past_host *past, const struct opd_perf_file *file, const char *root);
/* Call it for every mapping before the replay, and again in it: a build ID in the record becomes its inode. */
void opd_past_host_meet(struct opd_past_host *past, struct opd_map *map);
/* `path` may be NULL, to look in perf's cache and at the running kernel. A file of another kernel or boot is refused.
 */
struct op_error *opd_past_host_find_kallsyms(struct opd_past_host *past, const char *path);
void opd_past_host_deinit(struct opd_past_host *past);

#endif
