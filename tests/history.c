/*
 * Seals, rolls up and drops windows while things go wrong, and checks after each time that every sealed sample is
 * there exactly once. Usage: history DIRECTORY write|sync|rename|remove|allocation|kill
 *
 * Window N has N + 1 samples at offset N, and covers minute N. The linker sends the calls that can fail here.
 */
#include "libdb/retention.h"
#include "libdb/session.h"
#include "libop/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MINUTE (60 * OP_SECOND)

enum kind { WRITE, SYNC, RENAME, REMOVE, ALLOCATION, KILL };
enum { MAX_WINDOWS = 1 << 16, KEPT_MINUTES = 9, BEFORE = 12, DURING = 5, KILLS = 200 };

/* What the child has achieved, as its parent sees it. */
static struct shared {
	enum kind kind;
	uint64_t countdown; /* to the call that fails; 0: none does */
	bool has_failed;
	uint64_t sealed, drops;
} * shared;

static bool fails(enum kind kind)
{
	if (!shared || shared->kind != kind || !shared->countdown || --shared->countdown)
		return false;
	errno = kind == ALLOCATION ? ENOMEM : kind == WRITE ? ENOSPC : EIO;
	return shared->has_failed = true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses, cert-dcl37-c, cert-dcl51-cpp): the linker's
 * names */
#define WRAP(kind, type, name, parameters, failure, success) \
	type __real_##name parameters;                       \
	type __wrap_##name parameters;                       \
	type __wrap_##name parameters                        \
	{                                                    \
		return fails(kind) ? (failure) : (success);  \
	}
/* A failing write has written a part. What is not synced survives the end of a process, so that time is saved. */
WRAP(WRITE, ssize_t, write, (int fd, const void *bytes, size_t size), __real_write(fd, bytes, size / 2) * 0 - 1,
     __real_write(fd, bytes, size))
WRAP(SYNC, int, fsync, (int fd), -1, 0)
WRAP(RENAME, int, renameat, (int from, const char *old, int to, const char *name), -1,
     __real_renameat(from, old, to, name))
WRAP(REMOVE, int, unlinkat, (int dir, const char *name, int flags), -1, __real_unlinkat(dir, name, flags))
WRAP(ALLOCATION, void *, malloc, (size_t size), NULL, __real_malloc(size))
WRAP(ALLOCATION, void *, calloc, (size_t count, size_t size), NULL, __real_calloc(count, size))
WRAP(ALLOCATION, void *, realloc, (void *old, size_t size), NULL, __real_realloc(old, size))
WRAP(ALLOCATION, void *, ZSTD_createCCtx, (void), NULL, __real_ZSTD_createCCtx())
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses, cert-dcl37-c, cert-dcl51-cpp) */

static void make_window(struct odb_window *window, uint64_t number)
{
	const uint64_t booted = 1800000000 * OP_SECOND;
	struct odb_context context = { 0 };

	odb_context_set(&context, ODB_EVENT,
	                odb_window_add_event(window, &(struct odb_event){ .name = (char *)"cycles", .period = 1 }));
	odb_window_add_image(window, &(struct odb_image){ .kind = ODB_FILE, .path = (char *)"/program" });
	odb_counts_add(&window->databases.items->counts, number, odb_window_add_context(window, &context), number + 1,
	               1);
	window->events.items->stored = number + 1;
	op_facts_set(&window->facts, "boot-id", "only");
	window->boot_time = (struct odb_span){ number * MINUTE, (number + 1) * MINUTE };
	window->utc = (struct odb_span){ booted + window->boot_time.start, booted + window->boot_time.end };
}

/* As the daemon does: it tries a seal again, and leaves retention to the next one. */
static struct op_error *record(const char *directory, uint64_t until)
{
	ODB_STORE_AUTO struct odb_store *store = NULL;

	OP_TRY(odb_store_open(directory, true, &store));
	if (op_failed(odb_store_prepare(store)))
		OP_TRY(odb_store_prepare(store));
	OP_AUTO(odb_retention_deinit)
	struct odb_retention retention = {
		{ 1 << 30,
		  KEPT_MINUTES * MINUTE,
		  { { MINUTE, MINUTE }, { 2 * MINUTE, 4 * MINUTE }, { 4 * MINUTE, KEPT_MINUTES * MINUTE } },
		  3,
		  1 << 20 },
		{ store }
	};

