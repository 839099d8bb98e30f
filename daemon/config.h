/* The settings of one run, checked and typed. */
#ifndef DAEMON_CONFIG_H
#define DAEMON_CONFIG_H

#include "daemon/settings.h"
#include "libdb/retention.h"
#include "libdb/sharing.h"
#include "libop/event_spec.h"

/* A prime, so that work which repeats at a round interval is not sampled in lockstep. */
enum { OPD_DEFAULT_FREQUENCY = 997 };

enum opd_keep { OPD_KEEP_NONE, OPD_KEEP_NAMES, OPD_KEEP_AUTO, OPD_KEEP_FULL };

enum opd_callgraph { OPD_NO_STACKS, OPD_POINTER_STACKS, OPD_DWARF_STACKS, OPD_AUTO_STACKS };

enum opd_sampler { OPD_ANY_SAMPLER, OPD_PERF, OPD_PTRACE };

/* What the events are set on. With the last two, that is `pids`; on the machine, those only filter. */
enum opd_scope { OPD_MACHINE, OPD_COMMAND /* from its exec on */, OPD_PROCESSES_GIVEN };

struct opd_config {
	enum opd_scope scope;
	bool rotates; /* the current session becomes the previous one, once sampling is sure to start */
	enum opd_sampler sampler;
	const char *why_ptrace; /* unless it was asked for */
	struct op_event_catalog catalog;
	struct op_event_specs events; /* none: cycles, else the timer */
	uint64_t frequency;
	bool has_frequency; /* whether it was given */
	enum opd_callgraph callgraph;
	uint64_t depth;       /* of a stack, at most */
	uint64_t stack_bytes; /* 0: as much as fits */
	uint64_t max_memory;
	bool separate_threads, separate_cpus, keep_idle;
	struct op_strings probes; /* each IMAGE:FUNCTION */
	bool locks, off_cpu;
	const char *program;               /* operf's command, whose files are not mapped yet */
	struct op_numbers pids, cpus;      /* empty: all */
	struct op_strings images, cgroups; /* patterns; empty: all */
	char *vmlinux;
	uint64_t window; /* nanoseconds */
	struct odb_policy policy;
	bool has_resolution, has_max_size, has_max_age; /* whether they were given */
	gid_t group;
	enum opd_keep keep;
	uint64_t buffer_size; /* 0: follow the machine's memory */
	char *summary;        /* the settings as options, for people */
};

#define OPD_CONFIG OP_AUTO(opd_config_deinit)

struct op_error *opd_config_init(struct opd_config *config, const struct opd_settings *settings);
/* Checks what depends on the machine as it is now: processes, CPUs and the kernel's build. */
struct op_error *opd_config_check_machine(const struct opd_config *config);
/* Gives a daemon that is left to run the limits that were not given. */
void opd_config_bound(struct opd_config *config, const struct odb_store *store);
/* Whether the source yields only the samples of `pids` and their descendants. */
static inline bool opd_config_follows_tasks(const struct opd_config *config)
{
	return config->scope != OPD_MACHINE || config->sampler == OPD_PTRACE;
}

static inline bool opd_config_has_probes(const struct opd_config *config)
{
	return config->probes.count || config->locks;
}

void opd_config_deinit(struct opd_config *config);

#endif
