#include "libpp/demangle.h"

#include "libop/text.h"

#include <ctype.h>
#include <demangle.h>

static void cut(char *from, const char *to)
{
	memmove(from, to, strlen(to) + 1);
}

/* Drops ", NAME<...>" where it is a template's last argument. */
static bool drop_default_argument(char *text, const char *argument)
{
	for (char *at = text; (at = strstr(at, argument)); at++) {
		const char *end = at + strlen(argument);

		for (int depth = 1; *end && depth; end++)
			depth += (*end == '<') - (*end == '>');
		end += *end == ' ';
		if (*end == '>') {
			cut(at, end);
			return true;
		}
	}
	return false;
}

static void shorten(char *text, const char *word, const char *shorter)
{
	for (char *at = text; (at = strstr(at, word));) {
		if (at > text && (isalnum((unsigned char)at[-1]) || at[-1] == '_'))
			at++;
		else
			cut(mempcpy(at, shorter, strlen(shorter)), at + strlen(word));
	}
}

static void simplify(char *text)
{
	static const char *const defaults[] = { ", std::allocator<", ", std::char_traits<", ", std::less<",
		                                ", std::equal_to<",  ", std::hash<",        ", std::default_delete<" };

	for (size_t i = 0; i < OP_COUNT(defaults);)
		i = drop_default_argument(text, defaults[i]) ? 0 : i + 1;
	shorten(text, "std::__cxx11::", "");
	shorten(text, "std::", "");
	shorten(text, "basic_string<char>", "string");
}

char *pp_demangle(const char *name, enum pp_demangle style, bool with_parameters)
{
	if (style == PP_DEMANGLE_NONE || *name != '_')
		return xstrdup(name);
	const char *suffix = strchrnul(name, '@');
	OP_FREE char *bare = xstrndup(name, suffix - name);
	OP_FREE char *readable = cplus_demangle(bare, DMGL_ANSI | (with_parameters ? DMGL_PARAMS : 0) |
	                                                      (name[1] == 'D' ? DMGL_DLANG : DMGL_AUTO));

	if (readable && style == PP_DEMANGLE_SMART)
		simplify(readable);
	return op_format("%s%s", readable ? readable : bare, suffix);
}
