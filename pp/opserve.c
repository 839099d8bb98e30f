/* opserve: a session's page, pprof profiles and metrics over HTTP. */
#include "libop/file.h"
#include "pp/routes.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_PLACE "127.0.0.1:6061"

enum { TOKEN_BYTES = 16, LEAST_TOKEN = 16, MAX_TOKEN_FILE = 1024 };

struct opserve {
	struct pp_reader reader;
	char **listen, **token_file, **allow_host;
};

static struct op_error *make_token(char **token)
{
	OP_CLOSE int fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
	uint8_t bytes[TOKEN_BYTES];

	if (fd < 0 || read(fd, bytes, sizeof(bytes)) != sizeof(bytes))
		return op_error_hint(op_fail_errno(errno, "cannot make a token"), "Give one with --token-file.");
	*token = xcalloc(2 * sizeof(bytes) + 1, 1);
	for (size_t i = 0; i < sizeof(bytes); i++)
		snprintf(*token + 2 * i, 3, "%02x", bytes[i]);
	return NULL;
}

static struct op_error *read_token(const char *path, char **token)
{
	OP_BUFFER struct op_buffer content = { 0 };
	OP_CLOSE int fd = -1;
	struct op_lines lines;
	struct stat status;

	OP_TRY(op_open_regular(AT_FDCWD, path, 0, &fd));
	if (fstat(fd, &status) || status.st_mode & (S_IROTH | S_IWOTH))
		return op_error_hint(op_fail("it is open to every user"),
		                     "Run chmod o-rw on it, and change the token.");
	OP_TRY(op_read_all(fd, MAX_TOKEN_FILE, &content));
	OP_TRY(op_lines_init(&lines, &content));
	const char *line = op_lines_next(&lines);

	if (!line || strlen(line) < LEAST_TOKEN || strpbrk(line, " \t") || op_lines_next(&lines))
		return op_error_hint(op_fail("it must hold one word of at least %d characters", LEAST_TOKEN),
		                     "Make one with: head -c 16 /dev/urandom | od -An -tx1 | tr -d ' '");
	*token = xstrdup(line);
	return NULL;
}

/* So that a wrong directory or a missing group shows at once, and not at the first request. */
static struct op_error *check_session(const struct opserve *self, struct op_tool *tool)
{
	OP_AUTO(pp_reader_deinit) struct pp_reader reader = self->reader;
	OP_STRINGS struct op_strings sessions = { 0 };

	OP_TRY(pp_reader_open(&reader, tool, &tool->arguments));
	const struct odb_origin *origin = reader.side.input.origins.items;
	struct op_error *error = odb_origin_sessions(origin, &sessions);

	if (error && error->errnum == ENOENT)
		op_error_clear(&error);
	return op_error_hint(op_error_prefix(error, "cannot read %s", origin->tree->prefix),
	                     "Run as a member of the group that opctl --group names.");
}

static struct op_error *serve(const struct opserve *self, struct op_tool *tool, struct pp_routes *routes,
                              const char *token)
{
	OP_AUTO(pp_http_deinit) struct pp_http http = { .token = token, .handle = pp_routes_handle, .self = routes };
	sigset_t endings;
	int received;

	op_option_list(self->allow_host, &http.hosts);
	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &endings, NULL);
	signal(SIGPIPE, SIG_IGN);
	OP_TRY(pp_http_start(&http, self->listen ? op_option_last(self->listen) : DEFAULT_PLACE));
	if (!http.is_loopback)
		op_note(&tool->notes,
		        "warning: other machines can reach %s, and nothing is encrypted, not even the token",
		        http.authority);
	if (!geteuid())
		op_note(&tool->notes,
		        "warning: root is not needed; run as a member of the group that opctl --group names");
	op_print_line(stdout, "Serving on http://%s/", http.authority);
	if (!self->token_file)
		op_print_line(stdout, "The token, which is the password of any user name: %s", token);
	op_tool_flush_notes(tool);
	sigwait(&endings, &received);
	return NULL;
}

static struct op_error *run(struct op_tool *tool, void *context)
{
	struct opserve *self = context;
	struct pp_routes routes = { .options = &self->reader, .naming = PTHREAD_MUTEX_INITIALIZER };
	const char *path = op_option_last(self->token_file);
	OP_FREE char *token = NULL;

	if (tool->arguments.count)
		return op_error_hint(
			op_fail_usage("'%s': opserve takes no profile specification", tool->arguments.items[0]),
			"Select in the address, as in /?since=2h&cgroup=nginx.");
	OP_TRY(path ? op_error_prefix(read_token(path, &token), "--token-file: %s", path) : make_token(&token));
	OP_TRY(check_session(self, tool));
	sem_init(&routes.waiting, 0, PP_MAX_WAITING);
	struct op_error *error = serve(self, tool, &routes, token);

	sem_destroy(&routes.waiting);
	return error;
}

int main(int argc, const char **argv)
{
	struct opserve self = { 0 };
	struct poptOption server[] = {
		OP_OPTION("listen", 0, &self.listen, "[ADDRESS:]PORT", "where to listen (default: " DEFAULT_PLACE ")"),
		OP_OPTION("token-file", 0, &self.token_file, "FILE",
		          "the token that clients must give (default: a new one, printed)"),
		OP_OPTION("allow-host", 0, &self.allow_host, "LIST",
		          "names to answer to, besides localhost and addresses"),
		POPT_TABLEEND,
	};
	struct poptOption options[] = {
		OP_OPTION_GROUP(server, "The server:"),
		OP_OPTION_GROUP(self.reader.where_options, "Samples and files:"),
		OP_OPTION_GROUP(self.reader.source_options, "Sources:"),
		POPT_TABLEEND,
	};
	struct op_tool tool = {
		.name = "opserve",
		.synopsis = "[OPTION...]",
		.epilogue =
			"It serves the page at /?since=TIME&until=TIME, /debug/pprof/profile?seconds=N and /metrics.\n"
			"The token is the password of any user name, or a Bearer token.\n\n"
			"Example:\n  opserve --token-file=/etc/opscope.token\n",
		.options = options,
	};

	pp_reader_init(&self.reader);
	return op_tool_main(&tool, argc, argv, run, &self);
}
