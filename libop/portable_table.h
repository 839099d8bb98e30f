/* The text of events/generic/portable/, which the build turns into C. */
#ifndef LIBOP_PORTABLE_TABLE_H
#define LIBOP_PORTABLE_TABLE_H

extern const char op_portable_events[];
extern const char op_portable_unit_masks[];

#endif
