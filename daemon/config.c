#include "daemon/config.h"

#include "libop/file.h"
#include "libop/naming.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define DEFAULT_MAX_SIZE (UINT64_C(1) << 30)
#define DEFAULT_MAX_AGE (OP_SECOND * 86400 * 30)

/* A window takes about so many times its file's size in memory, and a roll-up may take a quarter of --max-memory. */
enum { MEMORY_A_STORED_BYTE = 16 };
enum { MAX_FREQUENCY = 100000, MAX_DEPTH = 4096, SHARE_OF_MEMORY = 32 };

static struct op_error *add_events(struct opd_config *config, const char *list)
{
	OP_STRINGS struct op_strings items = { 0 };

	op_event_list_split(list, &items);
	OP_EACH(item, &items)
		if (strcasecmp(*item, "default") != 0)
			OP_TRY(op_event_specs_add(&config->events, &config->catalog, *item));
	return op_event_specs_place(&config->events);
}

static struct op_error *add_separations(struct opd_config *config, const char *list)
{
	enum { NONE, THREAD, CPU, ALL };
	/* The last three are OProfile's, and always hold here. */
	static const char *const choices[] = { "none", "thread", "cpu", "all", "lib", "library", "kernel", NULL };
	OP_STRINGS struct op_strings items = { 0 };
	unsigned choice = 0;

	op_split_list(list, &items);
	OP_EACH(item, &items) {
		OP_TRY(op_parse_choice(*item, choices, &choice));
		config->separate_threads =
			choice == THREAD || choice == ALL || (choice != NONE && config->separate_threads);
		config->separate_cpus = choice == CPU || choice == ALL || (choice != NONE && config->separate_cpus);
	}
	return NULL;
}

static struct op_error *set_callgraph(struct opd_config *config, const char *text)
{
	static const char *const choices[] = { "none", "fp", "dwarf", "auto", NULL };
	unsigned choice = OPD_AUTO_STACKS;

	config->depth = MAX_DEPTH;
	OP_TRY(*text >= '0' && *text <= '9' ? op_parse_range(text, 0, MAX_DEPTH, &config->depth)
	                                    : op_parse_choice(text, choices, &choice));
	config->callgraph = config->depth ? choice : OPD_NO_STACKS;
	return NULL;
}

static struct op_error *parse_size_within(const char *text, uint64_t low, uint64_t high, uint64_t *size)
{
	OP_TRY(op_parse_size(text, size));
	if (*size < low || *size > high)
		return op_fail_usage("'%s' is not between %s and %s", text, op_format_size(low).text,
		                     op_format_size(high).text);
	return NULL;
}

static struct op_error *set_group(struct opd_config *config, const char *name)
{
	const struct group *entry = getgrnam(name);
	uint64_t number = entry ? entry->gr_gid : ODB_NO_GROUP;

	if (!entry && strcmp(name, "none") != 0 && !(op_parse_number(name, 10, &number) && number < ODB_NO_GROUP))
		return op_error_hint(op_fail_usage("there is no group '%s'", name), "Make it with groupadd.");
	config->group = number;
	return NULL;
}

static struct op_error *set_limit(struct opd_config *config, enum opd_setting setting, const char *value)
{
	struct odb_policy *policy = &config->policy;
	bool is_none = strcasecmp(value, "none") == 0;

	if (setting == OPD_SET_RESOLUTION) {
		config->has_resolution = true;
		return odb_policy_parse_grains(policy, value);
	}
	if (setting == OPD_SET_MAX_SIZE) {
		config->has_max_size = true;
		policy->max_size = 0;
		return is_none ? NULL : parse_size_within(value, 256 << 10, UINT64_C(1) << 50, &policy->max_size);
	}
	config->has_max_age = true;
	policy->max_age = 0;
	OP_TRY(is_none ? NULL : op_parse_duration(value, &policy->max_age));
	/* Taken for seconds, a bare 30 that was meant as days would drop all there is. */
	if (!is_none && (policy->max_age < OP_SECOND || !value[strspn(value, "0123456789. ")]))
		return op_error_hint(op_fail_usage("'%s' needs a unit, and must be at least 1s", value),
		                     "Write such as 30d, or none.");
	return NULL;
}

static struct op_error *apply(struct opd_config *config, enum opd_setting setting, const char *value)
{
	static const char *const answers[] = { "no", "yes", "false", "true", "off", "on", "0", "1", NULL };
	static const char *const keeps[] = { "none", "names", "auto", "full", NULL };
	static const char *const samplers[] = { "auto", "perf", "ptrace", NULL };
	unsigned choice = 0;

