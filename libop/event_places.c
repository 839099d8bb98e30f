#include "libop/event_places.h"

#include "libop/file.h"

#include <unistd.h>

void op_event_directories(struct op_strings *directories)
{
	const char *chosen = secure_getenv("OPROFILE_EVENTS_DIR");
	OP_FREE char *self = op_absolute_path("/proc/self/exe");
	OP_FREE char *climb = op_format("%s/../../share/" PACKAGE_NAME "/events", self);
	OP_FREE char *beside = op_normal_path(climb);

	if (chosen && *chosen)
		op_strings_add(directories, chosen);
	/* A board's copy of the installed tree may lie anywhere. */
	op_strings_add(directories, access(beside, F_OK) ? OP_EVENTS_DIR : beside);
}

void op_event_table_names(struct op_strings *cpu_types)
{
	OP_STRINGS struct op_strings directories = { 0 };

	op_event_directories(&directories);
	OP_EACH(directory, &directories) {
		OP_STRINGS struct op_strings architectures = { 0 };

		op_list_path(*directory, &architectures);
		OP_EACH(architecture, &architectures) {
			OP_FREE char *path = op_format("%s/%s", *directory, *architecture);
			OP_STRINGS struct op_strings cpus = { 0 };

			op_list_path(path, &cpus);
			OP_EACH(cpu, &cpus) {
				OP_FREE char *events = op_format("%s/%s/events", path, *cpu);

				if (access(events, F_OK) == 0)
					op_note(cpu_types, "%s/%s", *architecture, *cpu);
			}
		}
	}
	op_strings_sort(cpu_types);
}

char *op_event_table_path(const char *cpu_type, const char *file)
{
	OP_STRINGS struct op_strings directories = { 0 };

	op_event_directories(&directories);
	OP_EACH(directory, &directories) {
		OP_FREE char *table = op_format("%s/%s", *directory, cpu_type);

		if (access(table, F_OK) == 0)
			return op_format("%s/%s", table, file);
	}
	return op_format("%s/%s/%s", directories.items[0], cpu_type, file);
}
