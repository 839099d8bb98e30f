#include "libpp/hosts.h"

const char *pp_host_name(const struct odb_window *window)
{
	const char *name = op_facts_get(&window->facts, "host");

	return name ? name : "(unknown)";
}

static int compare_hosts(const void *a, const void *b)
{
	return strcmp(pp_host_name(a), pp_host_name(b));
}

void pp_hosts_add(struct pp_hosts *hosts, const struct odb_window *window)
{
	struct odb_window *known =
		hosts->count ? bsearch(window, hosts->items, hosts->count, sizeof(*window), compare_hosts) : NULL;

	odb_window_merge_head(known ? known : OP_PUSH(hosts), window);
	if (!known)
		OP_SORT(hosts, compare_hosts);
}

void pp_hosts_keep_common(const struct pp_hosts *hosts, struct op_facts *facts)
{
	struct op_facts common = { 0 };

	OP_EACH(fact, facts) {
		bool holds = true;

		OP_EACH(host, hosts) {
			const char *value = op_facts_get(&host->facts, fact->name);

			holds &= value && strcmp(value, fact->value) == 0;
		}
		op_facts_set(&common, fact->name, holds ? fact->value : NULL);
	}
	op_facts_deinit(facts);
	*facts = common;
}

void pp_hosts_deinit(struct pp_hosts *hosts)
{
	OP_EACH(host, hosts)
		odb_window_deinit(host);
	free(hosts->items);
}
