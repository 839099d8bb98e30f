#include "daemon/track/cgroups.h"

#include <sys/stat.h>
#include <unistd.h>

#define UNKNOWN "[unknown]"

enum { MANY_CGROUPS = 8192, MOST_AGREEMENTS = 3 };

void opd_cgroups_init(struct opd_cgroups *cgroups, struct opd_host *host)
{
	OP_FREE char *text = opd_host_text(host, OPD_CGROUP, getpid(), NULL);

	*cgroups = (struct opd_cgroups){ .host = host, .exist = text && *text };
	cgroups->has_v1 = text && *text && strncmp(text, "0::", 3) != 0;
}

void opd_cgroups_announce(struct opd_cgroups *cgroups, uint64_t id, const char *path)
{
	uint32_t index = op_intern_text(&cgroups->paths, path);

	odb_counts_entry(&cgroups->ids, id, 0)->count = index + 1;
}

static const char *known_path(const struct opd_cgroups *cgroups, uint64_t id)
{
	const struct odb_entry *entry = id ? odb_counts_find(&cgroups->ids, id, 0) : NULL;

	return entry ? op_intern_key(&cgroups->paths, entry->count - 1) : NULL;
}

/* A cgroup's ID is its directory's inode. Returns false if it is not mounted where it usually is. */
static bool learn_id(struct opd_cgroups *cgroups, const char *path)
{
	OP_FREE char *directory = op_format("/sys/fs/cgroup%s%s", cgroups->has_v1 ? "/unified" : "", path);
	struct stat status;

	if (stat(directory, &status))
		return false;
	opd_cgroups_announce(cgroups, status.st_ino, path);
	return true;
}

/* Each line is "NUMBER:CONTROLLERS:PATH". Of v1's, systemd's says the most, and then the scheduler's. */
static const char *choose_path(char *text, const char **unified)
{
	static const char *const preferred[] = { "", "name=systemd", "cpu", "cpuacct", "perf_event", "memory", "pids" };
	const char *best = "/";
	size_t rank = OP_COUNT(preferred);

	for (char *line; (line = strtok_r(text, "\n", &text));) {
		char *controllers = (strsep(&line, ":"), strsep(&line, ":"));

		if (!line)
			continue;
		*unified = *controllers ? *unified : line;
		for (const char *name; strcmp(line, "/") != 0 && (name = strsep(&controllers, ","));)
			for (size_t i = 0; i < rank; i++) {
				if (strcmp(name, preferred[i]) == 0) {
					best = line;
					rank = i;
				}
			}
	}
	return best;
}

static const char *look_up(struct opd_cgroups *cgroups, const struct opd_membership *member,
                           const struct opd_record *sample)
{
	OP_FREE char *text = opd_host_text(cgroups->host, OPD_CGROUP, sample->tid, NULL);
	uint64_t id = sample->sample.cgroup;
	const char *unified = NULL;

	/* A task on its way out is shown in the root of each v1 hierarchy. */
	bool has_gone = !text || (cgroups->has_v1 && !opd_host_is_running(cgroups->host, sample->tid));

	if (has_gone && member->path && member->id == id)
		return member->path;
	if (has_gone && member->parent)
		op_replace(&text, opd_host_text(cgroups->host, OPD_CGROUP, member->parent, NULL));
	if (!text || !*text)
		return known_path(cgroups, id) ? known_path(cgroups, id) : op_intern_copy(&cgroups->paths, UNKNOWN);
	const char *path = choose_path(text, &unified);

	/* It may have moved since the sample, or the parent may be elsewhere. */
	if (id && unified && learn_id(cgroups, unified) &&
	    (!known_path(cgroups, id) || strcmp(known_path(cgroups, id), unified) != 0))
		path = known_path(cgroups, id) ? known_path(cgroups, id) : UNKNOWN;
	return op_intern_copy(&cgroups->paths, path);
}

const char *opd_cgroup_of(struct opd_cgroups *cgroups, struct opd_membership *member, const struct opd_record *sample)
{
	uint64_t id = sample->sample.cgroup;

	if (!cgroups->exist)
		return NULL;
	if (member->era != cgroups->era)
		*member = (struct opd_membership){ .era = cgroups->era, .parent = member->parent };
	if (member->read_at && member->id == id &&
	    sample->time - member->read_at + OP_SECOND < OP_SECOND + (OP_SECOND << member->agreements))
		return member->path;
	const char *path = known_path(cgroups, id);

	if (!sample->pid)
		path = op_intern_copy(&cgroups->paths, "/");
	else if (!path || (cgroups->has_v1 && strcmp(path, "/") == 0))
		path = look_up(cgroups, member, sample);
	unsigned agreements = path == member->path ? OP_MIN(member->agreements + 1, MOST_AGREEMENTS) : 0;

	*member = (struct opd_membership){
		path, cgroups->era, id, sample->time | 1, member->parent, .agreements = agreements
	};
	return path;
}

void opd_cgroups_sweep(struct opd_cgroups *cgroups)
{
	if (op_intern_count(&cgroups->paths) + cgroups->ids.used > MANY_CGROUPS) {
		opd_cgroups_deinit(cgroups);
		cgroups->era++;
	}
}

void opd_cgroups_deinit(struct opd_cgroups *cgroups)
{
	op_intern_deinit(&cgroups->paths);
	odb_counts_deinit(&cgroups->ids);
}
