/* A library with every kind of name: versioned, aliased, chosen by an ifunc, and split into a cold part. */
#include <stdlib.h>

static volatile int sink;

int versioned_body(void)
{
	return sink + 1;
}
__asm__(".symver versioned_body, versioned@@KINDS_2, remove");

int public_name(void)
{
	return sink + 2;
}
extern int internal_alias(void) __asm__("__public_name") __attribute__((alias("public_name")));
static int local_alias(void) __asm__("a") __attribute__((alias("public_name"), used));

static int chosen_variant(void)
{
	return sink + 3;
}

static __attribute__((used)) int (*choose(void))(void)
{
	return chosen_variant;
}
int picked(void) __attribute__((ifunc("choose")));

int has_cold_part(int value)
{
	if (value < 0) {
		sink = value * 77;
		abort();
	}
	return value + sink;
}