	switch (setting) {
	case OPD_SET_EVENT:
		return add_events(config, value);
	case OPD_SET_CPU_TYPE:
		op_event_catalog_deinit(&config->catalog);
		config->catalog = (struct op_event_catalog){ xstrdup(value) };
		return op_event_catalog_complete(&config->catalog);
	case OPD_SET_SAMPLER:
		OP_TRY(op_parse_choice(value, samplers, &choice));
		config->sampler = choice;
		return NULL;
	case OPD_SET_FREQUENCY:
		config->has_frequency = true;
		return op_parse_range(value, 1, MAX_FREQUENCY, &config->frequency);
	case OPD_SET_SEPARATE:
		return add_separations(config, value);
	case OPD_SET_PID:
		return op_parse_numbers(value, INT32_MAX, &config->pids);
	case OPD_SET_CGROUP:
		op_split_list(value, &config->cgroups);
		return NULL;
	case OPD_SET_RESOLUTION:
	case OPD_SET_MAX_SIZE:
	case OPD_SET_MAX_AGE:
		return set_limit(config, setting, value);
	case OPD_SET_GROUP:
		return set_group(config, value);
	case OPD_SET_CPU:
		return strcasecmp(value, "all") == 0 ? NULL : op_parse_numbers(value, INT32_MAX, &config->cpus);
	case OPD_SET_IMAGE:
		if (strcmp(value, "all") != 0)
			op_add_image_patterns(value, &config->images);
		return NULL;
	case OPD_SET_IDLE:
	case OPD_SET_LOCKS:
	case OPD_SET_OFF_CPU:
		OP_TRY(op_parse_choice(value, answers, &choice));
		*(setting == OPD_SET_IDLE    ? &config->keep_idle
		  : setting == OPD_SET_LOCKS ? &config->locks
		                             : &config->off_cpu) = choice % 2;
		return NULL;
	case OPD_SET_PROBE:
		if (*value == ':' || !strchr(value, ':') || !strchr(value, ':')[1])
			return op_error_hint(op_fail_usage("'%s' is not IMAGE:FUNCTION", value),
			                     "Write such as ./my-program:parse or 'libc:str*'.");
		op_note(&config->probes, "%s", value);
		return NULL;
	case OPD_SET_VMLINUX:
		op_replace(&config->vmlinux, strcasecmp(value, "none") == 0 ? NULL : op_absolute_path(value));
		return NULL;
	case OPD_SET_WINDOW:
		OP_TRY(op_parse_duration(value, &config->window));
		if (config->window < 100 * OP_MILLISECOND || config->window > 86400 * OP_SECOND)
			return op_fail_usage("'%s' is not between 100ms and 1d", value);
		return NULL;
	case OPD_SET_KEEP_IMAGES:
		OP_TRY(op_parse_choice(value, keeps, &choice));
		config->keep = choice;
		return NULL;
	case OPD_SET_BUFFER_SIZE:
		return strcmp(value, "0") == 0 ? NULL
		                               : parse_size_within(value, 4 << 10, 1 << 30, &config->buffer_size);
	case OPD_SET_STACK_BYTES:
		return parse_size_within(value, 64, 65528, &config->stack_bytes);
	case OPD_SET_MAX_MEMORY:
		return parse_size_within(value, 1 << 20, UINT64_C(1) << 40, &config->max_memory);
	case OPD_SET_CALLGRAPH:
		return set_callgraph(config, value);
	default:
		return NULL;
	}
}

struct op_error *opd_config_init(struct opd_config *config, const struct opd_settings *settings)
{
	OP_STRINGS struct op_strings options = { 0 };

	*config = (struct opd_config){ .frequency = OPD_DEFAULT_FREQUENCY,
		                       .window = 60 * OP_SECOND,
		                       .group = ODB_NO_GROUP,
		                       .keep = OPD_KEEP_AUTO };
	config->max_memory = op_machine_memory() / SHARE_OF_MEMORY;
	for (enum opd_setting setting = 0; setting < OPD_SETTINGS; setting++) {
		const char *name = opd_setting_name(setting), *place = settings->places[setting];

		OP_EACH(value, &settings->values[setting]) {
			struct op_error *error = apply(config, setting, *value);

			OP_TRY(place ? op_error_usage(op_error_prefix(error, "%s: %s", place, name), false)
			             : op_error_prefix(error, "--%s", name));
		}
	}
	/* Without its stack, blocked time would all be the scheduler's. */
	if (config->off_cpu && !config->callgraph)
		OP_TRY(set_callgraph(config, "auto"));
	config->policy.max_roll_up = config->max_memory / 4 / MEMORY_A_STORED_BYTE;
	opd_settings_list(settings, "--", &options);
	config->summary = op_strings_join(&options, " ");
	return NULL;
}

