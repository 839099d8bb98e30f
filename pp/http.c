#include "pp/http.h"

#include "libop/file.h"

#include <arpa/inet.h>
#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { MAX_CONNECTIONS = 128, IDLE_SECONDS = 30, STACK_BYTES = 8 << 20 };

static const char *header(struct MHD_Connection *connection, const char *name)
{
	const char *value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);

	return value ? value : "";
}

/* Of HOST[:PORT] or [ADDRESS][:PORT]; `port` gets what follows the host. */
static char *host_of(const char *authority, const char **port)
{
	bool is_bracketed = *authority == '[' && strchr(authority, ']');
	size_t length = strcspn(authority + is_bracketed, is_bracketed ? "]" : ":");

	*port = authority + length + (is_bracketed ? 2 : 0);
	return xstrndup(authority + is_bracketed, length);
}

/* Another site can point a name of its own at this machine, but cannot make an address its origin. */
static bool is_our_host(const struct pp_http *http, const char *authority)
{
	const char *port;
	OP_FREE char *host = host_of(authority, &port);
	struct in6_addr address;
	bool known = strcasecmp(host, "localhost") == 0 || inet_pton(AF_INET, host, &address) == 1 ||
	             inet_pton(AF_INET6, host, &address) == 1;

	OP_EACH(name, &http->hosts)
		known |= strcasecmp(*name, host) == 0;
	return known && (!*port || (*port == ':' && !port[1 + strspn(port + 1, "0123456789")]));
}

/* A browser would add the password that it remembers. Another site may link here, and no more. */
static bool is_from_another_site(struct MHD_Connection *connection)
{
	const char *site = header(connection, "Sec-Fetch-Site");

	return (strcmp(site, "cross-site") == 0 || strcmp(site, "same-site") == 0) &&
	       strcmp(header(connection, "Sec-Fetch-Dest"), "document") != 0;
}

/* Its time depends on the length of `given` alone. */
static bool is_token(const char *token, const char *given)
{
	size_t length = strlen(token), given_length = strlen(given);
	volatile size_t difference = length ^ given_length;

	for (size_t i = 0; i < given_length; i++)
		difference |= (unsigned char)(given[i] ^ token[i % length]);
	return !difference;
}

static bool has_token(const struct pp_http *http, struct MHD_Connection *connection)
{
	const char *value = header(connection, MHD_HTTP_HEADER_AUTHORIZATION);
	const char *bearer = strchrnul(value, ' ');
	char *password = NULL;

	if (strncasecmp(value, "Bearer ", strlen("Bearer ")) == 0)
		return is_token(http->token, bearer + strspn(bearer, " "));
	MHD_free(MHD_basic_auth_get_username_password(connection, &password));
	bool matches = password && is_token(http->token, password);

	MHD_free(password);
	return matches;
}

static enum MHD_Result add_parameter(void *query, enum MHD_ValueKind kind, const char *name, const char *value)
{
	*OP_PUSH((struct op_facts *)query) = (struct op_fact){ xstrdup(name), xstrdup(value ? value : "") };
	return MHD_YES;
}

static struct op_error *admit(const struct pp_http *http, struct MHD_Connection *connection, const char *method,
                              unsigned *status)
{
	*status = MHD_HTTP_FORBIDDEN;
	if (!is_our_host(http, header(connection, MHD_HTTP_HEADER_HOST)))
		return op_error_hint(op_fail("this server does not answer to that host name"),
		                     "Use its address, or start it with --allow-host=NAME.");
	if (is_from_another_site(connection))
		return op_fail("another site's page may not load this");
	*status = MHD_HTTP_UNAUTHORIZED;
	if (!has_token(http, connection))
		return op_error_hint(op_fail("the token is missing or wrong"),
		                     "Give it as the password of any user name, or as Authorization: Bearer TOKEN.");
	*status = MHD_HTTP_METHOD_NOT_ALLOWED;
	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		return op_fail("only GET and HEAD are served");
	*status = MHD_HTTP_INTERNAL_SERVER_ERROR;
	return NULL;
}

