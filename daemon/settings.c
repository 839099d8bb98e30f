#include "daemon/settings.h"

#include "libop/file.h"
#include "libop/naming.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#define SAVED "settings"

static const struct {
	const char *name;
	char letter;
	const char *argument, *help;
} descriptions[OPD_SETTINGS] = {
	[OPD_SET_EVENT] = { "event", 'e', "SPEC",
	                    "sample NAME[:COUNT[:UNITMASK[:KERNEL[:USER]]]]; repeatable (default: cycles, else the "
	                    "timer)" },
	[OPD_SET_CPU_TYPE] = { "cpu-type", 0, "ARCH/CPU", "take event names from this table (default: the CPU's own)" },
	[OPD_SET_FREQUENCY] = { "frequency", 0, "HZ",
	                        "samples a second and CPU, for events without a COUNT (default: 997)" },
	[OPD_SET_CALLGRAPH] = { "callgraph", 'c', "HOW",
	                        "record whole stacks: auto (if bare), dwarf, fp, or a depth; 0 is off" },
	[OPD_SET_STACK_BYTES] = { "stack-bytes", 0, "SIZE",
	                          "how much of a stack is copied to unwind it (default: up to 60K)" },
	[OPD_SET_MAX_MEMORY] = { "max-memory", 0, "SIZE",
	                         "for buffers and unwind tables (default: a 32nd of the machine's)" },
	[OPD_SET_SAMPLER] = { "sampler", 0, "HOW",
	                      "perf, or ptrace for a command or --pid (default: auto, perf where it can)" },
	[OPD_SET_SEPARATE] = { "separate", 'p', "LIST", "also keep apart: thread, cpu, all or none" },
	[OPD_SET_PID] = { "pid", 0, "LIST", "record only these processes, and the children they start" },
	[OPD_SET_CGROUP] = { "cgroup", 0, "LIST", "record only these cgroups (paths, units, container IDs or globs)" },
	[OPD_SET_CPU] = { "cpu", 0, "LIST", "record only these CPUs, such as 0,2-3" },
	[OPD_SET_IMAGE] = { "image", 'i', "LIST", "record only these programs or libraries (paths, names or globs)" },
	[OPD_SET_IDLE] = { "idle", 0, NULL, "keep the idle loop's samples as rows" },
	[OPD_SET_PROBE] = { "probe", 0, "IMAGE:FUNCTION",
	                    "count and time each call; FUNCTION may be a glob or sdt:PROVIDER:NAME; repeatable" },
	[OPD_SET_LOCKS] = { "locks", 0, NULL,
	                    "count and time the waits for and holds of mutexes and read-write locks" },
	[OPD_SET_OFF_CPU] = { "off-cpu", 0, NULL, "also record the time that threads are blocked, by stack" },
	[OPD_SET_VMLINUX] = { "vmlinux", 0, "FILE", "the running kernel's ELF file, for its lines and assembly" },
	[OPD_SET_WINDOW] = { "window", 0, "TIME", "how often samples are sealed to disk (default: 60s)" },
	[OPD_SET_RESOLUTION] = { "resolution", 0, "LIST",
	                         "how long each grain is kept (default: " OPD_DEFAULT_RESOLUTION ")" },
	[OPD_SET_MAX_SIZE] = { "max-size", 0, "SIZE",
	                       "of the current session (default: 1G, or a tenth of the free space)" },
	[OPD_SET_MAX_AGE] = { "max-age", 0, "TIME", "of its samples (default: 30d)" },
	[OPD_SET_GROUP] = { "group", 0, "NAME", "who besides the owner may read the sessions" },
	[OPD_SET_KEEP_IMAGES] = { "keep-images", 0, "WHAT",
	                          "keep of sampled binaries: none, names, auto (default) or full" },
	[OPD_SET_BUFFER_SIZE] = { "buffer-size", 0, "SIZE",
	                          "the kernel's buffer for each CPU and event (default: by memory and rate)" },
};

const char *opd_setting_name(enum opd_setting setting)
{
	return descriptions[setting].name;
}

bool opd_is_for_one_run(enum opd_setting setting)
{
	return setting == OPD_SET_PID || setting == OPD_SET_PROBE || setting == OPD_SET_LOCKS;
}

bool opd_is_flag_option(const char *word)
{
	for (size_t i = 0; i < OPD_SETTINGS; i++) {
		const char *rest = op_after(word + 2, descriptions[i].name);

		if (rest && *rest == '=')
			return !descriptions[i].argument;
	}
	return false;
}

