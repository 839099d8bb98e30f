#include "daemon/check.h"

#include "daemon/config.h"
#include "daemon/source/perf_event.h"
#include "daemon/source/plan.h"
#include "daemon/track/kallsyms.h"
#include "libop/file.h"

#include <errno.h>
#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { SPARE_DESCRIPTORS = 32 };

void opd_check_line(struct opd_check *check, enum opd_verdict verdict, const char *topic, const char *fix,
                    const char *format, ...)
{
	static const char *const marks[] = { "ok", "-", "warn", "FAIL" };
	va_list arguments;

	va_start(arguments, format);
	OP_FREE char *finding = op_format_list(format, arguments);
	va_end(arguments);
	op_print_line(check->out, "  %-4s  %s: %s", marks[verdict], topic, finding);
	if (fix && verdict != OPD_FINE)
		op_print_line(check->out, "        %s", fix);
	check->failures += verdict == OPD_FAILED;
}

void opd_check_error(struct opd_check *check, enum opd_verdict verdict, const char *topic, struct op_error *error)
{
	opd_check_line(check, verdict, topic, error->hint, "%s", error->message);
	op_error_destroy(error);
}

static void check_pmu(struct opd_check *check)
{
	OP_EVENT_CATALOG struct op_event_catalog catalog = { 0 };
	OP_FREE char *obstacle = NULL;
	struct op_event_spec spec;
	struct op_error *error = op_event_catalog_complete(&catalog);

	if (!error)
		opd_check_line(check, strcmp(catalog.cpu_type, OP_PORTABLE_TABLE) != 0 ? OPD_FINE : OPD_ABSENT,
		               "event table", "No table matches this CPU. The kernel's names and raw codes work too.",
		               "%s", catalog.cpu_type);
	if (error || (error = opd_perf_default_event(&catalog, &spec, &obstacle)))
		opd_check_error(check, OPD_FAILED, "event tables", error);
	else if (obstacle)
		opd_check_line(check, OPD_LIMITED, "PMU",
		               "The timer is used instead. In a virtual machine, turn on its virtual PMU.", "%s",
		               obstacle);
	else
		opd_check_line(check, OPD_FINE, "PMU", NULL, "it can sample cycles");
}

static void check_user_stacks(struct opd_check *check, const char *machine)
{
	struct op_error *error = opd_probe_user_stacks(op_arch_find(machine));

	if (error)
		opd_check_error(
			check, OPD_LIMITED, "user stacks",
			op_error_hint(error,
		                      "operf and --pid then get call graphs by ptrace. The whole machine's follow "
		                      "frame pointers, where the kernel does: build with -fno-omit-frame-pointer."));
	else
		opd_check_line(check, OPD_FINE, "user stacks", NULL, "samples can carry user registers and stack");
}

static void check_kernel_names(struct opd_check *check)
{
	OP_AUTO(opd_kallsyms_deinit) struct opd_kallsyms kallsyms = { 0 };
	FILE *stream = fopen(ODB_KALLSYMS_PATH, "re");

	if (!stream) {
		opd_check_line(check, OPD_LIMITED, "kernel names", "Use a kernel built with CONFIG_KALLSYMS.",
		               "there is no " ODB_KALLSYMS_PATH);
		return;
	}
	opd_kallsyms_read(stream, &kallsyms);
	fclose(stream);
	if (kallsyms.groups.count)
		opd_check_line(check, OPD_FINE, "kernel names", NULL, "from " ODB_KALLSYMS_PATH);
	else
		opd_check_line(check, OPD_LIMITED, "kernel names", "Run as root, with kernel.kptr_restrict at 0 or 1.",
		               "the addresses are hidden (kernel.kptr_restrict is %ld)",
		               op_kernel_setting("kptr_restrict", 0));
}

static void check_limits(struct opd_check *check)
{
	long rate = op_kernel_setting("perf_event_max_sample_rate", 0),
	     locked = op_kernel_setting("perf_event_mlock_kb", 0);
	long needed = 2 * sysconf(_SC_NPROCESSORS_ONLN) + SPARE_DESCRIPTORS, descriptors = sysconf(_SC_OPEN_MAX);

	opd_check_line(check, rate < OPD_DEFAULT_FREQUENCY ? OPD_LIMITED : OPD_FINE, "sample rate",
	               "The default rate gives way to it. Raise the setting for more.",
	               "up to %ld Hz (kernel.perf_event_max_sample_rate)", rate);
	opd_check_line(check, OPD_FINE, "locked memory", NULL,
	               "%ld KiB a CPU without CAP_IPC_LOCK (kernel.perf_event_mlock_kb)", locked);
	opd_check_line(check, descriptors < needed ? OPD_FAILED : OPD_FINE, "descriptors", "Raise ulimit -Hn.",
	               "up to %ld, and one event needs about %ld", descriptors, needed);
}

void opd_check_kernel(struct opd_check *check)
{
	struct opd_features features;
	struct op_error *error = opd_perf_probe(false, sched_getcpu(), &features);
	bool has_uprobes = access("/sys/bus/event_source/devices/uprobe", F_OK) == 0,
	     exists = !error || error->errnum != ENOSYS;
	struct utsname names = { 0 };

	uname(&names);
	op_print_line(check->out, "Kernel %s on %s", names.release, names.machine);
	if (error) {
		opd_check_error(check, OPD_FAILED, "perf events", error);
	} else {
		opd_check_line(check, OPD_FINE, "perf events", NULL,
		               "all CPUs can be sampled (kernel.perf_event_paranoid is %ld)",
		               op_kernel_setting("perf_event_paranoid", 2));
		check_pmu(check);
		check_user_stacks(check, names.machine);
	}
	opd_check_line(check, has_uprobes ? OPD_FINE : OPD_ABSENT, "uprobes",
	               "They need Linux 4.17 and CONFIG_UPROBE_EVENTS; sampling does not.",
	               has_uprobes ? "the kernel has them" : "none");
	check_kernel_names(check);
	if (exists)
		check_limits(check);
}
