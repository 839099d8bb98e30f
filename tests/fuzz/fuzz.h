/*
 * The libFuzzer targets, which are all in one program. To add one, write FUZZ_TARGET(name) { ... } in a file here,
 * and a function of the same name in seeds.py.
 *
 * A target returns whether its parser accepted the input, as it must each seed. It runs in a scratch directory.
 */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include "libop/file.h"

struct fuzz_target {
	const char *name;
	bool (*run)(struct op_cursor in);
};

#define FUZZ_TARGET(name)                                                                                         \
	static bool fuzz_##name(struct op_cursor in);                                                             \
	static const struct fuzz_target target_##name                                                             \
		__attribute__((used, section("fuzz_targets"), aligned(sizeof(void *)))) = { #name, fuzz_##name }; \
	static bool fuzz_##name(struct op_cursor in)

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
#define REQUIRE_OK(call)                                                 \
	do {                                                             \
		struct op_error *failure = (call);                       \
		if (failure)                                             \
			fuzz_fail(__FILE__, __LINE__, failure->message); \
	} while (0)

void fuzz_fail(const char *file, int line, const char *what) __attribute__((noreturn));

/* The input as a file in memory, as a file at a path, and as a text up to its first NUL. */
int fuzz_file(struct op_cursor in);
void fuzz_write(const char *path, struct op_cursor in);
char *fuzz_text(struct op_cursor in);
/* Cuts off the input up to a separator, or all of it. */
struct op_cursor fuzz_part(struct op_cursor *in, char separator);
/* Reads a text to its end, for the sanitizer to see. */
void fuzz_touch(const char *text);

#endif
