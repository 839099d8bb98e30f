/*
 * gprof's gmon.out, for one image, in that image's byte order and word size:
 *
 *   header     "gmon", u32 version, 12 spare bytes
 *   histogram  u8 0, low and high address, u32 bins, u32 samples a unit, the unit's name and letter; u16 for each bin
 *   arc        u8 1, the addresses of the call and of the callee, u32 count
 *
 * gprof adds up the histograms of one range, and the arcs of one pair.
 */
#ifndef LIBPP_FORMAT_GMON_H
#define LIBPP_FORMAT_GMON_H

#include "libpp/profile.h"

struct pp_gmon {
	struct op_buffer content;
	uint64_t samples, arcs;
	uint64_t left_out; /* samples in code for which gprof has no symbol, and would take a neighbour's */
};

/* The profile has one column, and rows of symbols with their points. Functions below `threshold` percent are left out.
 */
struct op_error *pp_format_gmon(const struct pp_profile *profile, struct pp_binary *binary, double threshold,
                                struct pp_gmon *gmon);

#endif
