/* Rules about names that the daemon and the reports must share. */
#ifndef LIBOP_NAMING_H
#define LIBOP_NAMING_H

#include "libop/memory.h"

enum op_binding { OP_GLOBAL, OP_WEAK, OP_LOCAL };

/* Assembler artefacts, such as $x and .L3, that name no code. */
bool op_is_marker_symbol(const char *name);
/* Orders the names of one address; the one that people know it by comes first. */
int op_compare_aliases(const char *a, enum op_binding a_binding, const char *b, enum op_binding b_binding);

/* Event names match in any letter case, and '_' matches '-'. */
bool op_same_event_name(const char *a, const char *b);

/* Appends each executable of that name in PATH. */
void op_find_commands(const char *name, struct op_strings *paths);
/* Appends a comma list of image patterns. A relative path, link, command or soname also stands for what it leads to. */
void op_add_image_patterns(const char *list, struct op_strings *patterns);
/* A pattern is a glob or a literal, for the whole path if it has a '/', else for the last component. */
bool op_path_matches(const struct op_strings *patterns, const char *path);
/* The kernel also answers to "kernel", "vmlinux" and "kallsyms", whichever path it has. */
bool op_kernel_matches(const struct op_strings *patterns);
/* Each pattern is a glob or a literal for the whole text. */
bool op_text_matches(const struct op_strings *patterns, const char *text);

#endif
