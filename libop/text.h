/* Text that people type or read: lines, lists, numbers with units, and names made safe to print. */
#ifndef LIBOP_TEXT_H
#define LIBOP_TEXT_H

#include "libop/bytes.h"
#include "libop/error.h"

#include <stdio.h>

#define OP_SECOND UINT64_C(1000000000)
#define OP_MILLISECOND UINT64_C(1000000)

/* A copy with \xNN for what is not printable in LC_CTYPE, which the tools set to UTF-8. Tabs survive if asked. */
char *op_escape(const char *text, bool keep_tabs);
/* fprintf that escapes the whole result. Returns the bytes written. */
size_t op_print(FILE *out, const char *format, ...) OP_PRINTF(2);
/* The same, and then a newline. */
void op_print_line(FILE *out, const char *format, ...) OP_PRINTF(2);

/* Walks a typed file in place, skipping a BOM, blank lines and # comments. */
struct op_lines {
	char *rest;
	unsigned number;
	bool indented; /* whether the last line began with white space */
};

/* Refuses content that is not text, such as UTF-16. */
struct op_error *op_lines_init(struct op_lines *lines, struct op_buffer *content);
/* The next line, trimmed, or NULL. */
char *op_lines_next(struct op_lines *lines);

char *op_trim(char *text);
/* Trims it too. A comment starts at a # behind a blank. */
char *op_cut_comment(char *text);
/* Cuts the next blank-separated word off *rest, in place. NULL at the end. */
char *op_next_word(char **rest);
/* What follows `prefix` in `text`, or NULL. */
const char *op_after(const char *text, const char *prefix);
bool op_ends_with(const char *text, const char *suffix);
/* Appends the trimmed, non-empty items of a comma list. A backslash protects a comma. */
void op_split_list(const char *list, struct op_strings *items);
/* The index of `word` in a NULL-terminated list, in any letter case; a usage error lists the choices. */
struct op_error *op_parse_choice(const char *word, const char *const *choices, unsigned *index);

/* A whole, unsigned number; base 0 follows C's prefixes. */
bool op_parse_number(const char *text, int base, uint64_t *value);
struct op_error *op_parse_range(const char *text, uint64_t low, uint64_t high, uint64_t *value);
/* 4096, 512K, 256M, 1.5G. */
struct op_error *op_parse_size(const char *text, uint64_t *bytes);
/* 500ms, 90s, 5m, 2h, 7d; a bare number is seconds. */
struct op_error *op_parse_duration(const char *text, uint64_t *nanoseconds);

struct op_numbers {
	uint64_t *items;
	size_t count, room;
};

/* Appends a list such as 0,2-5, whose members are at most `high`. */
struct op_error *op_parse_numbers(const char *text, uint64_t high, struct op_numbers *numbers);
void op_numbers_sort(struct op_numbers *numbers);
bool op_numbers_contain(const struct op_numbers *numbers, uint64_t value);

struct op_short_text {
	char text[40];
};

struct op_short_text op_format_size(uint64_t bytes);
/* ISO 8601 in UTC, to the second. */
struct op_short_text op_format_time(uint64_t utc_nanoseconds);

/* Tracks the candidate nearest to a misspelt word. */
struct op_suggestion {
	const char *word;
	const char *best; /* NULL if nothing is near */
	size_t distance;
};

void op_suggest(struct op_suggestion *suggestion, const char *candidate);

#endif
