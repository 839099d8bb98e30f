/*
 * Facts about an ELF file of any class and byte order. The file is read, not mapped, unless the
 * caller asks: a mapping faults if the file shrinks, and the daemon reads files of any user.
 */
#ifndef LIBOP_ELF_FILE_H
#define LIBOP_ELF_FILE_H

#include "libop/bytes.h"
#include "libop/error.h"

#include <gelf.h>

enum op_identity_kind { OP_IDENTITY_NONE, OP_IDENTITY_BUILD_ID, OP_IDENTITY_CONTENT };
enum { OP_IDENTITY_MAX = 64 };

/* What tells one build of a file from another: its build ID, else the XXH3-128 of its content. */
struct op_identity {
	uint8_t kind;
	uint8_t size;
	uint8_t bytes[OP_IDENTITY_MAX];
};

struct op_identity_text {
	char text[2 * OP_IDENTITY_MAX + 1];
};

/* An executable PT_LOAD. */
struct op_segment {
	uint64_t offset, vma, size;
};

struct op_segments {
	struct op_segment *items;
	size_t count, room;
};

struct op_range {
	uint64_t start, end;
};

struct op_ranges {
	struct op_range *items;
	size_t count, room;
};

struct op_elf {
	int fd; /* owned */
	Elf *elf;
	GElf_Ehdr header;
	uint64_t size;
};

#define OP_ELF OP_AUTO(op_elf_clear)

/* Takes a duplicate of `fd`. */
struct op_error *op_elf_create(int fd, bool mapped, struct op_elf **file);
void op_elf_destroy(struct op_elf *file);
void op_elf_clear(struct op_elf **file);

bool op_elf_build_id(const struct op_elf *file, struct op_identity *identity);
struct op_error *op_elf_identity(const struct op_elf *file, struct op_identity *identity);
void op_elf_segments(const struct op_elf *file, struct op_segments *segments);
const char *op_elf_section_name(const struct op_elf *file, const GElf_Shdr *header);
/* The section of that name, if it has content in this file. */
Elf_Scn *op_elf_section(const struct op_elf *file, const char *name, GElf_Shdr *header);
Elf_Scn *op_elf_section_of_type(const struct op_elf *file, unsigned type, GElf_Shdr *header);
/* A cursor over a section's raw bytes; empty if there is no such section. */
struct op_cursor op_elf_section_bytes(const struct op_elf *file, const char *name);
/* The address of .text, which a debug file has too. */
bool op_elf_text_address(const struct op_elf *file, uint64_t *vma);
bool op_elf_has_dwarf(const struct op_elf *file);
/* Looks for a symbol by its name without version, defined or not: in one table, or in both. */
bool op_elf_symbol_in(const struct op_elf *file, unsigned type, const char *name, GElf_Sym *symbol);
bool op_elf_symbol(const struct op_elf *file, const char *name, GElf_Sym *symbol);
/*
 * A hash of the functions in .symtab, in any order; 0 if there are none. A build ID does not cover that
 * table, so two builds that differ only in a function's name share one.
 */
uint64_t op_elf_symbols_hash(const struct op_elf *file);
/* Where a vmlinux has the address that kernel offsets count from: _text, else _stext. */
bool op_elf_kernel_base(const struct op_elf *file, uint64_t *vma);

/* The parts of the file that name its code: headers, symbols, PLT, unwind tables and debug links. */
void op_elf_naming_parts(const struct op_elf *file, struct op_ranges *parts);
/* Appends the address range of each function in .eh_frame and .debug_frame. */
void op_elf_function_bounds(const struct op_elf *file, struct op_ranges *bounds);
/* libdw's memory and time for one look-up grow with the highest register and the deepest saved state in those tables.
 */
bool op_elf_unwind_tables_are_modest(const struct op_elf *file);

struct op_note_entry {
	uint32_t type;
	struct op_cursor owner, content;
};

bool op_next_note(struct op_cursor *notes, size_t alignment, struct op_note_entry *note);
/* Finds the GNU build ID in a run of notes. */
bool op_notes_build_id(struct op_cursor notes, size_t alignment, struct op_identity *identity);
bool op_running_kernel_build_id(struct op_identity *identity);
void op_identity_of_bytes(const void *bytes, size_t size, struct op_identity *identity);
bool op_identity_equal(const struct op_identity *a, const struct op_identity *b);
struct op_identity_text op_identity_hex(const struct op_identity *identity);
bool op_ranges_contain(const struct op_ranges *ranges, uint64_t address);
/* Sorts by start, and then by end. */
void op_ranges_sort(struct op_ranges *ranges);

#endif
