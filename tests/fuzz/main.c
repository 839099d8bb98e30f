/* Runs the target that $FUZZ_TARGET names, or else lists them. With $FUZZ_SEEDS, a refused input is a failure. */
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <locale.h>
#include <sanitizer/common_interface_defs.h>

extern const struct fuzz_target __start_fuzz_targets[], __stop_fuzz_targets[];

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

void fuzz_fail(const char *file, int line, const char *what)
{
	/* stderr is closed while fuzzing. */
	__sanitizer_report_error_summary(op_format("%s:%d: %s", file, line, what));
	abort();
}

int fuzz_file(struct op_cursor in)
{
	int fd = -1;

	REQUIRE_OK(op_memory_file(in.at, in.left, &fd));
	return fd;
}

void fuzz_write(const char *path, struct op_cursor in)
{
	OP_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	REQUIRE(fd >= 0);
	REQUIRE_OK(op_write_all(fd, in.at, in.left));
}

char *fuzz_text(struct op_cursor in)
{
	return in.left ? xmemdup(in.at, in.left, in.left + 1) : xstrdup("");
}

struct op_cursor fuzz_part(struct op_cursor *in, char separator)
{
	const uint8_t *end = in->left ? memchr(in->at, separator, in->left) : NULL;
	struct op_cursor part = op_read_slice(in, end ? (size_t)(end - in->at) : in->left);

	op_read_bytes(in, end != NULL);
	return part;
}

void fuzz_touch(const char *text)
{
	REQUIRE(text != NULL);
	for (const volatile char *c = text; *c;)
		c++;
}

static const struct fuzz_target *chosen_target(void)
{
	const char *name = getenv("FUZZ_TARGET");

	for (const struct fuzz_target *target = __start_fuzz_targets; name && target < __stop_fuzz_targets; target++)
		if (strcmp(target->name, name) == 0)
			return target;
	return NULL;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	setlocale(LC_CTYPE, "C.UTF-8");
	if (chosen_target())
		return 0;
	for (const struct fuzz_target *target = __start_fuzz_targets; target < __stop_fuzz_targets; target++)
		puts(target->name);
	exit(getenv("FUZZ_TARGET") != NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	bool accepted = chosen_target()->run(op_cursor_over(bytes, size, false));

	REQUIRE(accepted || !getenv("FUZZ_SEEDS"));
	return 0;
}
