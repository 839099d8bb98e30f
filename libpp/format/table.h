/* OProfile's table of symbols, a row at a time: left-aligned fields, of which one that overflows leaves one space. */
#ifndef LIBPP_FORMAT_TABLE_H
#define LIBPP_FORMAT_TABLE_H

#include "libpp/format/format.h"

struct pp_table {
	FILE *out;
	const struct pp_profile *profile;
	const struct pp_layout *layout;
	bool addresses, lines, images, apps, symbols;
	const char *first_app;
	int digits;
	int padding; /* owed before the next field, so that no line ends in spaces; set it to indent a row */
};

void pp_table_init(struct pp_table *table, FILE *out, const struct pp_profile *profile, const struct pp_layout *layout);
/* Show it every row first: they decide which fields there are. */
void pp_table_fit(struct pp_table *table, const struct pp_row *row);
void pp_table_heading(struct pp_table *table);
/* `wholes` may be NULL for the totals, `running` for a row that is not accumulated, and `suffix` for none. */
void pp_table_row(struct pp_table *table, const struct pp_row *row, const struct pp_cell *wholes,
                  struct pp_cell *running, const char *suffix);

#endif
