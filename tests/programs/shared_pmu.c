/*
 * Preloaded into ocount, it makes counters read as if they took turns at the PMU. FAKE_SHARES is a list of percentages,
 * which the reads use in rotation: a counter has then run, and counted, for only that share of the time.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static uint64_t next_share(void)
{
	static char *rest;

	if (!rest || !*rest)
		rest = getenv("FAKE_SHARES");
	return rest ? strtoul(rest, &rest, 10) : 100;
}

ssize_t read(int fd, void *buf, size_t nbytes)
{
	ssize_t size = ((ssize_t(*)(int, void *, size_t))dlsym(RTLD_NEXT, "read"))(fd, buf, nbytes);
	char path[40], target[40] = "";
	uint64_t *reading = buf;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (size == 3 * sizeof(*reading) && readlink(path, target, sizeof(target) - 1) > 0 &&
	    strstr(target, "[perf_event]")) {
		uint64_t share = next_share();

		reading[0] = reading[0] * share / 100;
		reading[2] = reading[2] * share / 100;
	}
	return size;
}
