/*
 * The kernel's address space, from kallsyms: the kernel itself, each module, and BPF programs. Their
 * symbols go to the keeper with offsets only, so that no run-time address reaches the disk.
 */
#ifndef DAEMON_TRACK_KERNEL_H
#define DAEMON_TRACK_KERNEL_H

#include "daemon/keeper.h"
#include "daemon/track/host.h"
#include "daemon/track/space.h"

struct opd_kernel {
	struct opd_host *host;
	struct opd_keeper *keeper;
	const char *release;

	struct opd_space space;
	struct opd_image *image;     /* the kernel itself */
	struct opd_image *generated; /* BPF programs and trampolines */
	struct op_ranges idle;       /* the idle loop's code */
	struct op_range entry;       /* the code that interrupts and faults enter by */
	struct op_range scheduler;   /* the code that only puts a thread to sleep */
	struct op_numbers functions; /* where each begins, if they were asked for */
	bool wants_functions;
	bool hidden;          /* kallsyms gave no addresses */
	char *modules;        /* what was loaded when kallsyms was read */
	bool modules_checked; /* in this round */
};

/* `path` names the kernel's image; `release` is borrowed. */
void opd_kernel_init(struct opd_kernel *kernel, struct opd_host *host, struct opd_keeper *keeper, const char *path,
                     const char *release);
/* Reads the symbols, and tells whether there were any. */
bool opd_kernel_read(struct opd_kernel *kernel);
void opd_kernel_deinit(struct opd_kernel *kernel);

void opd_kernel_apply(struct opd_kernel *kernel, const struct opd_record *record);
/* The mapping that held `address` at `time`, or NULL. */
const struct opd_mapping *opd_kernel_find(struct opd_kernel *kernel, uint64_t address, uint64_t time);
bool opd_kernel_is_entry(const struct opd_kernel *kernel, uint64_t address);
/* False unless both are known to lie in the same one. */
bool opd_kernel_is_one_function(const struct opd_kernel *kernel, uint64_t address, uint64_t other);
bool opd_kernel_is_idle(const struct opd_kernel *kernel, uint64_t address);

#endif