	while (shared->sealed < until) {
		ODB_WINDOW struct odb_window window = { 0 };

		make_window(&window, shared->sealed);
		odb_store_begin_window(store, &window);
		if (op_failed(odb_store_seal(store, &window)))
			OP_TRY(odb_store_seal(store, &window));
		shared->sealed++;
		op_failed(odb_retention_apply(&retention, &window, UINT64_MAX));
		shared->drops += retention.news.count;
		op_strings_deinit(&retention.news);
	}
	return NULL;
}

static struct op_error *merge(void *sum, const struct odb_origin *origin, const struct odb_window *window)
{
	odb_window_merge(sum, window, ODB_SUM);
	return NULL;
}

/* The windows must be an unbroken run that ends with the last one sealed, and reaches back as far as is kept. */
static struct op_error *verify(const char *directory)
{
	ODB_WINDOW struct odb_window sum = { 0 };
	ODB_SCAN struct odb_scan scan = { .visit = merge, .self = &sum };
	struct odb_origin origin = { .store = ODB_STORE };
	uint64_t first = UINT64_MAX, end = 0;

	OP_TRY(op_tree_create(directory, true, &origin.tree));
	struct op_error *error = odb_scan_session(&scan, &origin, ODB_CURRENT);

	error = error ? error : odb_scan_finish(&scan);
	op_tree_destroy(origin.tree);
	OP_TRY(error);
	if (scan.skipped.count || !sum.databases.count)
		return op_fail("%s", scan.skipped.count ? scan.skipped.items[0] : "nothing is there");
	OP_EACH(entry, &sum.databases.items->counts) {
		if (entry->count && entry->count != entry->offset + 1)
			return op_fail("window %" PRIu64 " counts as %" PRIu64, entry->offset, entry->count);
		first = entry->count ? OP_MIN(first, entry->offset) : first;
		end = entry->count ? OP_MAX(end, entry->offset + 1) : end;
	}
	if (end - first != sum.databases.items->counts.used || end - shared->sealed > 1 || end - first < KEPT_MINUTES)
		return op_fail("%" PRIu64 " were sealed, and %zu from %" PRIu64 " to %" PRIu64 " are there",
		               shared->sealed, sum.databases.items->counts.used, first, end);
	shared->sealed = end;
	return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	return remove(path);
}

/* Runs until `until` in a child, with the Nth call failing or for so many microseconds; then checks, and goes on. */
static struct op_error *disturb(const char *directory, uint64_t until, uint64_t n)
{
	int status = 0;
	pid_t child = fork();

	if (!child) {
		dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
		shared->countdown = n;
		_exit(op_failed(record(directory, until)));
	}
	if (shared->kind == KILL) {
		usleep(n);
		kill(child, SIGKILL);
	}
	waitpid(child, &status, 0);
	shared->countdown = 0;
	if (status &&
	    (shared->kind == KILL ? WTERMSIG(status) != SIGKILL : shared->kind != ALLOCATION || !WIFEXITED(status)))
		return op_fail("it ended with the status %#x", status);
	OP_TRY(verify(directory));
	OP_TRY(record(directory, shared->sealed + 1));
	return op_error_prefix(verify(directory), "after going on");
}

static struct op_error *run(const char *directory, uint64_t *times)
{
	unsigned seed = 1;

	do {
		if (shared->kind != KILL || !*times) {
			nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
			shared->sealed = 0;
			OP_TRY(record(directory, BEFORE));
			shared->drops = shared->has_failed = 0;
		}
		++*times;
		OP_TRY(shared->kind == KILL ? disturb(directory, MAX_WINDOWS, (uint64_t)rand_r(&seed) % 5000)
		                            : disturb(directory, BEFORE + DURING, *times));
	} while (shared->kind == KILL ? *times < KILLS : shared->has_failed);
	return NULL;
}

int main(int argc, char **argv)
{
	static const char *const kinds[] = { "write", "sync", "rename", "remove", "allocation", "kill", NULL };
	unsigned kind = 0;
	uint64_t times = 0;

	if (argc != 3 || op_failed(op_parse_choice(argv[2], kinds, &kind)))
		return 2;
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	shared->kind = kind;
	OP_ERROR struct op_error *error = run(argv[1], &times);

	printf("%" PRIu64 " times, %" PRIu64 " drops: %s\n", times, shared->drops, error ? error->message : "exact");
	return error != NULL;
}
