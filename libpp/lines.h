/* Source lines and inlined calls, from DWARF. Each compilation unit is read when it is first needed. */
#ifndef LIBPP_LINES_H
#define LIBPP_LINES_H

#include "libdb/names.h"
#include "libop/elf_file.h"

struct pp_lines;

struct pp_frames {
	struct odb_frame *items;
	size_t count, room;
};

/* `shared` is dwz's side file, or NULL. All is borrowed; missing side files are reported to `notes`. */
struct op_error *pp_lines_create(const struct op_elf *file, const struct op_elf *shared, struct op_strings *notes,
                                 struct pp_lines **lines);
void pp_lines_destroy(struct pp_lines *lines);
/* Appends an address's frames, innermost first; without `inlines`, only that one. The texts belong to `lines`. */
void pp_lines_find(struct pp_lines *lines, uint64_t address, bool inlines, struct pp_frames *frames);

#endif
