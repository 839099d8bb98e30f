/* Writes an x86 loop into a file's second page, maps it, and spins there. Usage: mapper FILE SECONDS */
#include "spin.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	/* mov $0x100000,%ecx; 1: dec %ecx; jnz 1b; ret */
	static const unsigned char loop[] = { 0xb9, 0, 0, 0x10, 0, 0xff, 0xc9, 0x75, 0xfc, 0xc3 };
	int fd = argc == 3 ? open(argv[1], O_RDWR) : -1;

	if (fd < 0 || pwrite(fd, loop, sizeof(loop), 4096) < 0)
		return 1;
	void (*code)(void) = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 4096);

	SPIN(code, strtod(argv[2], NULL));
	return 0;
}
