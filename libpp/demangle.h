/* C++, Rust and D names made readable. A name that does not parse stays as it is. */
#ifndef LIBPP_DEMANGLE_H
#define LIBPP_DEMANGLE_H

#include <stdbool.h>

enum pp_demangle { PP_DEMANGLE_NORMAL, PP_DEMANGLE_NONE, PP_DEMANGLE_SMART };

/* The caller frees the result. Smart also shortens the standard library's types. */
char *pp_demangle(const char *name, enum pp_demangle style, bool with_parameters);

#endif
