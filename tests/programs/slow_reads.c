/*
 * Preloaded into a collector, it holds up each read of a perf event's counts, and says so once. The collector makes
 * such reads between draining its rings and ending a window.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

ssize_t read(int fd, void *buf, size_t nbytes)
{
	static int delays;
	char path[40], target[40] = "";

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (readlink(path, target, sizeof(target) - 1) > 0 && strstr(target, "[perf_event]")) {
		if (!delays++)
			fputs("held up\n", stderr);
		usleep(30000 / sysconf(_SC_NPROCESSORS_ONLN));
	}
	return ((ssize_t(*)(int, void *, size_t))dlsym(RTLD_NEXT, "read"))(fd, buf, nbytes);
}
