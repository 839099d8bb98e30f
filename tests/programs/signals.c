/*
 * Checks that signals arrive as they were sent while it is busy: each queued one with its value, its own faults, and a
 * stop that lasts until it is continued. Prints "unharmed" and exits with 42 if they do. Usage: signals COUNT
 */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile long received, sum, faults, sink;
static sigjmp_buf recovery;

static void on_queued(int number, siginfo_t *info, void *context)
{
	received++;
	sum += info->si_code == SI_QUEUE ? info->si_value.sival_int : 0;
}

static void on_fault(int number, siginfo_t *info, void *context)
{
	faults++;
	siglongjmp(recovery, 1);
}

static __attribute__((noinline)) void busy(void)
{
	for (long i = 0; i < 200000; i++)
		sink += i;
}

static int stays_stopped(void)
{
	volatile long *progress = mmap(NULL, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child = fork();
	int status = 0;

	if (!child)
		for (;;)
			++*progress;
	while (!*progress)
		usleep(1000);
	kill(child, SIGSTOP);
	int stopped = waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status) && WSTOPSIG(status) == SIGSTOP;
	long before = *progress;

	usleep(100000);
	stopped &= *progress == before;
	kill(child, SIGCONT);
	while (*progress == before)
		usleep(1000);
	kill(child, SIGTERM);
	return stopped && waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM;
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	pid_t parent = getpid();

	sigaction(SIGRTMIN, &(struct sigaction){ .sa_sigaction = on_queued, .sa_flags = SA_SIGINFO | SA_RESTART },
	          NULL);
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO }, NULL);
	pid_t sender = fork();

	for (int i = 1; !sender && i <= count; busy())
		i += sigqueue(parent, SIGRTMIN, (union sigval){ .sival_int = i }) == 0;
	if (!sender)
		return 0;
	while (faults < count)
		if (!sigsetjmp(recovery, 1)) {
			busy();
			raise(SIGTRAP);
			return 1;
		}
	waitpid(sender, NULL, 0);
	if (received != count || sum != count * (count + 1) / 2 || !stays_stopped())
		return 1;
	puts("unharmed");
	return 42;
}
