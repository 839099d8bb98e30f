/* The names that selected samples of generated code are owed, which may be in windows that are not selected. */
#ifndef LIBPP_TICKETS_H
#define LIBPP_TICKETS_H

#include "libdb/window.h"

struct pp_tickets {
	struct op_intern owed;   /* (ticket, address) */
	size_t unredeemed;       /* of those */
	struct odb_window names; /* holds only late names */
};

/* Notes the tickets of the window's samples. */
void pp_tickets_add(struct pp_tickets *tickets, const struct odb_window *window);
/* Takes the window's late names. */
void pp_tickets_redeem(struct pp_tickets *tickets, const struct odb_window *window);
void pp_tickets_deinit(struct pp_tickets *tickets);

#endif