void opd_options_init(struct opd_options *options)
{
	struct poptOption *next = options->table;

	for (size_t i = 0; i < OPD_SETTINGS; i++)
		*next++ =
			(struct poptOption)OP_OPTION(descriptions[i].name, descriptions[i].letter, &options->values[i],
		                                     descriptions[i].argument, descriptions[i].help);
	for (size_t i = 0; i < OPD_SETTINGS; i++) {
		if (!descriptions[i].argument) {
			options->table[i].argInfo = POPT_ARG_NONE;
			options->table[i].arg = &options->flags[i];
		}
	}
	*next++ = (struct poptOption)OP_FLAG("no-vmlinux", 0, &options->no_vmlinux,
	                                     "use no vmlinux; kallsyms still names the kernel");
	*next++ = (struct poptOption)OP_OPTION(
		"session-dir", 0, &options->session_dir, "DIR",
		options->default_session_dir ? "where samples are kept (default: " ODB_LOCAL_SESSION_DIR ")"
					     : "where samples are kept (default: " ODB_DEFAULT_SESSION_DIR ")");
	*next++ = (struct poptOption)OP_OPTION("config", 0, &options->config, "FILE",
	                                       options->default_session_dir
	                                               ? "read settings from FILE"
	                                               : "read settings from FILE (default: " OPD_DEFAULT_CONFIG ")");
	*next = (struct poptOption)POPT_TABLEEND;
}

void opd_spell_out_bare_option(int argc, const char **argv, char letter, const char *with_value)
{
	size_t length = strcspn(with_value, "=");

	for (int i = 1; i < argc; i++) {
		bool is_long = strlen(argv[i]) == length && strncmp(argv[i], with_value, length) == 0;

		if ((is_long || strcmp(argv[i], (char[]){ '-', letter, 0 }) == 0) &&
		    (i + 1 == argc || *argv[i + 1] == '-'))
			argv[i] = with_value;
	}
}

void opd_options_prepare(int argc, const char **argv)
{
	opd_spell_out_bare_option(argc, argv, 'c', "--callgraph=auto");
}

/* In a bundle such as -te, the first letter that takes a value takes the rest of the word, or else the next word. */
static bool takes_next(const struct poptOption *options, const char *word)
{
	if (word[1] == '-')
		return op_option_takes_next(options, word);
	for (const char *letter = word + 1; *letter; letter++)
		if (op_option_takes_next(options, (char[]){ '-', *letter, 0 }))
			return !letter[1];
	return false;
}

void opd_options_prepare_for_command(const struct poptOption *options, int argc, const char **argv)
{
	for (int i = 1; i < argc && *argv[i] == '-' && strcmp(argv[i], "--") != 0; i++) {
		if (strcmp(argv[i], "--callgraph") == 0)
			argv[i] = "--callgraph=auto";
		else
			i += takes_next(options, argv[i]);
	}
}

void opd_options_set_letters(struct opd_options *options, const struct opd_letter *letters)
{
	for (struct poptOption *option = options->table; option->longName; option++) {
		const struct opd_letter *given = letters;

		while (given->name && strcmp(given->name, option->longName) != 0)
			given++;
		option->shortName = given->letter;
	}
}

const char *opd_options_session_dir(const struct opd_options *options)
{
	return options->session_dir           ? op_option_last(options->session_dir)
	       : options->default_session_dir ? options->default_session_dir
	                                      : ODB_DEFAULT_SESSION_DIR;
}

/* The daemon runs in "/", and a saved setting is used from anywhere. */
static void add_absolute_images(const char *list, struct op_strings *values)
{
	OP_STRINGS struct op_strings patterns = { 0 };

	op_add_image_patterns(list, &patterns);
	OP_EACH(pattern, &patterns) {
		OP_BUFFER struct op_buffer quoted = { 0 };

		if (**pattern != '/' && **pattern != '*' && strchr(*pattern, '/'))
			continue;
		for (const char *c = *pattern; *c; c++)
			op_write_bytes(&quoted, *c == ',' ? "\\," : c, 1 + (*c == ','));
		op_note(values, "%s", op_buffer_text(&quoted));
	}
}

static char *with_absolute_image(const char *probe)
{
	OP_FREE char *image = xstrndup(probe, strcspn(probe, ":"));
	struct stat status;
	OP_FREE char *absolute = stat(image, &status) == 0 && S_ISREG(status.st_mode) ? op_absolute_path(image) : NULL;

	return op_format("%s%s", absolute ? absolute : image, probe + strlen(image));
}

