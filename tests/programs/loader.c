/*
 * Usage: loader SECONDS LIBRARY... Opens, runs and closes each library in turn, and prints where run() was.
 * The word "anonymous" runs generated code at the address that the last library had.
 */
#include "generated.h"

#include <dlfcn.h>
#include <err.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	double seconds = strtod(argv[1], NULL);
	size_t page = sysconf(_SC_PAGESIZE);
	char *last = NULL;

	for (int i = 2; i < argc; i++) {
		if (last && strcmp(argv[i], "anonymous") == 0) {
			char *start = last - (uintptr_t)last % page;

			if (mmap(start, 2 * page, PROT_READ | PROT_WRITE | PROT_EXEC,
			         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != start)
				errx(1, "the library's address is taken");
			run_generated(last, seconds);
			continue;
		}
		void *library = dlopen(argv[i], RTLD_NOW);

		if (!library)
			errx(1, "%s", dlerror());
		last = dlsym(library, "run");
		printf("%p\n", (void *)last);
		((void (*)(double))last)(seconds);
		dlclose(library);
	}
	return 0;
}
