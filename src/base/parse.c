#include "base/parse.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct unit {
	const char *name;
	uint64_t factor;
};

static const char *skip_space(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

/* Reads digits with no sign and returns what follows them, or null. */
static const char *read_digits(const char *text, int base, uint64_t *value)
{
	char *rest;

	if (!isdigit((unsigned char)*text))
		return NULL;
	errno = 0;
	*value = strtoull(text, &rest, base);
	return errno ? NULL : rest;
}

static bool read_magnitude(const char *text, uint64_t *value)
{
	const char *rest = read_digits(text, strncasecmp(text, "0x", 2) == 0 ? 16 : 10, value);

	return rest && !*skip_space(rest);
}

bool parse_u64(const char *text, uint64_t *value)
{
	return read_magnitude(skip_space(text), value);
}

bool parse_i64(const char *text, int64_t *value)
{
	uint64_t magnitude;

	text = skip_space(text);
	bool negative = *text == '-';
	return read_magnitude(text + negative, &magnitude) &&
	       !__builtin_mul_overflow(magnitude, negative ? -1 : 1, value);
}

bool parse_double(const char *text, double *value)
{
	char *rest;

	*value = strtod(text, &rest);
	return rest != text && !*skip_space(rest) && isfinite(*value);
}

/* The factor of the unit that makes up all of @text, or 0. @units ends with a null name. */
static uint64_t read_unit(const char *text, const struct unit *units)
{
	text = skip_space(text);
	for (; units->name; units++) {
		size_t length = strlen(units->name);

		if (strncasecmp(text, units->name, length) == 0 && !*skip_space(text + length))
			return units->factor;
	}
	return 0;
}

bool parse_size(const char *text, uint64_t *size_bytes)
{
	static const struct unit units[] = {
		{ "", 1 },          { "b", 1 },        { "k", 1 << 10 },   { "kb", 1 << 10 },
		{ "kib", 1 << 10 }, { "m", 1 << 20 },  { "mb", 1 << 20 },  { "mib", 1 << 20 },
		{ "g", 1 << 30 },   { "gb", 1 << 30 }, { "gib", 1 << 30 }, { NULL },
	};
	uint64_t count;
	const char *rest = read_digits(skip_space(text), 10, &count);
	uint64_t factor = rest ? read_unit(rest, units) : 0;

	return factor && !__builtin_mul_overflow(count, factor, size_bytes);
}

bool parse_duration(const char *text, uint64_t default_unit_ns, uint64_t *duration_ns)
{
	const struct unit units[] = {
		{ "", default_unit_ns },
		{ "ns", 1 },
		{ "us", NS_PER_US },
		{ "ms", NS_PER_MS },
		{ "s", NS_PER_SECOND },
		{ "m", 60 * NS_PER_SECOND },
		{ "h", 3600 * NS_PER_SECOND },
		{ "d", 86400 * NS_PER_SECOND },
		{ NULL },
	};
	uint64_t whole = 0;

	text = skip_space(text);
	bool starts_with_point = text[0] == '.' && isdigit((unsigned char)text[1]);
	const char *rest = starts_with_point ? text : read_digits(text, 10, &whole);
	if (!rest)
		return false;

	const char *fraction = rest + (*rest == '.');
	size_t digits = strspn(fraction, "0123456789");
	uint64_t factor = read_unit(fraction + digits, units);

	/* Integers throughout: a double cannot hold a timestamp to the nanosecond. */
	uint64_t fraction_ns = 0;
	while (digits--)
		fraction_ns = (fraction_ns + (fraction[digits] - '0') * factor) / 10;
	return factor && !__builtin_mul_overflow(whole, factor, duration_ns) &&
	       !__builtin_add_overflow(*duration_ns, fraction_ns, duration_ns);
}
