/*
 * One table of an image's functions, from all its files. A symbol covers its own size and no more; a
 * label without one ends at the next symbol, function or section; what is left of the unwind tables'
 * functions gets an empty name. So an address is never credited to a neighbour.
 */
#ifndef LIBPP_SYMBOLS_H
#define LIBPP_SYMBOLS_H

#include "libpp/locate.h"

/* Naming stubs means reading all relocations, so for an address in `stub_sections` there is a second table.
 * Threads may read different files at once. */
void pp_symbols_read(const struct pp_files *files, struct odb_names *names, struct op_ranges *stub_sections);
void pp_stubs_read(const struct pp_files *files, struct odb_names *names);

#endif