struct op_error *opd_options_settings(const struct opd_options *options, struct opd_settings *settings)
{
	if (options->no_vmlinux && options->values[OPD_SET_VMLINUX])
		return op_fail_usage("--vmlinux and --no-vmlinux contradict each other");
	if (options->session_dir && !*op_option_last(options->session_dir))
		return op_fail_usage("--session-dir needs a directory");
	for (size_t i = 0; i < OPD_SETTINGS; i++) {
		if (options->flags[i])
			op_strings_add(&settings->values[i], "yes");
		for (char **value = options->values[i]; value && *value; value++) {
			if (strpbrk(*value, "\r\n") || !(*value)[strspn(*value, " \t,")])
				return op_fail_usage("--%s needs a value of one line, not '%s'", descriptions[i].name,
				                     *value);
			if (i == OPD_SET_IMAGE)
				add_absolute_images(*value, &settings->values[i]);
			else if (i == OPD_SET_PROBE)
				op_strings_take(&settings->values[i], with_absolute_image(*value));
			else if (i == OPD_SET_VMLINUX && strcmp(*value, "none") != 0)
				op_strings_take(&settings->values[i], op_absolute_path(*value));
			else
				op_strings_add(&settings->values[i], *value);
		}
	}
	if (options->no_vmlinux)
		op_strings_add(&settings->values[OPD_SET_VMLINUX], "none");
	return NULL;
}

static struct op_error *find_setting(const char *typed, enum opd_setting *setting)
{
	OP_FREE char *name = xstrdup(typed + strspn(typed, "-"));
	struct op_suggestion suggestion = { .word = name };

	for (char *c = name; (c = strchr(c, '_'));)
		*c = '-';
	for (*setting = 0; *setting < OPD_SETTINGS; ++*setting) {
		if (strcasecmp(name, descriptions[*setting].name) == 0)
			return NULL;
		op_suggest(&suggestion, descriptions[*setting].name);
	}
	struct op_error *error = op_fail_usage("unknown setting '%s'", typed);
	return suggestion.best ? op_error_hint(error, "Did you mean %s?", suggestion.best)
	                       : op_error_hint(error, "opctl(1) lists the settings.");
}

static void forget(struct opd_settings *settings, enum opd_setting setting)
{
	op_strings_deinit(&settings->values[setting]);
	op_replace(&settings->places[setting], NULL);
}

struct op_error *opd_settings_unset(struct opd_settings *settings, const char *name)
{
	enum opd_setting setting;

	OP_TRY(find_setting(strcmp(name, "no-vmlinux") == 0 ? "vmlinux" : name, &setting));
	forget(settings, setting);
	return NULL;
}

void opd_settings_overlay(struct opd_settings *settings, const struct opd_settings *layer)
{
	for (size_t i = 0; i < OPD_SETTINGS; i++) {
		if (!layer->values[i].count)
			continue;
		forget(settings, i);
		settings->places[i] = op_copy(layer->places[i]);
		OP_EACH(value, &layer->values[i])
			op_strings_add(&settings->values[i], *value);
	}
}

void opd_settings_list(const struct opd_settings *settings, const char *prefix, struct op_strings *items)
{
	for (size_t i = 0; i < OPD_SETTINGS; i++)
		OP_EACH(value, &settings->values[i])
			op_strings_take(items, op_format("%s%s=%s", prefix, descriptions[i].name, *value));
}

void opd_settings_deinit(struct opd_settings *settings)
{
	for (size_t i = 0; i < OPD_SETTINGS; i++)
		forget(settings, i);
}

/* Drops the quotes around a value, or else a comment after it. */
static char *bare_value(char *value)
{
	char *closing = *value == '"' || *value == '\'' ? strrchr(value + 1, *value) : NULL;

	if (closing) {
		*closing = 0;
		return value + 1;
	}
	for (char *c = value; *c; c++)
		if ((*c == ' ' || *c == '\t') && c[1] == '#')
			c[1] = 0;
	return op_trim(value);
}

static struct op_error *parse_line(char *line, const char *place, struct opd_settings *layer)
{
	size_t length = strcspn(line, "=: \t");
	OP_FREE char *name = xstrndup(line, length);
	char *rest = op_trim(line + length);
	const char *value = bare_value(op_trim(rest + (*rest == '=' || *rest == ':')));
	enum opd_setting setting = OPD_SET_VMLINUX;

