/* The one stream that every source yields, in time order. Nothing after it knows where it came from. */
#ifndef DAEMON_SOURCE_RECORD_H
#define DAEMON_SOURCE_RECORD_H

#include "libdb/window.h"

enum opd_record_type {
	OPD_SAMPLE,
	OPD_TALLY, /* samples that never arrived, or an incident */
	OPD_MAP,
	OPD_RENAME,
	OPD_EXEC,
	OPD_RENAME_OR_EXEC, /* Linux before 3.16 does not say which */
	OPD_FORK,
	OPD_EXIT,
	OPD_KERNEL_CODE, /* a BPF program or trampoline came or went */
	OPD_NEW_CGROUP,  /* as a map: the inode is its ID */
	OPD_GAP,         /* records of the kinds above may have been dropped */
};

enum opd_mode { OPD_USER, OPD_KERNEL, OPD_HYPERVISOR, OPD_GUEST, OPD_NO_MODE };

/* An executable mapping. Zeroes in device, inode or generation mean that the source did not say. */
struct opd_map {
	uint64_t start, size, offset;
	uint64_t device, inode, generation;
	const char *path;
	struct op_cursor build_id; /* if it gave that instead */
};

/* What a sample carries of its stacks. Each cursor may be empty. */
struct opd_stack {
	struct op_cursor kernel_chain,
		user_chain;                /* 64-bit addresses, the sampled one first, and the kernel's markers */
	struct op_cursor registers, bytes; /* the user's, to be unwound */
	uint64_t mask;                     /* of the registers, as perf has them; 0: they are ptrace's set */
	uint32_t abi;                      /* PERF_SAMPLE_REGS_ABI_* */
};

/* Its strings and cursors last until the sink returns. */
struct opd_record {
	enum opd_record_type type;
	uint32_t pid, tid;
	uint32_t event; /* for samples and tallies */
	uint64_t time;  /* nanoseconds; CLOCK_MONOTONIC if the host says so */
	union {
		struct {
			uint64_t address, weight;
			uint64_t cgroup; /* its ID in cgroup v2, or 0 */
			uint32_t cpu;
			enum opd_mode mode;
			struct opd_stack stack;
		} sample;
		struct {
			enum odb_tally_kind kind;
			const char *cause;
			uint64_t count;
		} tally;
		struct opd_map map; /* for OPD_KERNEL_CODE, the path is its name, or NULL if it went */
		const char *comm;
		bool is_expected; /* of a gap: no buffer overflowed */
		struct {
			uint32_t pid, tid;
		} parent;
	};
};

struct opd_sink {
	void (*take)(void *self, const struct opd_record *record);
	void *self;
};

#endif
