/*
 * The path of one of OProfile's sample files, which says whose samples it holds:
 *
 *   APPLICATION/{dep}/IMAGE[/{cg}/CALLEE]/EVENT.PERIOD.MASK.TGID.TID.CPU
 *
 * Each of the three is {root}/PATH, {kern}/NAME or {anon:LABEL}/TGID.0xSTART.0xEND. The last three numbers may be
 * "all".
 */
#ifndef LIBDB_OPROFILE_PATH_H
#define LIBDB_OPROFILE_PATH_H

#include "libop/error.h"

enum odb_oprofile_marker { ODB_UNDER_ROOT, ODB_UNDER_KERN, ODB_UNDER_ANON };

struct odb_oprofile_part {
	enum odb_oprofile_marker marker;
	char *name;           /* as OProfile's reports show it; NULL if there is no such part */
	uint64_t tgid, start; /* of anonymous memory */
};

struct odb_oprofile_path {
	struct odb_oprofile_part app, image, callee;
	char *event;
	uint64_t period, unit_mask;
	uint64_t ids[3]; /* tgid, tid and CPU, each plus one; 0 for "all" */
};

/* `text` is relative to the session. `path` must be all zeroes, and needs its deinit even after a failure. */
struct op_error *odb_oprofile_path_parse(const char *text, struct odb_oprofile_path *path);
void odb_oprofile_path_deinit(struct odb_oprofile_path *path);

#endif
