#include "libop/when.h"

#include <ctype.h>
#include <time.h>

#define DIGITS "0123456789"
#define FORMS "Write 15m, '2h ago', 02:00, 2am, 'yesterday 02:00', 2026-03-01, 2026-03-01T02:10Z or @SECONDS."

enum { MINUTE = 60, HOUR = 3600, DAY = 86400, LAST_YEAR = 2500 };

struct moment {
	struct tm parts;
	uint64_t fraction;
	bool has_date, has_zone;
	int days;    /* after today, without a date */
	long offset; /* east of UTC */
};

static bool skip(const char **at, const char *word)
{
	const char *rest = op_after(*at + strspn(*at, " "), word);

	*at = rest ? rest : *at;
	return rest;
}

static bool read_digits(const char **at, size_t least, size_t most, int *value)
{
	size_t count = OP_MIN(strspn(*at, DIGITS), most);

	if (count < least)
		return false;
	for (*value = 0; count; count--)
		*value = *value * 10 + *(*at)++ - '0';
	return true;
}

/* In billionths. */
static uint64_t read_fraction(const char **at)
{
	uint64_t fraction = 0, worth = OP_SECOND;

	if ((**at == '.' || **at == ',') && isdigit((unsigned char)(*at)[1]))
		for (++*at; isdigit((unsigned char)**at); ++*at)
			fraction += (worth /= 10) * (**at - '0');
	return fraction;
}

bool op_parse_interval(const char *text, uint64_t *nanoseconds)
{
	static const struct {
		const char *names;
		uint64_t seconds;
	} units[] = {
		{ " s sec secs second seconds ", 1 },    { " m min mins minute minutes ", MINUTE },
		{ " h hr hrs hour hours ", HOUR },       { " d day days ", DAY },
		{ " w week weeks ", UINT64_C(7) * DAY },
	};
	int number;

	for (*nanoseconds = 0; read_digits(&text, 1, 9, &number);) {
		uint64_t amount = number * OP_SECOND + read_fraction(&text), seconds = 0;

		skip(&text, "");
		int length = (int)strcspn(text, DIGITS " ");
		OP_FREE char *name = op_format(" %.*s ", length, text);

		for (size_t i = 0; i < OP_COUNT(units); i++)
			seconds = strcasestr(units[i].names, name) ? units[i].seconds : seconds;
		if (!seconds || __builtin_mul_overflow(amount, seconds, &amount) ||
		    __builtin_add_overflow(*nanoseconds, amount, nanoseconds))
			return false;
		text += length;
		skip(&text, "");
		if (!*text)
			return true;
	}
	return false;
}

static bool read_date(const char **rest, struct tm *parts)
{
	const char *at = *rest;
	int year, month, day;

	if (!read_digits(&at, 4, 4, &year) || !(skip(&at, "-") || skip(&at, "/")) || !read_digits(&at, 1, 2, &month) ||
	    !(skip(&at, "-") || skip(&at, "/")) || !read_digits(&at, 1, 2, &day) || isdigit((unsigned char)*at))
		return false;
	*parts = (struct tm){ .tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day };
	*rest = at;
	return true;
}

static bool read_clock(const char **rest, struct moment *moment)
{
	struct tm *parts = &moment->parts;
	const char *at = *rest + strspn(*rest, " ");

	if (skip(rest, "midnight"))
		return true;
	if (skip(rest, "noon")) {
		parts->tm_hour = 12;
		return true;
	}
	if (!read_digits(&at, 1, 2, &parts->tm_hour))
		return false;
	bool has_minutes = skip(&at, ":");

	if (has_minutes &&
	    (!read_digits(&at, 2, 2, &parts->tm_min) || (skip(&at, ":") && !read_digits(&at, 2, 2, &parts->tm_sec))))
		return false;
	moment->fraction = has_minutes && at - strchr(*rest, ':') > 3 ? read_fraction(&at) : 0;
	bool is_pm = skip(&at, "pm"), has_half = is_pm || skip(&at, "am");

	if (has_half ? parts->tm_hour < 1 || parts->tm_hour > 12 : !has_minutes)
		return false;
	if (has_half)
		parts->tm_hour = parts->tm_hour % 12 + 12 * is_pm;
	*rest = at;
	return true;
}

/* Whether the text is a zone, or empty. */
static bool read_zone(const char *at, struct moment *moment)
{
	int hours = 0, minutes = 0;

	moment->has_zone = skip(&at, "z") || skip(&at, "utc") || skip(&at, "gmt");
	bool is_west = skip(&at, "-");

	if (is_west || skip(&at, "+")) {
		moment->has_zone = true;
		if (!read_digits(&at, strspn(at, DIGITS) > 2 ? 2 : 1, 2, &hours) ||
		    ((skip(&at, ":") || *at) && !read_digits(&at, 2, 2, &minutes)))
			return false;
	}
	moment->offset = (is_west ? -1L : 1L) * (hours * HOUR + minutes * MINUTE);
	return !*at && hours <= 14 && minutes < 60;
}

