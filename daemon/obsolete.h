/* OProfile's options that have no meaning any more. Scripts still give them, so each gets a note and no more. */
#ifndef DAEMON_OBSOLETE_H
#define DAEMON_OBSOLETE_H

#include "libop/tool.h"

enum { OPD_OBSOLETE_OPTIONS = 6 };

#define OPD_OBSOLETE_TITLE "OProfile's, accepted without effect:"

/* Must not move after opd_obsolete_init. */
struct opd_obsolete {
	char **values[OPD_OBSOLETE_OPTIONS];
	struct poptOption table[OPD_OBSOLETE_OPTIONS + 1];
};

void opd_obsolete_init(struct opd_obsolete *obsolete);
/* Tells whether any was given. */
bool opd_obsolete_note(const struct opd_obsolete *obsolete, struct op_strings *notes);
/* The values of a --verbose must be OProfile's topics, or it has swallowed a word that was meant otherwise. */
struct op_error *opd_check_verbose(char *const *values);

#endif
