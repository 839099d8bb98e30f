#include "libop/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <time.h>
#include <wchar.h>
#include <wctype.h>

enum { MAX_LIST_NUMBERS = 1 << 16, MAX_SUGGESTED_LENGTH = 96 };

/* The length of the printable UTF-8 character at `text`, or 0. */
static size_t printable_length(const char *text)
{
	if ((unsigned char)*text < 0x80)
		return *text >= ' ' && *text != 0x7f;

	mbstate_t state = { 0 };
	wchar_t wide = 0;
	size_t length = mbrtowc(&wide, text, strnlen(text, 4), &state);
	bool reorders = (wide >= 0x202a && wide <= 0x202e) || (wide >= 0x2066 && wide <= 0x2069);

	return length <= 4 && iswprint(wide) && !reorders ? length : 0;
}

char *op_escape(const char *text, bool keep_tabs)
{
	char *escaped = xmalloc(4 * strlen(text) + 1), *end = escaped;

	while (*text) {
		size_t length = keep_tabs && *text == '\t' ? 1 : printable_length(text);

		if (length)
			end = mempcpy(end, text, length);
		else
			end = op_hex((const uint8_t *)text, 1, stpcpy(end, "\\x")) + 2;
		text += OP_MAX(length, 1);
	}
	*end = 0;
	return escaped;
}

static __attribute__((format(printf, 2, 0))) size_t print(FILE *out, const char *format, va_list args)
{
	OP_FREE char *raw = op_format_list(format, args);
	OP_FREE char *escaped = op_escape(raw, false);

	fputs(escaped, out);
	return strlen(escaped);
}

size_t op_print(FILE *out, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	size_t length = print(out, format, args);
	va_end(args);
	return length;
}

void op_print_line(FILE *out, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print(out, format, args);
	va_end(args);
	fputc('\n', out);
}

struct op_error *op_lines_init(struct op_lines *lines, struct op_buffer *content)
{
	char *text = op_buffer_text(content);

	if (strlen(text) != content->count)
		return op_error_hint(op_fail("it holds NUL bytes, as UTF-16 does"), "Save it as UTF-8.");
	*lines = (struct op_lines){ .rest = text + (op_after(text, "\xef\xbb\xbf") ? 3 : 0) };
	return NULL;
}

char *op_lines_next(struct op_lines *lines)
{
	while (*lines->rest) {
		char *line = lines->rest, *end = line + strcspn(line, "\r\n");

		lines->rest = end + (op_after(end, "\r\n") ? 2 : *end != 0);
		*end = 0;
		lines->number++;
		lines->indented = isspace((unsigned char)*line);
		line = op_trim(line);
		if (*line && *line != '#')
			return line;
	}
	return NULL;
}

/* It comes with text that is pasted from a page. */
static const char no_break_space[] = "\xc2\xa0";

char *op_trim(char *text)
{
	while (isspace((unsigned char)*text) || op_after(text, no_break_space))
		text += isspace((unsigned char)*text) ? 1 : 2;
	for (char *end = text + strlen(text); end > text; *end = 0) {
		if (isspace((unsigned char)end[-1]))
			end--;
		else if (end - text >= 2 && op_after(end - 2, no_break_space))
			end -= 2;
		else
			break;
	}
	return text;
}

/* How many bytes the blank at `text` has, or 0. */
static size_t blank_at(const char *text)
{
	return *text == ' ' || *text == '\t' ? 1 : *text == *no_break_space && text[1] == no_break_space[1] ? 2 : 0;
}

char *op_cut_comment(char *text)
{
	for (char *c = text; *c; c++)
		if (blank_at(c) && c[blank_at(c)] == '#')
			c[blank_at(c)] = 0;
	return op_trim(text);
}

char *op_next_word(char **rest)
{
	while (blank_at(*rest))
		*rest += blank_at(*rest);
	char *word = *rest, *end = word;

	while (*end && !blank_at(end))
		end++;
	*rest = end + blank_at(end);
	*end = 0;
	return *word ? word : NULL;
}

const char *op_after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool op_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);

	return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

void op_split_list(const char *list, struct op_strings *items)
{
	OP_FREE char *item = xmalloc(strlen(list) + 1);

	do {
		char *end = item;

		for (; *list && *list != ','; list++) {
			list += op_after(list, "\\,") != NULL;
			*end++ = *list;
		}
		*end = 0;
		const char *trimmed = op_trim(item);
		if (*trimmed)
			op_strings_add(items, trimmed);
	} while (*list++);
}

struct op_error *op_parse_choice(const char *word, const char *const *choices, unsigned *index)
{
	OP_STRINGS struct op_strings all = { 0 };

	for (unsigned i = 0; choices[i]; i++) {
		if (strcasecmp(word, choices[i]) == 0) {
			*index = i;
			return NULL;
		}
		op_strings_add(&all, choices[i]);
	}
	OP_FREE char *list = op_strings_join(&all, ", ");
	return op_fail_usage("'%s' is not one of: %s", word, list);
}