/* The instants at which the clock shows `wall`: none if it skips that, and two if it is put back. */
static size_t find_instants(const struct moment *moment, time_t wall, time_t found[2], long offsets[2])
{
	size_t count = 0;

	for (int i = 0; i < 2; i++) {
		time_t near = wall + (i ? DAY : -DAY);
		struct tm parts = { 0 };

		localtime_r(&near, &parts);
		offsets[i] = moment->has_zone ? moment->offset : parts.tm_gmtoff;
		found[count] = wall - offsets[i];
		localtime_r(&found[count], &parts);
		count += (moment->has_zone || parts.tm_gmtoff == offsets[i]) && (!i || offsets[0] != offsets[1]);
	}
	return count;
}

static char *spell(time_t wall, long offset)
{
	return op_format("%.19s%c%02ld:%02ld", op_format_time(wall * OP_SECOND).text, offset < 0 ? '-' : '+',
	                 labs(offset) / HOUR, labs(offset) % HOUR / MINUTE);
}

static struct op_error *resolve(const char *text, const struct moment *moment, time_t wall, uint64_t *when)
{
	time_t found[2];
	long offsets[2];
	size_t count = find_instants(moment, wall, found, offsets);

	if (count == 1) {
		*when = found[0] < 0 ? 0 : found[0] * OP_SECOND + moment->fraction;
		return NULL;
	}
	OP_FREE char *first = spell(wall, offsets[0]);
	OP_FREE char *second = spell(wall, offsets[1]);
	return op_error_hint(
		op_fail_usage(count ? "'%s' is ambiguous: the local clock was put back, and showed it twice"
	                            : "'%s' is ambiguous: the local clock was put forward, and skipped it",
	                      text),
		"Write %s or %s.", first, second);
}

/* What the moment's clock shows at an instant, as seconds since its 1970. */
static time_t wall_at(const struct moment *moment, uint64_t instant)
{
	time_t seconds = (time_t)(instant / OP_SECOND);
	struct tm parts = { 0 };

	localtime_r(&seconds, &parts);
	return seconds + (moment->has_zone ? moment->offset : parts.tm_gmtoff);
}

static struct op_error *refuse(const char *text)
{
	size_t digits = strspn(text, DIGITS);

	if (digits && !text[digits])
		return op_error_hint(op_fail_usage("'%s' is ambiguous: a bare number has no unit", text),
		                     "Write %sm or %sh for so long ago, HH:MM for a time of day, or @%s for seconds "
		                     "since 1970.",
		                     text, text, text);
	if (digits && digits <= 2 && strchr("/.-", text[digits]) && isdigit((unsigned char)text[digits + 1]) &&
	    !text[strspn(text, DIGITS "/.-: ")])
		return op_error_hint(op_fail_usage("'%s' is ambiguous: the day or the month may come first", text),
		                     "Write YEAR-MONTH-DAY, such as 2026-03-04.");
	return op_error_hint(op_fail_usage("'%s' is not a time", text), FORMS);
}

static struct op_error *parse_moment(const char *text, const char *at, uint64_t now, uint64_t after, uint64_t *when)
{
	struct moment moment = { .days = skip(&at, "yesterday") ? -1 : 0 };
	bool has_day = moment.days || skip(&at, "today") || (moment.has_date = read_date(&at, &moment.parts));
	bool needs_clock = !has_day || (moment.has_date && skip(&at, "t")) || skip(&at, "at");

	if ((!read_clock(&at, &moment) && needs_clock) || !read_zone(at, &moment))
		return refuse(text);
	struct tm parts = moment.parts;
	time_t wall = timegm(&parts), clock = parts.tm_hour * HOUR + parts.tm_min * MINUTE + parts.tm_sec;

	if (moment.parts.tm_hour > 23 || moment.parts.tm_min > 59 || moment.parts.tm_sec > 59 ||
	    (moment.has_date && (parts.tm_mon != moment.parts.tm_mon || parts.tm_year + 1900 > LAST_YEAR)))
		return op_error_hint(op_fail_usage("'%s' is not in the calendar or on the clock", text), FORMS);
	if (!moment.has_date) {
		bool follows = after && !has_day;
		time_t from = wall_at(&moment, follows ? after : now);

		wall = from - from % DAY + (time_t)moment.days * DAY + clock;
		if (!has_day)
			wall += follows ? (wall <= from ? DAY : 0) : (wall > from ? -DAY : 0);
	}
	return resolve(text, &moment, wall, when);
}

struct op_error *op_parse_when(const char *text, uint64_t now, uint64_t after, uint64_t *when)
{
	OP_FREE char *copy = xstrdup(text);
	uint64_t amount = 0;

	for (char *c = copy; *c; c++)
		*c = (char)(*c == '\t' || *c == '_' ? ' ' : tolower((unsigned char)*c));
	char *plain = op_trim(copy);
	OP_FREE char *interval = xstrndup(plain, strlen(plain) - (op_ends_with(plain, "ago") ? strlen("ago") : 0));

	tzset();
	if (strcmp(plain, "now") == 0 || op_parse_interval(interval + (*interval == '-'), &amount)) {
		*when = now - OP_MIN(amount, now);
		return NULL;
	}
	if (*plain != '@')
		return parse_moment(text, plain, now, after, when);
	const char *at = plain + 1 + strspn(plain + 1, DIGITS);

	amount = strtoull(plain + 1, NULL, 10);
	*when = amount * OP_SECOND + read_fraction(&at);
	if (*at || !isdigit((unsigned char)plain[1]) || amount >= UINT64_MAX / OP_SECOND)
		return op_error_hint(op_fail_usage("'%s' is not a number of seconds since 1970", text), FORMS);
	return NULL;
}
