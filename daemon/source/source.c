#include "daemon/source/source.h"

#include "daemon/source/live.h"
#include "daemon/source/perf_event.h"
#include "daemon/source/plan.h"
#include "daemon/source/ptrace.h"

#include <errno.h>
#include <sched.h>
#include <sys/utsname.h>

static struct op_error *check_ptrace(const struct opd_config *config, const struct op_arch *arch)
{
	if (!config->pids.count)
		return op_error_hint(op_fail_usage("the ptrace sampler cannot sample the whole machine"),
		                     "Give --pid, or run a command with operf.");
	if (config->events.count > 1 || (config->events.count && !opd_is_timer(config->events.items)) ||
	    (config->events.count && !config->events.items->user) || config->cpus.count)
		return op_fail_usage(
			"the ptrace sampler has one event, the timer in user code, and cannot keep to a --cpu");
	return arch ? NULL : op_fail("the ptrace sampler does not know this architecture's registers");
}

struct op_error *opd_source_choose(struct opd_config *config)
{
	struct utsname names = { 0 };
	struct opd_features features;

	uname(&names);
	const struct op_arch *arch = op_arch_find(names.machine);

	if (config->sampler == OPD_PTRACE)
		return op_error_prefix(check_ptrace(config, arch), "--sampler=ptrace");
	bool may_change = config->sampler == OPD_ANY_SAMPLER && !op_failed(check_ptrace(config, arch));
	struct op_error *error = opd_perf_probe(config->scope != OPD_MACHINE, sched_getcpu(), &features);

	config->sampler = OPD_PERF;
	if (error && !(may_change && error->errnum == ENOSYS))
		return error;
	if (!error && may_change && config->callgraph >= OPD_DWARF_STACKS)
		error = opd_probe_user_stacks(arch);
	if (error) {
		config->sampler = OPD_PTRACE;
		config->why_ptrace = features.has_events ? "this kernel's samples cannot carry user stacks"
		                                         : "this kernel has no perf events";
	}
	op_error_destroy(error);
	return NULL;
}

struct op_error *opd_source_create(const struct opd_config *config, struct opd_broker_client *broker,
                                   struct odb_window *manifest, struct opd_source **source)
{
	return config->sampler == OPD_PTRACE ? opd_ptrace_create(config, manifest, source)
	                                     : opd_live_create(config, broker, manifest, source);
}