/* Takes over the body. */
static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *type, char *body,
                               size_t size)
{
	const char *const headers[][2] = {
		{ "Content-Type", type },
		{ "Cache-Control", "no-store" },
		{ "X-Content-Type-Options", "nosniff" },
		{ "Content-Security-Policy", "frame-ancestors 'none'" },
		{ "Cross-Origin-Resource-Policy", "same-origin" },
		{ "Referrer-Policy", "no-referrer" },
		{ "WWW-Authenticate", status == MHD_HTTP_UNAUTHORIZED ? "Basic realm=\"opscope\"" : NULL },
		{ "Allow", status == MHD_HTTP_METHOD_NOT_ALLOWED ? "GET, HEAD" : NULL },
		{ "X-Go-Pprof", status == MHD_HTTP_OK ? NULL : "1" }, /* so that pprof shows the message */
	};
	struct MHD_Response *response = MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE);

	if (!response) {
		free(body);
		return MHD_NO;
	}
	for (size_t i = 0; i < OP_COUNT(headers); i++)
		if (headers[i][1])
			MHD_add_response_header(response, headers[i][0], headers[i][1]);
	enum MHD_Result result = MHD_queue_response(connection, status, response);

	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result answer(void *self, struct MHD_Connection *connection, const char *path, const char *method,
                              const char *version, const char *upload, size_t *upload_size, void **state)
{
	const struct pp_http *http = self;
	struct pp_request request = { .path = path, .ending = http->ending, .type = PP_HTTP_TEXT };
	OP_ERROR struct op_error *error = admit(http, connection, method, &request.status);
	char *body = NULL;
	size_t size = 0;

	/* An answer to the first call, which has only the headers, would close the connection. */
	if (!error && (!*state || *upload_size)) {
		*state = self;
		*upload_size = 0;
		return MHD_YES;
	}
	if (!error) {
		request.client = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
		MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_parameter, &request.query);
		request.out = open_memstream(&body, &size);
		error = request.out ? http->handle(http->self, &request) : op_fail_errno(errno, "cannot answer");
		if (request.out && fclose(request.out) && !error)
			error = op_fail_errno(errno, "cannot answer");
		op_facts_deinit(&request.query);
	}
	if (!error)
		return respond(connection, MHD_HTTP_OK, request.type, body, size);
	OP_FREE char *text = op_error_text(error);
	OP_FREE char *escaped = op_escape(text, false);

	op_replace(&body, op_format("%s\n", escaped));
	return respond(connection, error->usage ? MHD_HTTP_BAD_REQUEST : request.status, PP_HTTP_TEXT, body,
	               strlen(body));
}

static struct op_error *describe_socket(struct pp_http *http, int fd)
{
	struct sockaddr_storage address = { 0 };
	socklen_t size = sizeof(address);
	char host[NI_MAXHOST], port[NI_MAXSERV];

	if (getsockname(fd, (struct sockaddr *)&address, &size) ||
	    getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port, sizeof(port),
	                NI_NUMERICHOST | NI_NUMERICSERV))
		return op_fail_errno(errno, "cannot tell where the server listens");
	http->authority = op_format(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
	http->is_loopback = op_after(host, "127.") || strcmp(host, "::1") == 0;
	return NULL;
}

static struct op_error *listen_on(const char *place, int *fd)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM };
	OP_FREE char *whole = op_format("%s%s", strchr(place, ':') ? "" : ":", place);
	const char *port;
	OP_FREE char *host = host_of(whole, &port);
	struct addrinfo *found = NULL;
	uint64_t number;

	if (*port != ':' || !op_parse_number(port + 1, 10, &number) || number > UINT16_MAX ||
	    getaddrinfo(*host && strcmp(host, "localhost") != 0 ? host : "127.0.0.1", port + 1, &hints, &found))
		return op_fail_usage("--listen: '%s' is not a place such as 8080, 127.0.0.1:8080 or [::1]:8080", place);
	*fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	bool failed = *fd < 0 || setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	              bind(*fd, found->ai_addr, found->ai_addrlen) || listen(*fd, MAX_CONNECTIONS);
	int cause = errno;

	freeaddrinfo(found);
	return failed ? op_error_hint(op_fail_errno(cause, "cannot listen on %s", place),
	                              "Choose another place with --listen.")
	              : NULL;
}

struct op_error *pp_http_start(struct pp_http *http, const char *place)
{
	OP_CLOSE int fd = -1;
	OP_CLOSE int ending = eventfd(0, EFD_CLOEXEC);

	if (ending < 0)
		return op_fail_errno(errno, "cannot start the server");
	OP_TRY(listen_on(place, &fd));
	OP_TRY(describe_socket(http, fd));
	http->ending = ending;
	http->daemon = MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0,
	                                NULL, NULL, answer, http, MHD_OPTION_LISTEN_SOCKET, op_take_fd(&fd),
	                                MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
	                                MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
	                                MHD_OPTION_THREAD_STACK_SIZE, (size_t)STACK_BYTES, MHD_OPTION_END);
	if (!http->daemon)
		return op_fail("cannot start the server on %s", http->authority);
	op_take_fd(&ending);
	return NULL;
}

void pp_http_deinit(struct pp_http *http)
{
	if (http->daemon) {
		eventfd_write(http->ending, 1);
		MHD_stop_daemon(http->daemon);
		close(http->ending);
	}
	free(http->authority);
	op_strings_deinit(&http->hosts);
}

struct op_error *pp_request_wait(const struct pp_request *request, uint64_t until)
{
	struct pollfd watched[] = { { request->client, POLLRDHUP }, { request->ending, POLLIN } };

	for (uint64_t now; (now = op_now(CLOCK_MONOTONIC)) < until;)
		if (poll(watched, OP_COUNT(watched), (int)((until - now) / OP_MILLISECOND) + 1) > 0)
			return op_fail("the request was given up");
	return NULL;
}
