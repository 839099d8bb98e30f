/*
 * A guest's first process. It runs each line of /jobs, prints the files under /out in hex, and reboots. A line is a
 * command; "& COMMAND", whose PID then stands for --pid=JOB; "wait" for that one; "memory", the daemon's peak; or
 * "> FILE TEXT". A command may begin with "@CPU ", to run there.
 */
#define _GNU_SOURCE
#include <ftw.h>
#include <glob.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

enum { MAX_WORDS = 32, BYTES_A_LINE = 512 };

static void print_memory(void)
{
	glob_t found;
	char line[256];

	glob("/proc/[0-9]*/status", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		FILE *status = fopen(found.gl_pathv[i], "r");
		int is_daemon = status && fgets(line, sizeof(line), status) && strstr(line, "opscoped");

		while (is_daemon && fgets(line, sizeof(line), status))
			if (strstr(line, "VmHWM"))
				fputs(line, stdout);
		if (status)
			fclose(status);
	}
	globfree(&found);
}

static pid_t start(char *line, pid_t job)
{
	char *words[MAX_WORDS] = { 0 }, option[32];

	snprintf(option, sizeof(option), "--pid=%d", (int)job);
	for (int i = 0; i < MAX_WORDS - 1 && (words[i] = strsep(&line, " ")); i++)
		words[i] = strcmp(words[i], "--pid=JOB") == 0 ? option : words[i];
	pid_t child = fork();
	cpu_set_t cpus;

	if (child || !words[0])
		return child;
	if (*words[0] == '>')
		_exit(!freopen(words[1], "w", stdout) || puts(words[2]) < 0 || fclose(stdout));
	CPU_ZERO(&cpus);
	CPU_SET(strtol(words[0] + 1, NULL, 10), &cpus);
	if (*words[0] == '@' && words[1] && sched_setaffinity(0, sizeof(cpus), &cpus) == 0)
		execvp(words[1], words + 1);
	execvp(words[0], words);
	perror(words[0]);
	_exit(127);
}

static int print_file(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	FILE *file = S_ISREG(status->st_mode) ? fopen(path, "r") : NULL;

	if (!file)
		return 0;
	printf("@file %s\n", path);
	for (int byte, count = 1; (byte = getc(file)) != EOF; count++)
		printf(count % BYTES_A_LINE ? "%02x" : "%02x\n", byte);
	putchar('\n');
	return fclose(file);
}

/* The kernel lowers this limit whenever the emulator stalls in an interrupt, and would leave it so for later jobs. */
static void restore_sample_rate(void)
{
	FILE *setting = fopen("/proc/sys/kernel/perf_event_max_sample_rate", "w");

	if (!setting)
		return;
	fputs("100000\n", setting);
	fclose(setting);
}

int main(void)
{
	FILE *jobs = fopen("/jobs", "r");
	char line[1024];
	pid_t job = 0;

	mount("proc", "/proc", "proc", 0, NULL);
	mount("sysfs", "/sys", "sysfs", 0, NULL);
	mount("devtmpfs", "/dev", "devtmpfs", 0, NULL);
	setenv("PATH", "/opt/opscope/bin:/bin", 1);
	setvbuf(stdout, NULL, _IOLBF, 0);
	while (jobs && fgets(line, sizeof(line), jobs)) {
		int status = 0;

		restore_sample_rate();
		printf("@job %s", line);
		line[strcspn(line, "\n")] = 0;
		if (*line == '&')
			job = start(line + 2, 0);
		else if (strcmp(line, "memory") == 0)
			print_memory();
		else
			waitpid(strcmp(line, "wait") == 0 ? job : start(line, job), &status, 0);
		printf("@status %d\n", WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
	}
	nftw("/out", print_file, 8, FTW_PHYS);
	puts("@end");
	tcdrain(STDOUT_FILENO);
	return reboot(RB_AUTOBOOT);
}
