#include "libop/machine.h"

#include "libop/file.h"

#include <sys/auxv.h>
#include <sys/utsname.h>
#include <unistd.h>

void op_facts_set(struct op_facts *facts, const char *name, const char *value)
{
	if (!value)
		return;
	OP_EACH(fact, facts) {
		if (strcmp(fact->name, name) == 0) {
			op_replace(&fact->value, xstrdup(value));
			return;
		}
	}
	*OP_PUSH(facts) = (struct op_fact){ xstrdup(name), xstrdup(value) };
}

const char *op_facts_get(const struct op_facts *facts, const char *name)
{
	OP_EACH(fact, facts)
		if (strcmp(fact->name, name) == 0)
			return fact->value;
	return NULL;
}

void op_facts_deinit(struct op_facts *facts)
{
	OP_EACH(fact, facts) {
		free(fact->name);
		free(fact->value);
	}
	free(facts->items);
	*facts = (struct op_facts){ 0 };
}

static void take_fact(struct op_facts *facts, const char *name, char *value)
{
	op_facts_set(facts, name, value);
	free(value);
}

/* The value of the first line "KEY <separator> VALUE", or NULL. */
static char *find_field(const char *text, const char *key, char separator)
{
	for (const char *line = text; line && *line; line = strchrnul(line, '\n'), line += *line != 0) {
		const char *rest = op_after(line, key);

		if (rest && *(rest += strspn(rest, " \t")) == separator) {
			rest += 1 + strspn(rest + 1, " \t\"");
			return op_trim(xstrndup(rest, strcspn(rest, "\"\n")));
		}
	}
	return NULL;
}

static unsigned long number_field(const char *text, const char *key)
{
	OP_FREE char *value = find_field(text, key, ':');

	return value ? strtoul(value, NULL, 0) : 0;
}

/* Cores of two kinds have no one MIDR, and so only their common events. */
static void parse_arm(const char *cpuinfo, struct op_facts *facts)
{
	unsigned long maker = number_field(cpuinfo, "CPU implementer"), part = number_field(cpuinfo, "CPU part");

	if (!maker)
		return;
	take_fact(facts, "cpu", op_format("Arm implementer 0x%02lx part 0x%03lx", maker, part));
	for (const char *core = cpuinfo; (core = strstr(core, "CPU part")); core++)
		if (number_field(core, "CPU part") != part)
			return;
	take_fact(facts, "midr",
	          op_format("%02lx%lxf%03lx%lx", maker, number_field(cpuinfo, "CPU variant"), part,
	                    number_field(cpuinfo, "CPU revision")));
}

void op_machine_parse_cpuinfo(const char *cpuinfo, struct op_facts *facts)
{
	static const char *const models[] = { "model name", "cpu", "processor [0]" };
	static const char *const speeds[] = { "cpu MHz", "clock", "CPU speed" };
	OP_FREE char *revision = find_field(cpuinfo, "revision", ':');
	const char *pvr = revision ? strstr(revision, "(pvr ") : NULL;

	parse_arm(cpuinfo, facts);
	if (pvr && strlen(pvr) >= strlen("(pvr 8021 0022"))
		take_fact(facts, "pvr", op_format("%.4s%.4s", pvr + 5, pvr + 10));
	for (size_t i = 0; i < OP_COUNT(models); i++) {
		OP_FREE char *speed = find_field(cpuinfo, speeds[i], ':');

		take_fact(facts, "cpu", find_field(cpuinfo, models[i], ':'));
		if (speed)
			take_fact(facts, "mhz", op_format("%g", strtod(speed, NULL)));
	}
}

void op_machine_describe(struct op_facts *facts)
{
	OP_FREE char *cpuinfo = op_read_value("/proc/cpuinfo");
	OP_FREE char *release = op_read_value("/etc/os-release");
	struct utsname names;

	if (uname(&names) == 0) {
		op_facts_set(facts, "host", names.nodename);
		op_facts_set(facts, "architecture", names.machine);
		op_facts_set(facts, "kernel", names.release);
		op_facts_set(facts, "kernel-build", names.version);
	}
	take_fact(facts, "system", find_field(release, "PRETTY_NAME", '='));
	op_machine_parse_cpuinfo(cpuinfo, facts);
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes the address as a number */
	op_facts_set(facts, "platform", (const char *)getauxval(AT_PLATFORM));
	take_fact(facts, "online-cpus", op_read_value(OP_ONLINE_CPUS));
	op_facts_set(facts, "memory", op_format_size(op_machine_memory()).text);
	take_fact(facts, "page-size", op_format("%ld", sysconf(_SC_PAGESIZE)));
	take_fact(facts, "boot-id", op_read_value("/proc/sys/kernel/random/boot_id"));
	take_fact(facts, "perf_event_paranoid", op_read_value("/proc/sys/kernel/perf_event_paranoid"));
	take_fact(facts, "kptr_restrict", op_read_value("/proc/sys/kernel/kptr_restrict"));
	op_facts_set(facts, "recorder", PACKAGE_STRING);
}

struct op_error *op_machine_online_cpus(struct op_numbers *cpus)
{
	OP_FREE char *online = op_read_value(OP_ONLINE_CPUS);

	if (!online)
		return op_error_hint(op_fail("cannot read " OP_ONLINE_CPUS), "Mount sysfs on /sys.");
	return op_error_usage(op_parse_numbers(online, INT32_MAX, cpus), false);
}

uint64_t op_machine_memory(void)
{
	return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

long op_kernel_setting(const char *name, long otherwise)
{
	OP_FREE char *path = op_format("/proc/sys/kernel/%s", name);
	OP_FREE char *value = op_read_value(path);

	return value ? strtol(value, NULL, 10) : otherwise;
}
