/*
 * Preloaded into the daemon, it makes perf_event_open behave as on other machines. FAKE_KERNEL is one of:
 * pmu (cycles can be sampled), silent (they are counted, but never interrupt), no-pmu, enosys, old (Linux 3.10), or arc
 * (samples have no user registers). With pmu, each hardware event's CPU, type and config go to the file FAKE_LOG.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

static int refusal(const char *kind, struct perf_event_attr *attr, int cpu)
{
	int is_dummy = attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;

	if (strcmp(kind, "enosys") == 0)
		return ENOSYS;
	if (strcmp(kind, "old") == 0 &&
	    (is_dummy || attr->mmap2 || attr->use_clockid || attr->ksymbol || attr->cgroup || attr->read_format >> 4))
		return EINVAL;
	if (strcmp(kind, "arc") == 0 && attr->sample_type & PERF_SAMPLE_REGS_USER)
		return ENOSYS;
	if (attr->type == PERF_TYPE_SOFTWARE)
		return 0;
	FILE *log = getenv("FAKE_LOG") && attr->disabled ? fopen(getenv("FAKE_LOG"), "a") : NULL;

	if (log) {
		fprintf(log, "%d %u %llu %llu\n", cpu, attr->type, attr->config, attr->config1);
		fclose(log);
	}
	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = strcmp(kind, "pmu") == 0 ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_DUMMY;
	return strcmp(kind, "pmu") == 0 || strcmp(kind, "silent") == 0 ? 0 : ENOENT;
}

long syscall(long number, ...)
{
	const char *kind = getenv("FAKE_KERNEL");
	struct perf_event_attr attr;
	void *word[6];
	va_list arguments;

	va_start(arguments, number);
	for (int i = 0; i < 6; i++)
		word[i] = va_arg(arguments, void *);
	va_end(arguments);
	if (number == SYS_perf_event_open && kind) {
		attr = *(struct perf_event_attr *)word[0];
		word[0] = &attr;
		errno = refusal(kind, &attr, (int)(long)word[2]);
		if (errno)
			return -1;
	}
	return ((long (*)(long, ...))dlsym(RTLD_NEXT, "syscall"))(number, word[0], word[1], word[2], word[3], word[4],
	                                                          word[5]);
}
