/*
 * The part of main() that every command shares: options, --help, --version, and turning notes and
 * errors into messages and a status. Only a command's own files use it.
 */
#ifndef LIBOP_TOOL_H
#define LIBOP_TOOL_H

#include "libop/error.h"

#include <popt.h>
#include <stdio.h>
#include <sys/resource.h>

/* An option with a value. Every occurrence is collected in `values`, a NULL-terminated char **. */
#define OP_OPTION(name, letter, values, argument, help)                \
	{                                                              \
		name, letter, POPT_ARG_ARGV, values, 0, help, argument \
	}
/* An option without one; `flag` is an int. */
#define OP_FLAG(name, letter, flag, help)                        \
	{                                                        \
		name, letter, POPT_ARG_NONE, flag, 0, help, NULL \
	}
#define OP_OPTION_GROUP(table, title)                                  \
	{                                                              \
		NULL, 0, POPT_ARG_INCLUDE_TABLE, table, 0, title, NULL \
	}

struct op_tool {
	const char *name;
	const char *synopsis;
	const char *epilogue; /* the end of --help, with an example */
	struct poptOption *options;
	bool runs_a_command; /* options end at the first other word; -h and -u are help and usage */

	/* Set by op_tool_main. */
	struct op_strings arguments; /* what is not an option */
	char *command_line;
	struct rlimit descriptor_limit; /* as it was given to us */
	struct op_strings notes;        /* printed on stderr before any error */
	int status;                     /* the status if `run` returns no error, or if it is above 2 */
};

/* Parses the command line, calls `run`, reports, and returns the exit status. */
int op_tool_main(struct op_tool *tool, int argc, const char **argv,
                 struct op_error *(*run)(struct op_tool *tool, void *context), void *context);
void op_tool_flush_notes(struct op_tool *tool);

/* Of an OP_OPTION: the last value or NULL; the items of all its comma lists. */
const char *op_option_last(char *const *values);
void op_option_list(char *const *values, struct op_strings *items);
/* Whether a word of the command line is an option whose value is the next word. */
bool op_option_takes_next(const struct poptOption *options, const char *word);
/* Leaves *index alone if the option is absent. */
struct op_error *op_option_choice(const char *name, char *const *values, const char *const *choices, unsigned *index);

/* Where results go: `path`, or stdout if that is NULL. */
struct op_error *op_output_open(const char *path, FILE **out);
struct op_error *op_output_close(const char *path, FILE *out);

#endif
