#include "daemon/probe/probes.h"

#include "daemon/privilege/sandbox.h"
#include "daemon/probe/choose.h"
#include "libop/control.h"
#include "libop/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#define WRITE_ITEMS(out, vec) \
	(op_write_varint(out, (vec)->count), op_write_bytes(out, (vec)->items, (vec)->count * OP_ITEM_SIZE(vec)))
#define READ_ITEMS(in, vec) \
	((vec)->items = read_items(in, OP_ITEM_SIZE(vec), &(vec)->count), (vec)->room = (vec)->count)

uint32_t opd_probes_add_text(struct opd_probes *probes, const char *text)
{
	op_write_bytes(&probes->texts, "", !probes->texts.count);
	uint32_t offset = probes->texts.count;

	op_write_bytes(&probes->texts, text, strlen(text) + 1);
	return offset;
}

static __attribute__((noreturn)) void search(const struct opd_config *config, struct opd_host *host,
                                             const struct op_arch *arch, int out)
{
	struct opd_probes probes = { 0 };
	struct op_strings notes = { 0 };
	struct op_buffer body = { 0 };
	struct op_error *error = opd_drop_privileges();

	error = error ? error : opd_choose_probes(config, host, arch, &probes, &notes);
	WRITE_ITEMS(&body, &probes.files);
	WRITE_ITEMS(&body, &probes.functions);
	WRITE_ITEMS(&body, &probes.sites);
	WRITE_ITEMS(&body, &probes.texts);
	OP_EACH(note, &notes)
		op_write_bytes(&body, *note, strlen(*note) + 1);
	_exit(op_failed(op_control_answer(out, error)) ||
	      (!error && op_failed(op_write_all(out, body.items, body.count))));
}

static void *read_items(struct op_cursor *in, size_t size, size_t *count)
{
	uint64_t listed = op_read_varint(in);
	struct op_cursor items = op_read_slice(in, OP_MIN(listed, UINT32_MAX) * size);

	*count = items.left / size;
	return items.left ? xmemdup(items.at, items.left, items.left) : NULL;
}

/* The child has read files of any user, so what it says is checked. */
static bool is_consistent(const struct opd_probes *probes)
{
	bool holds = probes->sites.count && probes->texts.count && !probes->texts.items[probes->texts.count - 1];

	OP_EACH(file, &probes->files)
		holds &= file->path < probes->texts.count && file->name < probes->texts.count;
	OP_EACH(function, &probes->functions)
		holds &= function->name < probes->texts.count && function->lock_kind < ODB_TIMED_KINDS;
	OP_EACH(site, &probes->sites)
		holds &= site->file < probes->files.count && site->enters <= probes->functions.count;
	return holds;
}

struct op_error *opd_probes_find(const struct opd_config *config, struct opd_host *host, struct odb_window *manifest,
                                 struct opd_probes *probes)
{
	const struct op_arch *arch = op_arch_find(op_facts_get(&manifest->facts, "architecture"));
	OP_BUFFER struct op_buffer body = { 0 };
	int ends[2], status = 0;

	if (!arch || !arch->read_flow)
		return op_fail("probes work on x86-64, AArch64 and PowerPC, and not on this architecture");
	pid_t child = pipe2(ends, O_CLOEXEC) ? -1 : fork();
	if (child < 0)
		return op_fail_errno(errno, "cannot look for the functions to probe");
	if (!child)
		search(config, host, arch, ends[1]);
	close(ends[1]);

	struct op_error *error = op_control_receive(ends[0], &body);
	struct op_cursor in = op_buffer_cursor(&body);

	close(ends[0]);
	waitpid(child, &status, 0);
	OP_TRY(error);
	READ_ITEMS(&in, &probes->files);
	READ_ITEMS(&in, &probes->functions);
	READ_ITEMS(&in, &probes->sites);
	READ_ITEMS(&in, &probes->texts);
	while (in.left)
		op_note(&manifest->notes, "%s", op_read_string(&in));
	return status || in.bad || !is_consistent(probes) ? op_fail("the search for the functions to probe failed")
	                                                  : NULL;
}

void opd_probes_deinit(struct opd_probes *probes)
{
	free(probes->files.items);
	free(probes->functions.items);
	free(probes->sites.items);
	op_buffer_deinit(&probes->texts);
	odb_counts_deinit(&probes->ids);
}
