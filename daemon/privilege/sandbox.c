#include "daemon/privilege/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef HAVE_LINUX_LANDLOCK_H
#include <linux/landlock.h>

static bool allow(int rules, int directory, uint64_t access)
{
	struct landlock_path_beneath_attr rule = { .allowed_access = access, .parent_fd = directory };

	return syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
}

static struct op_error *confine(int store)
{
	const uint64_t first_version = (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1, truncation = 1 << 14;
	const uint64_t reading = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
	const uint64_t writing = LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_MAKE_REG |
	                         LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE |
	                         LANDLOCK_ACCESS_FS_REMOVE_DIR;
	long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

	if (version < 1)
		return NULL;
	struct landlock_ruleset_attr handled = { .handled_access_fs = first_version | (version >= 3 ? truncation : 0) };
	OP_CLOSE int rules = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
	OP_CLOSE int proc = open("/proc", O_PATH | O_CLOEXEC);

	if (rules < 0 || !allow(rules, store, reading | writing) || !allow(rules, proc, reading) ||
	    syscall(SYS_landlock_restrict_self, rules, 0))
		return op_fail_errno(errno, "cannot confine the daemon to its session directory");
	return NULL;
}
#else
static struct op_error *confine(int store)
{
	return NULL;
}
#endif

struct op_error *opd_drop_privileges(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	/* This stops at the last capability, or at once if we may not; no_new_privs covers that case. */
	for (unsigned long capability = 0; prctl(PR_CAPBSET_DROP, capability, 0UL, 0UL, 0UL) == 0;)
		capability++;
	if (prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) || syscall(SYS_capset, &header, none))
		return op_fail_errno(errno, "cannot drop the daemon's privileges");
	return NULL;
}

struct op_error *opd_sandbox_enter(int store)
{
	OP_TRY(opd_drop_privileges());
	return confine(store);
}
