/*
 * All that can be known about one image. Addresses are those of odb_image_address. Files are found, and
 * tables read, when they are first needed. What an archive resolved is asked first, then the files.
 */
#ifndef LIBPP_BINARY_H
#define LIBPP_BINARY_H

#include "libpp/lines.h"
#include "libpp/locate.h"

struct pp_binary {
	const struct pp_search *search;
	const struct odb_image *image;

	bool resolved_read, located, symbols_read, stubs_read, lines_read, variables_read;
	bool has_only_names;      /* among its files, though there may be more */
	struct pp_errand *errand; /* reading the kernel's symbols meanwhile */
	OP_VEC(struct odb_names) resolved;
	struct pp_files files;
	struct odb_names symbols, stubs, variables;
	struct op_ranges stub_sections;
	struct pp_lines *lines;
	uint64_t lines_bias;
	struct pp_frames frames; /* the last answer */
};

/* Both are borrowed. */
void pp_binary_init(struct pp_binary *binary, const struct pp_search *search, const struct odb_image *image);
void pp_binary_deinit(struct pp_binary *binary);

/* Reads ahead, in threads, what the window's samples will ask for. The binaries are new, and parallel to its databases.
 */
void pp_binaries_read_symbols(struct pp_binary *binaries, const struct odb_window *window);
/* NULL if no function is known to hold the address. */
const struct odb_symbol *pp_binary_symbol(struct pp_binary *binary, uint64_t address);
/* The same for data. */
const struct odb_symbol *pp_binary_variable(struct pp_binary *binary, uint64_t address);
/* Innermost first, and maybe none. They last until the next call; their texts, as long as the binary. */
const struct pp_frames *pp_binary_frames(struct pp_binary *binary, uint64_t address, bool inlines);
/* The address as objdump shows it. Without a vmlinux, the kernel's stay offsets from _text. */
uint64_t pp_binary_shown(struct pp_binary *binary, uint64_t address);

const struct pp_files *pp_binary_files(struct pp_binary *binary);
/* The file with the machine code, or NULL. */
const struct pp_file *pp_binary_code(struct pp_binary *binary);
/* The whole table, without stubs and what an archive resolved. */
const struct odb_names *pp_binary_symbols(struct pp_binary *binary);

#endif
