#include "daemon/track/procfs.h"

#include "libop/file.h"

#include <inttypes.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* The kernel writes a newline in a path as \012. */
static void restore_newlines(char *path)
{
	for (char *at = path; (at = strstr(at, "\\012"));) {
		*at++ = '\n';
		memmove(at, at + 3, strlen(at + 3) + 1);
	}
}

static uint64_t next_number(char **rest, int base)
{
	uint64_t number = strtoull(*rest, rest, base);

	*rest += **rest != 0;
	return number;
}

/* "START-END PERMS OFFSET MAJOR:MINOR INODE   PATH" */
static void parse_map(char *line, struct opd_listed_maps *maps)
{
	struct opd_listed_map listed = { .map.start = next_number(&line, 16) };

	listed.map.size = next_number(&line, 16) - listed.map.start;
	if (strlen(line) < 5)
		return;
	listed.executable = line[2] == 'x';
	line += 5;
	listed.map.offset = next_number(&line, 16);
	unsigned major_number = next_number(&line, 16), minor_number = next_number(&line, 16);
	listed.map.device = makedev(major_number, minor_number);
	listed.map.inode = next_number(&line, 10);
	line += strspn(line, " ");
	restore_newlines(line);
	listed.map.path = line;
	*OP_PUSH(maps) = listed;
}

void opd_parse_maps(char *text, struct opd_listed_maps *maps)
{
	op_replace(&maps->text, text);
	maps->count = 0;
	for (char *rest = maps->text; rest && *rest;)
		parse_map(strsep(&rest, "\n"), maps);
}

bool opd_read_maps(struct opd_host *host, uint32_t tid, struct opd_listed_maps *maps)
{
	opd_parse_maps(opd_host_text(host, OPD_MAPS, tid, NULL), maps);
	return maps->text != NULL;
}

void opd_listed_maps_deinit(struct opd_listed_maps *maps)
{
	free(maps->items);
	free(maps->text);
}

bool opd_status_number(const char *status, const char *key, uint32_t *number)
{
	const char *line = status ? strstr(status, key) : NULL;
	const char *tab = line ? memrchr(line, '\t', strchrnul(line + 1, '\n') - line) : NULL;

	if (tab)
		*number = strtoul(tab, NULL, 10);
	return tab;
}

const char *opd_stat_field(const char *figures, int index)
{
	const char *field = figures ? strrchr(figures, ')') : NULL;

	for (int i = 0; field && i < index; i++)
		field = strchr(field + 1, ' ');
	return field ? field + 1 : NULL;
}

bool opd_read_credentials(struct opd_host *host, uint32_t tid, struct opd_credentials *credentials)
{
	enum { FIELDS_BEFORE_START = 20 /* counted from the end of the name */ };
	OP_FREE char *status = opd_host_text(host, OPD_STATUS, tid, NULL);
	uint32_t pid = 0;

	if (!opd_status_number(status, "\nUid:", &credentials->user) || !opd_status_number(status, "\nTgid:", &pid))
		return false;
	credentials->own_pid = pid;
	opd_status_number(status, "\nNStgid:", &credentials->own_pid);

	OP_FREE char *figures = opd_host_text(host, OPD_STAT, pid, NULL);
	const char *field = opd_stat_field(figures, FIELDS_BEFORE_START);

	if (field)
		credentials->started = op_now(CLOCK_REALTIME) - op_now(CLOCK_BOOTTIME) +
		                       strtoull(field, NULL, 10) * (OP_SECOND / sysconf(_SC_CLK_TCK));
	return field;
}

void opd_read_ids(struct opd_host *host, enum opd_host_text what, uint32_t pid, struct op_numbers *ids)
{
	OP_FREE char *text = opd_host_text(host, what, pid, NULL);
	uint64_t id;

	for (char *rest = text; rest;)
		if (op_parse_number(strsep(&rest, "\n"), 10, &id))
			*OP_PUSH(ids) = id;
}

struct op_error *opd_list_threads(uint32_t pid, struct op_numbers *tids)
{
	OP_FREE char *path = op_format("/proc/%" PRIu32 "/task", pid);
	OP_STRINGS struct op_strings names = { 0 };

	op_list_path(path, &names);
	OP_EACH(name, &names)
		if (!op_numbers_contain(tids, strtoull(*name, NULL, 10)))
			*OP_PUSH(tids) = strtoull(*name, NULL, 10);
	return names.count ? NULL : op_fail("there is no process %" PRIu32, pid);
}

bool opd_is_running(uint32_t pid)
{
	OP_FREE char *path = op_format("/proc/%" PRIu32 "/status", pid);
	OP_FREE char *status = op_read_value(path);
	uint32_t threads = 0;

	return opd_status_number(status, "\nThreads:", &threads) && (threads > 1 || !strstr(status, "\nState:\tZ"));
}
