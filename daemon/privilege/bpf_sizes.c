#include "daemon/privilege/bpf_sizes.h"

#include "libop/memory.h"

#include <inttypes.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_FUNCTIONS = 256 };

static void write_program(uint32_t id, int to)
{
	uint64_t starts[MAX_FUNCTIONS] = { 0 };
	uint32_t sizes[MAX_FUNCTIONS] = { 0 };
	struct bpf_prog_info info = {
		.nr_jited_ksyms = MAX_FUNCTIONS,
		.nr_jited_func_lens = MAX_FUNCTIONS,
		.jited_ksyms = (uintptr_t)starts,
		.jited_func_lens = (uintptr_t)sizes,
	};
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.prog_id = id;
	OP_CLOSE int program = (int)syscall(SYS_bpf, BPF_PROG_GET_FD_BY_ID, &attr, sizeof(attr));

	attr.info.bpf_fd = program;
	attr.info.info_len = offsetof(struct bpf_prog_info, btf_id);
	attr.info.info = (uintptr_t)&info;
	if (program < 0 || syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &attr, sizeof(attr)))
		return;
	for (size_t i = 0; i < MAX_FUNCTIONS && starts[i]; i++)
		dprintf(to, "%" PRIx64 " %" PRIx32 "\n", starts[i], sizes[i]);
}

void opd_write_bpf_sizes(int to)
{
	union bpf_attr attr;

	for (memset(&attr, 0, sizeof(attr)); syscall(SYS_bpf, BPF_PROG_GET_NEXT_ID, &attr, sizeof(attr)) == 0;
	     attr.start_id = attr.next_id)
		write_program(attr.next_id, to);
}
