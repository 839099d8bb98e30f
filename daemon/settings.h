/*
 * The daemon's settings as text, in layers: the configuration file, those saved in the session
 * directory, the command line. A later layer replaces a setting whole. config.h gives them meaning.
 */
#ifndef DAEMON_SETTINGS_H
#define DAEMON_SETTINGS_H

#include "libdb/store.h"
#include "libop/tool.h"

#define OPD_DEFAULT_CONFIG "/etc/opscope.conf"

enum opd_setting {
	OPD_SET_EVENT,
	OPD_SET_FREQUENCY,
	OPD_SET_CALLGRAPH,
	OPD_SET_SEPARATE,
	OPD_SET_PID,
	OPD_SET_CPU,
	OPD_SET_IMAGE,
	OPD_SET_IDLE,
	OPD_SET_VMLINUX,
	OPD_SET_WINDOW,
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

/* The options that opctl and opscoped share. Must not move after opd_options_init. */
struct opd_options {
	char **values[OPD_SETTINGS];
	char **session_dir, **config;
	int idle, no_vmlinux;
	struct poptOption table[OPD_SETTINGS + 4];
};

void opd_options_init(struct opd_options *options);
/* Spells out a --callgraph that has no value after it, which the option parser cannot tell. */
void opd_options_prepare(int argc, const char **argv);
const char *opd_options_session_dir(const struct opd_options *options);
/* The command line's layer, with paths made absolute. */
struct op_error *opd_options_settings(const struct opd_options *options, struct opd_settings *settings);

const char *opd_setting_name(enum opd_setting setting);
struct op_error *opd_settings_unset(struct opd_settings *settings, const char *name);
void opd_settings_overlay(struct opd_settings *settings, const struct opd_settings *layer);
/* Appends one "<prefix>NAME=VALUE" per value. */
void opd_settings_list(const struct opd_settings *settings, const char *prefix, struct op_strings *items);
void opd_settings_deinit(struct opd_settings *settings);

struct op_error *opd_settings_read_config(const struct opd_options *options, struct opd_settings *settings);
/* `store` may be NULL: nothing is saved yet. */
struct op_error *opd_settings_read_saved(const struct odb_store *store, struct opd_settings *settings);
struct op_error *opd_settings_save(const struct odb_store *store, const struct opd_settings *settings);
/* All three layers. */
struct op_error *opd_settings_gather(const struct opd_options *options, const struct odb_store *store,
                                     struct opd_settings *settings);

#endif