void opd_config_bound(struct opd_config *config, const struct odb_store *store)
{
	struct odb_policy *policy = &config->policy;
	struct odb_usage usage;
	struct statvfs disk;

	if (!config->has_resolution)
		op_failed(odb_policy_parse_grains(policy, OPD_DEFAULT_RESOLUTION));
	if (!config->has_max_age)
		policy->max_age = policy->grain_count ? policy->grains[policy->grain_count - 1].age : DEFAULT_MAX_AGE;
	policy->spares_old = !config->has_max_size && !config->has_max_age;
	if (config->has_max_size)
		return;
	/* What we hold counts as free, and a disk that others have filled since is no reason to drop it. */
	odb_store_usage(store, &usage);
	policy->max_size = DEFAULT_MAX_SIZE;
	if (fstatvfs(store->top, &disk) == 0 && disk.f_blocks)
		policy->max_size = OP_MIN(DEFAULT_MAX_SIZE,
		                          OP_MAX(((uint64_t)disk.f_bavail * disk.f_frsize + usage.disk_bytes) / 10,
		                                 usage.disk_bytes / 7 * 8));
}

static struct op_error *check_vmlinux(const char *path)
{
	OP_ELF struct op_elf *file = NULL;
	OP_CLOSE int fd = -1;
	struct op_identity running = { 0 }, given = { 0 };
	uint64_t base;

	OP_TRY(op_open_regular(AT_FDCWD, path, 0, &fd));
	OP_TRY(op_elf_create(fd, false, &file));
	if (!op_elf_kernel_base(file, &base))
		return op_fail("it has no symbol _text, so it is no unstripped kernel");
	if (!op_running_kernel_build_id(&running))
		return NULL;
	if (!op_elf_build_id(file, &given) || !op_identity_equal(&given, &running))
		return op_fail("it is not the running kernel: its build ID is %s, not %s",
		               given.size ? op_identity_hex(&given).text : "missing", op_identity_hex(&running).text);
	return NULL;
}

struct op_error *opd_config_check_machine(const struct opd_config *config)
{
	OP_FREE_ITEMS struct op_numbers online = { 0 };

	if (opd_config_has_probes(config) && !config->pids.count && !config->cgroups.count && !config->images.count)
		return op_error_hint(op_fail_usage("probes need a scope"),
		                     "Give --pid, --cgroup or --image, or run a command with operf.");
	if (opd_config_has_probes(config) && geteuid())
		return op_error_hint(op_fail("probes need root"),
		                     "They are set in a file, and so in every user's processes that map it.");
	OP_TRY(op_machine_online_cpus(&online));
	OP_EACH(cpu, &config->cpus)
		if (!op_numbers_contain(&online, *cpu))
			return op_error_hint(op_fail("--cpu: CPU %" PRIu64 " is not online", *cpu),
			                     "/sys/devices/system/cpu/online lists those that are.");
	OP_EACH(pid, &config->pids)
		if (!*pid || (kill((pid_t)*pid, 0) && errno == ESRCH))
			return op_error_hint(op_fail("--pid: there is no process %" PRIu64, *pid),
			                     "Start the program first, or select it with --image.");
	if (!config->vmlinux)
		return NULL;
	return op_error_hint(
		op_error_prefix(check_vmlinux(config->vmlinux), "--vmlinux: cannot use %s", config->vmlinux),
		"Give the running kernel's uncompressed vmlinux, or --no-vmlinux: kallsyms names the kernel.");
}

void opd_config_deinit(struct opd_config *config)
{
	op_event_catalog_deinit(&config->catalog);
	free(config->events.items);
	free(config->pids.items);
	free(config->cpus.items);
	op_strings_deinit(&config->images);
	op_strings_deinit(&config->cgroups);
	op_strings_deinit(&config->probes);
	free(config->vmlinux);
	free(config->summary);
}
