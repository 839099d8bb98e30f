#include "daemon/habits.h"

#include "daemon/config.h"
#include "libop/control.h"
#include "libop/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#define REMEMBERED "session-dir"

char *opd_habits_recall_directory(struct op_strings *notes)
{
	ODB_STORE_AUTO struct odb_store *store = NULL;
	OP_BUFFER struct op_buffer content = { 0 };
	OP_CLOSE int fd = -1;

	if (op_failed(odb_store_open(ODB_DEFAULT_SESSION_DIR, false, &store)) || !store ||
	    op_failed(op_open_regular(store->top, REMEMBERED, O_NOFOLLOW, &fd)) ||
	    op_failed(op_read_all(fd, PATH_MAX, &content)) || *op_buffer_text(&content) != '/')
		return xstrdup(ODB_DEFAULT_SESSION_DIR);
	if (access(op_buffer_text(&content), F_OK) == 0)
		return xstrdup(op_buffer_text(&content));
	op_note(notes,
	        "warning: the session directory that was set up, %s, is gone; " ODB_DEFAULT_SESSION_DIR
	        " is the default again",
	        op_buffer_text(&content));
	unlinkat(store->top, REMEMBERED, 0);
	return xstrdup(ODB_DEFAULT_SESSION_DIR);
}

static struct op_error *write_remembered(const char *session_dir)
{
	ODB_STORE_AUTO struct odb_store *store = NULL;
	OP_NEW_FILE struct op_new_file file = { 0 };

	OP_TRY(odb_store_open(ODB_DEFAULT_SESSION_DIR, true, &store));
	OP_TRY(op_new_file_init(&file, store->top, 0600));
	OP_TRY(op_write_all(file.fd, session_dir, strlen(session_dir)));
	return op_new_file_commit(&file, REMEMBERED);
}

static bool has_daemon(const char *session_dir)
{
	ODB_STORE_AUTO struct odb_store *store = NULL;
	OP_BUFFER struct op_buffer status = { 0 };
	bool answered = false;

	return !op_failed(odb_store_open(session_dir, false, &store)) && store &&
	       !op_failed(op_control_ask(store->top, "status", &answered, &status)) && answered;
}

void opd_habits_remember_directory(const char *earlier, const char *session_dir, struct op_strings *notes)
{
	OP_FREE char *before = op_absolute_path(earlier);
	OP_FREE char *now = op_absolute_path(session_dir);

	if (strcmp(before, now) == 0)
		return;
	OP_ERROR struct op_error *error = write_remembered(now);

	if (error) {
		op_note(notes, "warning: --session-dir must be given each time, as it cannot be saved: %s",
		        error->message);
		return;
	}
	op_note(notes, "the session directory is %s from now on", now);
	if (has_daemon(before))
		op_note(notes, "warning: a daemon still runs in %s; opcontrol --stop --session-dir=%s ends it", before,
		        before);
}

static const char *last(const struct op_strings *values)
{
	return values->count ? values->items[values->count - 1] : NULL;
}

static void replace(struct op_strings *values, const char *value)
{
	op_strings_deinit(values);
	op_strings_add(values, value);
}

static struct op_error *check_vmlinux(const struct opd_settings *settings)
{
	const char *path = last(&settings->values[OPD_SET_VMLINUX]);

	if (!path || strcasecmp(path, "none") == 0)
		return NULL;
	return opd_config_check_machine(&(struct opd_config){ .vmlinux = (char *)path });
}

static void do_without_vmlinux(const struct op_error *why, struct opd_settings *settings, struct op_strings *notes)
{
	op_note(notes, "warning: %s. The kernel's names come from kallsyms instead, without lines or assembly.",
	        why->message);
	replace(&settings->values[OPD_SET_VMLINUX], "none");
}

struct op_error *opd_habits_sift(struct opd_settings *typed, struct op_strings *notes)
{
	const char *size = last(&typed->values[OPD_SET_BUFFER_SIZE]);
	struct op_error *error = check_vmlinux(typed);
	uint64_t entries = 0;

	if (error && error->errnum == ENOENT)
		return error;
	if (error)
		do_without_vmlinux(error, typed, notes);
	op_error_destroy(error);
	if (size && op_parse_number(size, 10, &entries) && entries) {
		op_note(notes,
		        "--buffer-size=%s has no effect: it counts entries of OProfile's driver; a size with a "
		        "unit, such as 4M, sets each CPU's buffer",
		        size);
		op_strings_deinit(&typed->values[OPD_SET_BUFFER_SIZE]);
	}
	return NULL;
}

/* OProfile saves each separation by itself, so they add up until one is "none". */
static struct op_error *add_separations(const struct op_strings *saved, struct op_strings *typed)
{
	static const char *const words[] = { "none", "thread", "cpu", "thread,cpu" };
	OPD_SETTINGS_AUTO struct opd_settings both = { 0 };
	OPD_CONFIG struct opd_config config = { 0 };

	if (!saved->count || !typed->count)
		return NULL;
	OP_EACH(value, saved)
		op_strings_add(&both.values[OPD_SET_SEPARATE], *value);
	OP_EACH(value, typed)
		op_strings_add(&both.values[OPD_SET_SEPARATE], *value);
	OP_TRY(opd_config_init(&config, &both));
	replace(typed, words[config.separate_threads + 2 * config.separate_cpus]);
	return NULL;
}

struct op_error *opd_habits_carry_over(const char *earlier, const struct odb_store *store, struct opd_settings *typed)
{
	OPD_SETTINGS_AUTO struct opd_settings saved = { 0 };
	ODB_STORE_AUTO struct odb_store *old = NULL;
	bool has_own = false;

	OP_TRY(opd_settings_read_saved(store, &saved));
	for (size_t i = 0; i < OPD_SETTINGS; i++)
		has_own |= saved.values[i].count > 0;
	if (!has_own && !op_failed(odb_store_open(earlier, false, &old)))
		OP_TRY(opd_settings_read_saved(old, &saved));
	OP_TRY(add_separations(&saved.values[OPD_SET_SEPARATE], &typed->values[OPD_SET_SEPARATE]));
	if (!has_own) {
		opd_settings_overlay(&saved, typed);
		opd_settings_overlay(typed, &saved);
	}
	return NULL;
}

void opd_habits_spare_vmlinux(const struct opd_settings *gathered, struct opd_settings *run, struct op_strings *notes)
{
	OP_ERROR struct op_error *error = check_vmlinux(gathered);

	if (error)
		do_without_vmlinux(error, run, notes);
}