bool op_parse_number(const char *text, int base, uint64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoull(text, &end, base);
	return isalnum((unsigned char)*text) && !*end && !errno;
}

struct op_error *op_parse_range(const char *text, uint64_t low, uint64_t high, uint64_t *value)
{
	if (!op_parse_number(text, 10, value) || *value < low || *value > high)
		return op_fail_usage("'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text, low, high);
	return NULL;
}

struct unit {
	const char *spellings; /* each between two spaces */
	uint64_t scale;
};

static bool parse_with_unit(const char *text, const struct unit *units, uint64_t *value)
{
	char *end;
	double number = strtod(text, &end);
	OP_FREE char *wanted = op_format(" %s ", end + strspn(end, " \t"));

	for (; isdigit((unsigned char)*text) && units->spellings; units++) {
		if (strcasestr(units->spellings, wanted) && number * (double)units->scale < 0x1p63) {
			*value = (uint64_t)(number * (double)units->scale);
			return true;
		}
	}
	return false;
}

struct op_error *op_parse_size(const char *text, uint64_t *bytes)
{
	static const struct unit units[] = {
		{ "  B ", 1 }, { " K KB KiB ", 1 << 10 }, { " M MB MiB ", 1 << 20 }, { " G GB GiB ", 1 << 30 }, { 0 },
	};

	if (!parse_with_unit(text, units, bytes))
		return op_fail_usage("'%s' is not a size such as 512K, 256M or 1G", text);
	return NULL;
}

struct op_error *op_parse_duration(const char *text, uint64_t *nanoseconds)
{
	static const struct unit units[] = {
		{ " ms ", OP_MILLISECOND },  { "  s sec ", OP_SECOND },    { " m min ", 60 * OP_SECOND },
		{ " h ", 3600 * OP_SECOND }, { " d ", 86400 * OP_SECOND }, { 0 },
	};

	if (!parse_with_unit(text, units, nanoseconds))
		return op_fail_usage("'%s' is not a duration such as 90s, 5m or 2h", text);
	return NULL;
}

struct op_error *op_parse_numbers(const char *text, uint64_t high, struct op_numbers *numbers)
{
	OP_STRINGS struct op_strings items = { 0 };

	op_split_list(text, &items);
	if (!items.count)
		return op_fail_usage("the list of numbers is empty");
	OP_EACH(item, &items) {
		char *dash = strchr(*item + 1, '-');
		uint64_t first, last;

		if (dash)
			*dash = 0;
		OP_TRY(op_parse_range(op_trim(*item), 0, high, &first));
		OP_TRY(op_parse_range(dash ? op_trim(dash + 1) : *item, first, high, &last));
		if (last - first >= MAX_LIST_NUMBERS - numbers->count)
			return op_fail_usage("'%s' has more than %d numbers", text, MAX_LIST_NUMBERS);
		for (uint64_t i = 0; i <= last - first; i++)
			*OP_PUSH(numbers) = first + i;
	}
	return NULL;
}

static int compare_numbers(const void *a, const void *b)
{
	return OP_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

void op_numbers_sort(struct op_numbers *numbers)
{
	OP_SORT(numbers, compare_numbers);
}

bool op_numbers_contain(const struct op_numbers *numbers, uint64_t value)
{
	OP_EACH(number, numbers)
		if (*number == value)
			return true;
	return false;
}

struct op_short_text op_format_size(uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB" };
	struct op_short_text out;
	double value = (double)bytes;
	size_t unit = 0;

	for (; value >= 1024 && unit + 1 < OP_COUNT(units); unit++)
		value /= 1024;
	snprintf(out.text, sizeof(out.text), "%.*f %s", unit > 0, value, units[unit]);
	return out;
}

struct op_short_text op_format_time(uint64_t utc_nanoseconds)
{
	struct op_short_text out = { "" };
	time_t seconds = (time_t)(utc_nanoseconds / OP_SECOND);
	struct tm parts;

	if (gmtime_r(&seconds, &parts))
		strftime(out.text, sizeof(out.text), "%Y-%m-%dT%H:%M:%SZ", &parts);
	return out;
}

void op_suggest(struct op_suggestion *suggestion, const char *candidate)
{
	const char *word = suggestion->word;
	size_t length = strlen(word), row[MAX_SUGGESTED_LENGTH + 1];

	if (length > MAX_SUGGESTED_LENGTH)
		return;
	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (const char *c = candidate; *c; c++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			size_t replace = diagonal + (tolower((unsigned char)*c) != tolower((unsigned char)word[j - 1]));

			diagonal = row[j];
			row[j] = OP_MIN(replace, OP_MIN(row[j], row[j - 1]) + 1);
		}
	}
	if (row[length] <= length / 3 + 1 && (!suggestion->best || row[length] < suggestion->distance)) {
		suggestion->best = candidate;
		suggestion->distance = row[length];
	}
}
