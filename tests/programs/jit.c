/*
 * A JIT that a test drives. It prints its PID and the address of its code area, and then obeys lines:
 * "run OFFSET SECONDS" spins in generated code at that offset, and "map PATH" announces a jitdump.
 * It answers each with "done".
 */
#include "generated.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void)
{
	char *area = mmap(NULL, 1 << 16, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char line[4096], *rest;

	setlinebuf(stdout);
	printf("%d %p\n", getpid(), (void *)area);
	while (fgets(line, sizeof(line), stdin)) {
		line[strcspn(line, "\n")] = 0;
		if (line[0] == 'm') {
			if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(line + 4, O_RDONLY), 0) ==
			    MAP_FAILED)
				return 1;
		} else {
			long offset = strtol(line + 4, &rest, 0);

			run_generated(area + offset, strtod(rest, NULL));
		}
		puts("done");
	}
	return 0;
}
