/*
 * What opctl does otherwise when it is called opcontrol, for the sake of OProfile's scripts. The session directory
 * persists too: its path is the file "session-dir" in the default directory's store.
 */
#ifndef DAEMON_HABITS_H
#define DAEMON_HABITS_H

#include "daemon/settings.h"

/* The session directory that was last set up, or the default. The caller frees it. */
char *opd_habits_recall_directory(struct op_strings *notes);
/* If it cannot, the settings still hold in that directory, so that is only a note. */
void opd_habits_remember_directory(const char *earlier, const char *session_dir, struct op_strings *notes);

/* Drops a --buffer-size that is the old driver's, and a --vmlinux that is of no use. A missing one is an error. */
struct op_error *opd_habits_sift(struct opd_settings *typed, struct op_strings *notes);
/*
 * Adds to `typed` what carries over: the saved separations, and all that was saved in the `earlier` directory if
 * `store`, which may be NULL, has nothing saved.
 */
struct op_error *opd_habits_carry_over(const char *earlier, const struct odb_store *store, struct opd_settings *typed);
/* Makes `run` do without the vmlinux in `gathered`, if that does not fit the running kernel any more. */
void opd_habits_spare_vmlinux(const struct opd_settings *gathered, struct opd_settings *run, struct op_strings *notes);

#endif
