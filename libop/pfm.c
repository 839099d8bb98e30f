#include "libop/pfm.h"

#ifdef HAVE_PERFMON_PFMLIB_PERF_EVENT_H
#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>

#define FUNCTIONS(X)  \
	X(initialize) \
	X(terminate)  \
	X(strerror) X(get_pmu_info) X(get_event_next) X(get_event_info) X(get_event_attr_info) X(get_os_event_encoding)

struct library {
	void *handle;
#define DECLARE(name) __typeof__(pfm_##name) *(name);
	FUNCTIONS(DECLARE)
	pfm_pmu_info_t pmu;
};

static void close_library(struct library *pfm)
{
	if (!pfm->handle)
		return;
	pfm->terminate();
	dlclose(pfm->handle);
}

/* Finds the core PMU called `name`, or else this machine's. */
static struct op_error *open_library(struct library *pfm, const char *name)
{
	pfm->handle = dlopen("libpfm.so.4", RTLD_NOW);
	if (!pfm->handle)
		return op_fail("x86's event names need libpfm4; install it (on Debian, libpfm4)");
#define LOAD(function) pfm->function = dlsym(pfm->handle, "pfm_" #function);
	FUNCTIONS(LOAD)
	/* Its one way to be told of a CPU. */
	if (name)
		setenv("LIBPFM_FORCE_PMU", name, true);
	pfm->initialize();
	if (name)
		unsetenv("LIBPFM_FORCE_PMU");

	pfm_pmu_info_t general = { 0 };
	for (pfm_pmu_t id = PFM_PMU_NONE; id < 4 * PFM_PMU_MAX; id++) { /* a newer library has more */
		pfm->pmu = (pfm_pmu_info_t){ .size = sizeof(pfm->pmu) };
		if (pfm->get_pmu_info(id, &pfm->pmu) || !pfm->pmu.is_present || pfm->pmu.type != PFM_PMU_TYPE_CORE)
			continue;
		if (name ? strcasecmp(name, pfm->pmu.name) == 0 : id != PFM_PMU_INTEL_X86_ARCH)
			return NULL;
		general = pfm->pmu;
	}
	pfm->pmu = general;
	if (name || !general.name)
		return op_error_hint(op_fail("libpfm4 knows no CPU called %s", name ? name : "like this one"),
		                     "Its names are such as x86/skx and x86/amd64_fam19h_zen3.");
	return NULL;
}

char *op_pfm_cpu_type(void)
{
	OP_AUTO(close_library) struct library pfm = { 0 };

	return op_failed(open_library(&pfm, NULL)) ? NULL : op_format(OP_PFM_PREFIX "%s", pfm.pmu.name);
}

static void add_masks(const struct library *pfm, const pfm_event_info_t *info, struct op_unit_mask *mask)
{
	for (int i = 0; i < info->nattrs; i++) {
		pfm_event_attr_info_t attribute = { .size = sizeof(attribute) };

		if (pfm->get_event_attr_info(info->idx, i, PFM_OS_NONE, &attribute) || attribute.type != PFM_ATTR_UMASK)
			continue;
		if (!mask->name)
			*mask = (struct op_unit_mask){ .name = xstrdup(info->name), .type = OP_MASK_BITMASK };
		*OP_PUSH(&mask->entries) = (struct op_mask_entry){ attribute.code & 0xff, xstrdup(attribute.name), NULL,
			                                           xstrdup(attribute.desc) };
		if (attribute.is_dfl && !mask->preset_name) {
			mask->preset_name = xstrdup(attribute.name);
			mask->preset = attribute.code & 0xff;
		}
	}
}

struct op_error *op_pfm_add_events(const char *cpu_type, struct op_event_table *table)
{
	OP_AUTO(close_library) struct library pfm = { 0 };

	OP_TRY(open_library(&pfm, lbasename(cpu_type)));
	for (int index = pfm.pmu.first_event; index >= 0; index = pfm.get_event_next(index)) {
		pfm_event_info_t info = { .size = sizeof(info) };

		if (pfm.get_event_info(index, PFM_OS_NONE, &info))
			continue;
		struct op_table_event *event = OP_PUSH(&table->events);

		*event = (struct op_table_event){ .name = xstrdup(info.name),
			                          .description = xstrdup(info.desc),
			                          .code = info.code,
			                          .family = OP_EVENT_PFM,
			                          .pmu = xstrdup(pfm.pmu.name),
			                          .minimum = 1 };
		add_masks(&pfm, &info, &event->mask);
	}
	return NULL;
}

struct op_error *op_pfm_encode(const struct op_table_event *event, const char *masks, struct op_encoding *encoding)
{
	/* Privilege levels, interrupt, enable, and AMD's guest and host: the kernel sets these. */
	const uint64_t control = 0x530000 | UINT64_C(3) << 40;
	OP_AUTO(close_library) struct library pfm = { 0 };
	OP_FREE char *name = op_format("%s::%s%s", event->pmu, event->name, masks);
	struct perf_event_attr attr = { 0 };
	pfm_perf_encode_arg_t request = { .attr = &attr, .size = sizeof(request) };

	struct op_error *error = open_library(&pfm, event->pmu);

	if (error || !pfm.handle)
		return error;
	int failure = pfm.get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request);
	if (failure)
		return op_error_hint(op_fail_usage("cannot use %s%s: %s", event->name, masks, pfm.strerror(failure)),
		                     "Name one unit mask, as in NAME.MASK; ophelp %s lists them.", event->name);
	*encoding = (struct op_encoding){ attr.type, { attr.config & ~control, attr.config1 } };
	return NULL;
}
#else
char *op_pfm_cpu_type(void)
{
	return NULL;
}

struct op_error *op_pfm_add_events(const char *cpu_type, struct op_event_table *table)
{
	return op_fail("x86's event names need a build with libpfm4");
}

struct op_error *op_pfm_encode(const struct op_table_event *event, const char *masks, struct op_encoding *encoding)
{
	return op_pfm_add_events(NULL, NULL);
}
#endif
