#include "libpp/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#define FUNCTION(client, name) ((__typeof__(name) *)dlsym((client)->library, #name))

struct pp_debuginfod {
	void *library;
	debuginfod_client *session;
};

struct pp_debuginfod *pp_debuginfod_create(void)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);

	return urls && urls[strspn(urls, " ")] ? xcalloc(1, sizeof(struct pp_debuginfod)) : NULL;
}

void pp_debuginfod_destroy(struct pp_debuginfod *client)
{
	if (client && client->session)
		FUNCTION(client, debuginfod_end)(client->session);
	free(client);
}

struct op_error *pp_debuginfod_fetch(struct pp_debuginfod *client, const struct op_identity *build_id, bool executable,
                                     int *fd)
{
	if (!client->library && !(client->library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY)))
		return op_fail("the client library " DEBUGINFOD_SONAME " is not installed");
	if (!client->session && !(client->session = FUNCTION(client, debuginfod_begin)()))
		return op_fail("the client library failed to start");
	int result = (executable ? FUNCTION(client, debuginfod_find_executable)
	                         : FUNCTION(client, debuginfod_find_debuginfo))(client->session, build_id->bytes,
	                                                                        build_id->size, NULL);

	if (result < 0)
		return op_fail_errno(-result, "%s", "");
	*fd = result;
	return NULL;
}
