#include "libdb/sharing.h"

#include "libop/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LEVELS = 3 /* the store, samples/, a session */ };

static struct op_error *share(int fd, bool is_directory, gid_t group)
{
	mode_t own = is_directory ? 0700 : 0600, shared = is_directory ? S_ISGID | 0750 : 0640;

	if ((group != ODB_NO_GROUP && fchown(fd, (uid_t)-1, group)) || fchmod(fd, group == ODB_NO_GROUP ? own : shared))
		return op_fail_errno(errno, "%s", "");
	return NULL;
}

static struct op_error *share_below(int dir, gid_t group, int levels)
{
	OP_STRINGS struct op_strings names = { 0 };
	struct stat status;

	OP_TRY(op_list_directory(dir, &names));
	OP_EACH(name, &names) {
		/* Whoever can open the lock can hold it. */
		OP_CLOSE int fd = strcmp(*name, ODB_LOCK) != 0
		                          ? openat(dir, *name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
		                          : -1;

		if (fd < 0 || fstat(fd, &status) || status.st_uid != geteuid())
			continue;
		if (S_ISDIR(status.st_mode) && levels > 1)
			OP_TRY(share_below(fd, group, levels - 1));
		else if (S_ISREG(status.st_mode) && status.st_nlink == 1)
			OP_TRY(share(fd, false, group));
	}
	return share(dir, true, group);
}

struct op_error *odb_store_share(const struct odb_store *store, gid_t group)
{
	struct stat status;

	if (fstat(store->top, &status))
		return op_fail_errno(errno, "cannot examine %s", store->path);
	/* The top is done last, and only a group that we set has that bit: an owner's own chmod stands. */
	if (status.st_mode & S_ISGID && status.st_mode & S_IRGRP ? group == status.st_gid : group == ODB_NO_GROUP)
		return NULL;
	return op_error_prefix(share_below(store->top, group, LEVELS), "cannot set the group of %s", store->path);
}

mode_t odb_store_file_mode(const struct odb_store *store)
{
	struct stat status;

	return fstat(store->top, &status) == 0 && status.st_mode & S_ISGID && status.st_mode & S_IRGRP ? 0640 : 0600;
}
