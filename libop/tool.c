#include "libop/tool.h"

#include "libop/text.h"

#include <errno.h>
#include <locale.h>
#include <sys/resource.h>

static bool is_end(const struct poptOption *option)
{
	return !option->longName && !option->shortName && !option->arg;
}

static void free_values(const struct poptOption *option)
{
	for (; !is_end(option); option++) {
		if ((option->argInfo & POPT_ARG_MASK) == POPT_ARG_INCLUDE_TABLE) {
			free_values(option->arg);
		} else if ((option->argInfo & POPT_ARG_MASK) == POPT_ARG_ARGV) {
			freeargv(*(char ***)option->arg);
			*(char ***)option->arg = NULL;
		}
	}
}

static void suggest_option(const struct poptOption *option, struct op_suggestion *suggestion)
{
	for (; !is_end(option); option++) {
		if (option->longName)
			op_suggest(suggestion, option->longName);
		else if ((option->argInfo & POPT_ARG_MASK) == POPT_ARG_INCLUDE_TABLE)
			suggest_option(option->arg, suggestion);
	}
}

static struct op_error *bad_option(const struct poptOption *table, const char *typed, int code)
{
	const char *start = typed + strspn(typed, "-");
	OP_FREE char *name = xstrndup(start, strcspn(start, "="));
	struct op_suggestion suggestion = { .word = name };
	struct op_error *error = op_fail_usage("%s: %s", typed, poptStrerror(code));

	if (code == POPT_ERROR_BADOPT && op_after(typed, "--"))
		suggest_option(table, &suggestion);
	return suggestion.best ? op_error_hint(error, "Did you mean --%s?", suggestion.best) : error;
}

static int report(struct op_tool *tool, struct op_error *error)
{
	op_tool_flush_notes(tool);
	if (!error)
		return tool->status;
	if (error->usage && !error->hint)
		op_error_hint(error, "See %s --help.", tool->name);
	OP_FREE char *text = op_error_text(error);
	int status = tool->status > 2 ? tool->status : error->usage ? 2 : 1;

	op_print_line(stderr, "%s: %s", tool->name, text);
	op_error_destroy(error);
	return status;
}

/* The daemon needs a descriptor per CPU and event, a report a few per image. */
static void raise_descriptor_limit(struct rlimit *given)
{
	if (getrlimit(RLIMIT_NOFILE, given) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ given->rlim_max, given->rlim_max });
}

int op_tool_main(struct op_tool *tool, int argc, const char **argv,
                 struct op_error *(*run)(struct op_tool *tool, void *context), void *context)
{
	int help = 0, usage = 0, version = 0;
	struct poptOption general[] = {
		OP_FLAG("help", '?', &help, "show this help"),
		{ NULL, tool->runs_a_command ? 'h' : '?', POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, &help, 0, NULL,
		  NULL },
		OP_FLAG("usage", tool->runs_a_command ? 'u' : 0, &usage, "list the options briefly"),
		OP_FLAG("version", 'v', &version, "show the version"),
		POPT_TABLEEND,
	};
	struct poptOption all[] = {
		OP_OPTION_GROUP(tool->options, NULL),
		OP_OPTION_GROUP(general, "Help:"),
		POPT_TABLEEND,
	};
	poptContext parser =
		poptGetContext(tool->name, argc, argv, all,
	                       POPT_CONTEXT_NO_EXEC | (tool->runs_a_command ? POPT_CONTEXT_POSIXMEHARDER : 0));
	OP_STRINGS struct op_strings words = { 0 };
	struct op_error *error = NULL;

	xmalloc_set_program_name(tool->name);
	setlocale(LC_CTYPE, "C.UTF-8"); /* and no other category: output is the same in every locale */
	raise_descriptor_limit(&tool->descriptor_limit);
	for (int i = 0; i < argc; i++)
		op_strings_add(&words, i ? argv[i] : tool->name);
	tool->command_line = op_strings_join(&words, " ");
	poptSetOtherOptionHelp(parser, tool->synopsis);
	int code = poptGetNextOpt(parser);
	for (const char *argument; (argument = poptGetArg(parser));)
		op_strings_add(&tool->arguments, argument);

	if (code < -1) {
		error = bad_option(all, poptBadOption(parser, POPT_BADOPTION_NOALIAS), code);
	} else if (help) {
		poptPrintHelp(parser, stdout, 0);
		printf("\n%s", tool->epilogue);
	} else if (usage) {
		poptPrintUsage(parser, stdout, 0);
	} else if (version) {
		printf("%s (%s) %s\n", tool->name, PACKAGE_NAME, PACKAGE_VERSION);
	} else {
		error = run(tool, context);
	}
	int status = report(tool, error ? error : op_output_close(NULL, stdout));

	free_values(all);
	poptFreeContext(parser);
	op_strings_deinit(&tool->arguments);
	op_replace(&tool->command_line, NULL);
	return status;
}

void op_tool_flush_notes(struct op_tool *tool)
{
	fflush(stdout);
	OP_EACH(note, &tool->notes)
		op_print_line(stderr, "%s: %s", tool->name, *note);
	op_strings_deinit(&tool->notes);
}

const char *op_option_last(char *const *values)
{
	return values ? values[countargv(values) - 1] : NULL;
}

void op_option_list(char *const *values, struct op_strings *items)
{
	for (; values && *values; values++)
		op_split_list(*values, items);
}

bool op_option_takes_next(const struct poptOption *option, const char *word)
{
	for (; !is_end(option); option++) {
		unsigned kind = option->argInfo & POPT_ARG_MASK;

		if (kind == POPT_ARG_INCLUDE_TABLE ? op_option_takes_next(option->arg, word)
		    : word[1] == '-'               ? kind && option->longName && strcmp(word + 2, option->longName) == 0
		                                   : kind && word[1] && word[1] == option->shortName && !word[2])
			return true;
	}
	return false;
}

struct op_error *op_option_choice(const char *name, char *const *values, const char *const *choices, unsigned *index)
{
	return values ? op_error_prefix(op_parse_choice(op_option_last(values), choices, index), "--%s", name) : NULL;
}

struct op_error *op_output_open(const char *path, FILE **out)
{
	*out = path ? fopen(path, "we") : stdout;
	return *out ? NULL
	            : op_error_hint(op_fail_errno(errno, "cannot write %s", path), "Choose another output file.");
}

struct op_error *op_output_close(const char *path, FILE *out)
{
	bool failed = fflush(out) || ferror(out);
	int cause = errno;

	if (path && fclose(out) && !failed) {
		failed = true;
		cause = errno;
	}
	return failed ? op_fail_errno(cause ? cause : EIO, "cannot write %s", path ? path : "the output") : NULL;
}