	if (strcasecmp(name + strspn(name, "-"), "no-vmlinux") == 0)
		value = "none";
	else
		OP_TRY(find_setting(op_trim(name), &setting));
	if (setting == OPD_SET_PID)
		return op_error_hint(op_fail("a PID does not outlast its process, so it cannot be kept in a file"),
		                     "Give --pid with --start.");
	if (opd_is_for_one_run(setting))
		return op_error_hint(op_fail("probes slow programs down, so they cannot be kept in a file"),
		                     "Give --%s with --start.", descriptions[setting].name);
	if ((!descriptions[setting].argument || setting == OPD_SET_CALLGRAPH) && (!*value || *value == '#'))
		value = setting == OPD_SET_CALLGRAPH ? "auto" : "yes";
	if (!*value)
		return op_fail("%s has no value", name);
	op_strings_add(&layer->values[setting], value);
	op_replace(&layer->places[setting], xstrdup(place));
	return NULL;
}

static struct op_error *parse_file(const char *path, struct op_buffer *content, struct opd_settings *settings)
{
	OPD_SETTINGS_AUTO struct opd_settings layer = { 0 };
	struct op_lines lines;

	OP_TRY(op_error_prefix(op_lines_init(&lines, content), "%s", path));
	for (char *line; (line = op_lines_next(&lines));) {
		OP_FREE char *place = op_format("%s:%u", path, lines.number);

		OP_TRY(op_error_usage(op_error_prefix(parse_line(line, place, &layer), "%s", place), false));
	}
	opd_settings_overlay(settings, &layer);
	return NULL;
}

struct op_error *opd_settings_read_config(const struct opd_options *options, struct opd_settings *settings)
{
	const char *path = options->config ? op_option_last(options->config) : OPD_DEFAULT_CONFIG;
	OP_BUFFER struct op_buffer content = { 0 };
	struct op_error *error = op_read_file(AT_FDCWD, path, OP_MAX_TEXT_FILE, &content);

	if (error && error->errnum == ENOENT && !options->config)
		op_error_clear(&error);
	OP_TRY(op_error_prefix(error, "cannot read %s", path));
	return parse_file(path, &content, settings);
}

struct op_error *opd_settings_read_saved(const struct odb_store *store, struct opd_settings *settings)
{
	OP_BUFFER struct op_buffer content = { 0 };
	OP_CLOSE int fd = -1;

	if (!store)
		return NULL;
	OP_FREE char *path = op_format("%s/" SAVED, store->path);
	struct op_error *error = op_open_regular(store->top, SAVED, O_NOFOLLOW, &fd);

	if (error && error->errnum == ENOENT)
		op_error_clear(&error);
	else if (!error)
		error = op_read_all(fd, OP_MAX_TEXT_FILE, &content);
	OP_TRY(op_error_prefix(error, "cannot read %s", path));
	return parse_file(path, &content, settings);
}

struct op_error *opd_settings_save(const struct odb_store *store, const struct opd_settings *settings)
{
	OP_STRINGS struct op_strings lines = { 0 };
	OP_NEW_FILE struct op_new_file file = { 0 };

	op_strings_add(&lines, "# Saved by opctl; opctl --unset=NAME forgets a setting.\n");
	for (size_t i = 0; i < OPD_SETTINGS; i++)
		OP_EACH(value, &settings->values[i])
			op_strings_take(&lines, op_format("%s = \"%s\"\n", descriptions[i].name, *value));

	OP_FREE char *text = op_strings_join(&lines, "");
	struct op_error *error = op_new_file_init(&file, store->top, 0600);
	error = error ? error : op_write_all(file.fd, text, strlen(text));
	error = error ? error : op_new_file_commit(&file, SAVED);
	return op_error_prefix(error, "cannot write %s/" SAVED, store->path);
}

struct op_error *opd_settings_gather(const struct opd_options *options, const struct opd_settings *typed,
                                     const struct odb_store *store, bool for_operf, struct opd_settings *settings)
{
	OPD_SETTINGS_AUTO struct opd_settings own = { 0 };

	OP_TRY(typed ? NULL : opd_options_settings(options, &own));
	OP_TRY(for_operf && !options->config ? NULL : opd_settings_read_config(options, settings));
	OP_TRY(opd_settings_read_saved(for_operf ? NULL : store, settings));
	opd_settings_overlay(settings, typed ? typed : &own);
	return NULL;
}
