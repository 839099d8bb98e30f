/* Reads a line onto its stack and its heap, and spins below it. Usage: secret SECONDS */
#include "spin.h"

#include <stdlib.h>
#include <string.h>

static volatile unsigned long sink;

__attribute__((noinline)) void beside_secret(void)
{
	for (unsigned long i = 0; i < ROUNDS; i++)
		sink = (sink | 1) % (i + 9);
}

int main(int argc, char **argv)
{
	char secret[64];

	if (argc < 2 || !fgets(secret, sizeof(secret), stdin))
		return 1;
	char *copy = strdup(secret);

	SPIN(beside_secret, strtod(argv[1], NULL));
	fputs(copy, stdout);
	free(copy);
	return 0;
}
