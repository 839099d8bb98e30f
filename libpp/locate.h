/*
 * Finds the files of an image. Every candidate is checked against the recorded identity, so that looking
 * in more places can never produce a wrong name. An archive is searched instead of this machine.
 */
#ifndef LIBPP_LOCATE_H
#define LIBPP_LOCATE_H

#include "libpp/input.h"

struct pp_search {
	const struct pp_input *input;
	struct op_tree *machine; /* "/": for paths that the user gave */
	struct op_tree *root;    /* where recorded paths lead: --root, this machine, or NULL for archives */
	struct op_strings image_paths, debug_dirs;
	struct pp_debuginfod *debuginfod; /* NULL unless DEBUGINFOD_URLS is set */
};

/* Also tells the input where files are. `root` may be NULL. The caller adds absolute paths to the two lists. */
struct op_error *pp_search_init(struct pp_search *search, struct pp_input *input, const char *root);
void pp_search_deinit(struct pp_search *search);

struct pp_file {
	struct op_elf *elf; /* NULL if there is none */
	char *place;
	uint64_t bias;          /* its addresses, less the recorded ones */
	bool is_original;       /* and not restored from the store */
	bool has_other_symbols; /* than the sampled file had: it was stripped, or a function renamed */
};

struct pp_files {
	struct pp_file code;     /* the binary, or a vmlinux */
	struct pp_file outline;  /* what was kept of it, if `code` is missing or differs */
	struct pp_file debug;    /* a separate debug file */
	struct pp_file embedded; /* symbols from .gnu_debugdata */
	struct pp_file shared;   /* dwz's side file */
	struct op_strings trail; /* "PLACE: outcome" for every place tried */
};

/* With `only_names`, a kept outline spares unpacking the whole copy beside it. */
void pp_locate(const struct pp_search *search, const struct odb_image *image, bool only_names, struct pp_files *files);
/* The file that holds the DWARF, with its side file found; NULL if there is none. */
const struct pp_file *pp_locate_dwarf(const struct pp_search *search, const struct odb_image *image,
                                      struct pp_files *files);
/* Asks the debuginfod servers for the binary, if nothing else had it. */
void pp_locate_code(const struct pp_search *search, const struct odb_image *image, struct pp_files *files);
void pp_files_deinit(struct pp_files *files);

#endif
