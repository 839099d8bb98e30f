/*
 * The daemon's settings as text, in layers: the configuration file, those saved in the session
 * directory, the command line. A later layer replaces a setting whole. config.h gives them meaning.
 */
#ifndef DAEMON_SETTINGS_H
#define DAEMON_SETTINGS_H

#include "libdb/store.h"
#include "libop/tool.h"

#define OPD_DEFAULT_RESOLUTION "1m:2d,10m:14d,1h:30d"
#define OPD_DEFAULT_CONFIG "/etc/opscope.conf"

enum opd_setting {
	OPD_SET_CPU_TYPE, /* before the events, which it gives meaning to */
	OPD_SET_EVENT,
	OPD_SET_FREQUENCY,
	OPD_SET_CALLGRAPH,
	OPD_SET_SAMPLER,
	OPD_SET_SEPARATE,
	OPD_SET_PID,
	OPD_SET_CGROUP,
	OPD_SET_CPU,
	OPD_SET_IMAGE,
	OPD_SET_IDLE,
	OPD_SET_PROBE,
	OPD_SET_LOCKS,
	OPD_SET_OFF_CPU,
	OPD_SET_VMLINUX,
	OPD_SET_WINDOW,
	OPD_SET_RESOLUTION,
	OPD_SET_MAX_SIZE,
	OPD_SET_MAX_AGE,
	OPD_SET_GROUP,
	OPD_SET_KEEP_IMAGES,
	OPD_SET_BUFFER_SIZE,
	OPD_SET_STACK_BYTES,
	OPD_SET_MAX_MEMORY,
	OPD_SETTINGS
};

struct opd_settings {
	struct op_strings values[OPD_SETTINGS];
	char *places[OPD_SETTINGS]; /* "FILE:LINE", or NULL for the command line */
};

#define OPD_SETTINGS_AUTO OP_AUTO(opd_settings_deinit)

enum { OPD_SESSION_DIR_OPTION = OPD_SETTINGS + 1 }; /* its place in the table */

/* The options that opctl, operf and opscoped share. Must not move after opd_options_init. */
struct opd_options {
	char **values[OPD_SETTINGS];
	char **session_dir, **config;
	int flags[OPD_SETTINGS], no_vmlinux;
	const char *default_session_dir; /* NULL: the daemon's */
	struct poptOption table[OPD_SETTINGS + 4];
};

void opd_options_init(struct opd_options *options);
/* Where an option has no value after it, which the parser cannot tell, puts `with_value`, "--NAME=VALUE", there. */
void opd_spell_out_bare_option(int argc, const char **argv, char letter, const char *with_value);
/* Does so for --callgraph. */
void opd_options_prepare(int argc, const char **argv);
/* The same where a command follows, so that a value attaches only with "=". `options` are all of the tool's. */
void opd_options_prepare_for_command(const struct poptOption *options, int argc, const char **argv);

struct opd_letter {
	const char *name;
	char letter;
};

/* Replaces all short options by those in a list that ends with zeroes. */
void opd_options_set_letters(struct opd_options *options, const struct opd_letter *letters);
const char *opd_options_session_dir(const struct opd_options *options);
/* The command line's layer, with paths made absolute. */
struct op_error *opd_options_settings(const struct opd_options *options, struct opd_settings *settings);

const char *opd_setting_name(enum opd_setting setting);
/* PIDs and probes are never saved. */
bool opd_is_for_one_run(enum opd_setting setting);
/* Whether "--NAME=VALUE" is a setting that takes no value on a command line. */
bool opd_is_flag_option(const char *word);
struct op_error *opd_settings_unset(struct opd_settings *settings, const char *name);
void opd_settings_overlay(struct opd_settings *settings, const struct opd_settings *layer);
/* Appends one "<prefix>NAME=VALUE" per value. */
void opd_settings_list(const struct opd_settings *settings, const char *prefix, struct op_strings *items);
void opd_settings_deinit(struct opd_settings *settings);

struct op_error *opd_settings_read_config(const struct opd_options *options, struct opd_settings *settings);
/* `store` may be NULL: nothing is saved yet. */
struct op_error *opd_settings_read_saved(const struct odb_store *store, struct opd_settings *settings);
struct op_error *opd_settings_save(const struct odb_store *store, const struct opd_settings *settings);
/* All three layers; `typed` may be NULL for the options' own. A run of operf's has no default file and nothing saved.
 */
struct op_error *opd_settings_gather(const struct opd_options *options, const struct opd_settings *typed,
                                     const struct odb_store *store, bool for_operf, struct opd_settings *settings);

#endif
