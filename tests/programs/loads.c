/*
 * Loads with a known shape.
 *
 *   loads faults COUNT     takes exactly COUNT page faults in touch_page, and spins for 0.3 s
 *   loads periodic         for 2 s, spends the first 3.5 ms of every 10 in early, and the rest in late
 *   loads clock            asks the vdso for the time, for 0.3 s
 *   loads bpf              loads the BPF program "looper", waits for the test, and runs it for 0.4 s
 */
#define _GNU_SOURCE
#include "spin.h"

#include <err.h>
#include <linux/bpf.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static volatile unsigned long sink;

static __attribute__((noinline)) void touch_page(volatile char *page)
{
	*page = 1;
}

static __attribute__((noinline)) void burn(void)
{
	for (unsigned long i = 0; i < ROUNDS; i++)
		sink = sink * 3 + i;
}

static void take_faults(long count)
{
	long page = sysconf(_SC_PAGESIZE);
	char *memory = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (long i = 0; i < count; i++) {
		touch_page(memory);
		madvise(memory, page, MADV_DONTNEED);
	}
	SPIN(burn, 0.3);
}

static __attribute__((noinline)) void early(void)
{
	for (unsigned long i = 0; i < ROUNDS / 20; i++)
		sink = sink * 5 + i;
}

static __attribute__((noinline)) void late(void)
{
	for (unsigned long i = 0; i < ROUNDS / 20; i++)
		sink = sink * 7 + i;
}

static void keep_time(void)
{
	struct timespec now;

	for (double end = cpu_seconds() + 2; cpu_seconds() < end;) {
		clock_gettime(CLOCK_MONOTONIC, &now);
		(now.tv_nsec % 10000000 < 3500000 ? early : late)();
	}
}

static void ask_clock(void)
{
	for (unsigned long i = 0; i < ROUNDS; i++)
		sink = time(NULL);
}

static void run_bpf(void)
{
	struct bpf_insn code[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = 0, .imm = 2000 },
		{ .code = BPF_ALU64 | BPF_SUB | BPF_K, .dst_reg = 0, .imm = 1 },
		{ .code = BPF_JMP | BPF_JNE | BPF_K, .dst_reg = 0, .imm = 0, .off = -2 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	static char packet[64];
	union bpf_attr load = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
		                .insn_cnt = sizeof(code) / sizeof(code[0]),
		                .insns = (uintptr_t)code,
		                .license = (uintptr_t) "GPL",
		                .prog_name = "looper" };
	static union bpf_attr test;

	test.test.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, offsetof(union bpf_attr, prog_ifindex));
	wait_for_test();
	test.test.data_in = (uintptr_t)packet;
	test.test.data_size_in = sizeof(packet);
	test.test.repeat = 10000;
	for (double end = cpu_seconds() + 0.4; cpu_seconds() < end;)
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &test, sizeof(test)))
			err(77, "bpf");
}

int main(int argc, char **argv)
{
	if (argc > 2)
		take_faults(strtol(argv[2], NULL, 10));
	else if (strcmp(argv[1], "periodic") == 0)
		keep_time();
	else if (strcmp(argv[1], "clock") == 0)
		SPIN(ask_clock, 0.3);
	else
		run_bpf();
	return 0;
}
