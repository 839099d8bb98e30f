/* kallsyms gives no sizes, and unlisted filters share pages with BPF programs. So the kernel is asked. */
#ifndef DAEMON_PRIVILEGE_BPF_SIZES_H
#define DAEMON_PRIVILEGE_BPF_SIZES_H

/* Writes "START SIZE" in hex for each function of each loaded program; nothing if the kernel does not tell. */
void opd_write_bpf_sizes(int to);

#endif
