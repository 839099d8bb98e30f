#include "libop/cgroup.h"

#include "libop/naming.h"
#include "libop/text.h"

#define HEX "0123456789abcdef"

enum { ID_DIGITS = 64, SHORT_ID = 12 };

/* systemd writes a '-' in a name as \x2d. */
static char *unescape(char *name)
{
	for (char *at = name; (at = strstr(at, "\\x")); at++) {
		if (strspn(at + 2, HEX) < 2 || strncmp(at + 2, "00", 2) == 0)
			continue;
		*at = (char)strtol((char[]){ at[2], at[3], 0 }, NULL, 16);
		memmove(at + 1, at + 4, strlen(at + 4) + 1);
	}
	return name;
}

/* In "ID", "docker-ID.scope", "SLICE:cri-containerd:ID" and the like. */
static const char *container_id(const char *component)
{
	const char *id = component;

	for (const char *at = component; *at; at++)
		id = *at == '-' || *at == ':' ? at + 1 : id;

	return strspn(id, HEX) == ID_DIGITS && (!id[ID_DIGITS] || id[ID_DIGITS] == '.') ? id : NULL;
}

static char *container_name(const char *parent, const char *component)
{
	static const char *const runtimes[][2] = {
		{ "docker", "docker" }, { "cri-containerd", "containerd" }, { "crio", "crio" }, { "libpod", "podman" }
	};
	const char *id = container_id(component), *pod = strstr(strchr(component, ':') ? component : parent, "-pod"),
		   *runtime = "container";

	for (size_t i = 0; i < OP_COUNT(runtimes); i++)
		if (strstr(component, runtimes[i][0]) || strcmp(parent, runtimes[i][0]) == 0)
			runtime = runtimes[i][1];
	pod = pod ? pod + strlen("-pod") : op_after(parent, "pod");
	if (strstr(component, "conmon"))
		runtime = "conmon";
	return pod && strspn(pod, HEX) >= 8 ? op_format("pod:%.8s/%s:%.*s", pod, runtime, SHORT_ID, id)
	                                    : op_format("%s:%.*s", runtime, SHORT_ID, id);
}

char *op_cgroup_name(const char *path)
{
	OP_FREE char *copy = xstrdup(path);
	const char *parent = "";
	char *name = NULL;

	for (char *rest = copy, *component; (component = strtok_r(rest, "/", &rest)); parent = component) {
		if (container_id(component)) {
			free(name);
			return container_name(parent, component);
		}
		if (op_ends_with(component, ".service") || op_ends_with(component, ".scope") ||
		    op_ends_with(component, ".socket") || op_ends_with(component, ".mount"))
			op_replace(&name, unescape(xstrdup(component)));
	}
	return name ? name : xstrdup(path);
}

static const char *without_mount_point(const char *pattern)
{
	static const char *const mounts[] = {
		"/sys/fs/cgroup/unified", "/sys/fs/cgroup/systemd", "/sys/fs/cgroup/cpu,cpuacct",
		"/sys/fs/cgroup/cpu",     "/sys/fs/cgroup/memory",  "/sys/fs/cgroup/pids",
		"/sys/fs/cgroup"
	};

	for (size_t i = 0; i < OP_COUNT(mounts); i++) {
		const char *rest = op_after(pattern, mounts[i]);

		if (rest && (!*rest || *rest == '/'))
			return rest;
	}
	return pattern;
}

/* `path` ends with the component in question. */
static bool is_named_by(char *pattern, const char *path)
{
	const struct op_strings one = { &pattern, 1 };
	const char *component = lbasename(path), *id = container_id(component);
	OP_FREE char *unit = unescape(xstrdup(component));
	OP_FREE char *name = op_cgroup_name(path);
	const char *in_pod = id ? strchr(name, '/') : NULL;

	if (op_text_matches(&one, path) || op_text_matches(&one, path + (*path == '/')) ||
	    op_text_matches(&one, component) || op_text_matches(&one, unit) || op_text_matches(&one, name) ||
	    (in_pod && op_text_matches(&one, in_pod + 1)) ||
	    (id && strlen(pattern) >= SHORT_ID && op_after(id, pattern)))
		return true;
	if (op_ends_with(unit, ".service"))
		unit[strlen(unit) - strlen(".service")] = 0;
	return op_text_matches(&one, unit);
}

bool op_cgroup_matches(const struct op_strings *patterns, const char *path)
{
	OP_EACH(typed, patterns) {
		OP_FREE char *pattern = xstrdup(without_mount_point(*typed));
		OP_FREE char *above = xstrdup(path);

		for (size_t length = strlen(pattern); length && pattern[length - 1] == '/';)
			pattern[--length] = 0;
		if ((!*pattern || strcmp(pattern, "*") == 0) && *path == '/')
			return true;
		for (char *end = above + strlen(above); end && end > above; end = strrchr(above, '/')) {
			*end = 0;
			if (is_named_by(pattern, above))
				return true;
		}
	}
	return false;
}
