/*
 * A function's instructions with their samples, disassembled by libopcodes. Every sampled address is in
 * exactly one instruction, so they add up to the row; where there is no code, an instruction has no text.
 */
#ifndef LIBPP_ANNOTATE_LISTING_H
#define LIBPP_ANNOTATE_LISTING_H

#include "libpp/profile.h"

struct pp_instruction {
	uint64_t address;
	char *text;            /* NULL if the code is not available */
	struct pp_cell *cells; /* NULL if it has no samples */
};

struct pp_listing {
	OP_VEC(struct pp_instruction) instructions;
	const char *format;  /* BFD's name for the file's format, or NULL without code */
	const char *section; /* NULL without code */
};

/* Keeps the last image open. All zeroes to begin with, but for the options. */
struct pp_disassembler {
	struct pp_binary *binary;
	struct bfd *object;
	const char *options; /* as objdump -M has them, or NULL */
};

#define PP_LISTING OP_AUTO(pp_listing_deinit)
#define PP_DISASSEMBLER OP_AUTO(pp_disassembler_deinit)

/* The listing's names last until the disassembler is used again. */
void pp_listing_init(struct pp_listing *listing, struct pp_disassembler *disassembler, struct pp_profile *profile,
                     const struct pp_row *row);
void pp_listing_deinit(struct pp_listing *listing);
void pp_disassembler_deinit(struct pp_disassembler *disassembler);

#endif
