#include "daemon/track/host.h"

#include "libop/file.h"

char *opd_host_text(struct opd_host *host, enum opd_host_text what, uint32_t tid, size_t *size)
{
	FILE *stream = host->read(host, what, tid);
	struct op_buffer text = { 0 };
	char chunk[4096];

	if (!stream)
		return NULL;
	for (size_t got; (got = fread(chunk, 1, sizeof(chunk), stream));)
		op_write_bytes(&text, chunk, got);
	fclose(stream);
	if (size)
		*size = text.count;
	return op_buffer_text(&text);
}

bool opd_host_is_running(struct opd_host *host, uint32_t tid)
{
	OP_FREE char *executable = opd_host_text(host, OPD_EXECUTABLE, tid, NULL);

	return executable && *executable;
}

uint64_t opd_host_clock(const struct opd_host *host, clockid_t clock)
{
	return host->read_clock ? host->read_clock(host, clock) : op_now(clock);
}

uint64_t opd_host_now(const struct opd_host *host)
{
	return host->shares_clock ? op_now(CLOCK_MONOTONIC) : 0;
}

uint64_t opd_host_time_of(const struct opd_host *host, struct timespec utc)
{
	uint64_t now = opd_host_now(host), age = op_now(CLOCK_REALTIME) - op_nanoseconds(utc);

	/* A time in the future, whose age wraps around, is no recent one: boards boot in 1970. */
	return now - OP_MIN(age, now);
}
