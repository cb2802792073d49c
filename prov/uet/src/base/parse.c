/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Parses numbers, sizes, times and words without the C library's locale. */
#include "base/parse.h"

struct unit {
	const char *name;
	uint64_t scale;
};

static const char *skip_spaces(const char *text)
{
	while (*text == ' ' || (*text >= '\t' && *text <= '\r'))
		text++;
	return text;
}

static int lower(int c)
{
	return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static bool is_word(const char *text, const char *word)
{
	for (text = skip_spaces(text); *word; text++, word++) {
		if (lower(*text) != *word)
			return false;
	}
	return !*skip_spaces(text);
}

/* What follows the digits; NULL if there is none or they overflow. */
static const char *scan_digits(const char *text, unsigned int base,
			       uint64_t *value)
{
	const char *at = text;

	for (*value = 0;; at++) {
		int c = lower(*at);
		unsigned int digit = base;

		if (c >= '0' && c <= '9')
			digit = (unsigned int) (c - '0');
		else if (c >= 'a' && c <= 'f')
			digit = (unsigned int) (c - 'a' + 10);
		if (digit >= base)
			return at == text ? NULL : at;
		if (__builtin_mul_overflow(*value, base, value) ||
		    __builtin_add_overflow(*value, digit, value))
			return NULL;
	}
}

bool uet_parse_uint(const char *text, uint64_t *value)
{
	uint64_t number;

	text = skip_spaces(text);
	if (text[0] == '0' && lower(text[1]) == 'x')
		text = scan_digits(text + 2, 16, &number);
	else
		text = scan_digits(text, 10, &number);
	if (!text || *skip_spaces(text))
		return false;
	*value = number;
	return true;
}

static bool parse_scaled(const char *text, const struct unit *units,
			 size_t count, uint64_t *value)
{
	uint64_t whole = 0;
	uint64_t fraction = 0;
	double divisor = 1;

	text = skip_spaces(text);
	if (*text != '.')
		text = scan_digits(text, 10, &whole);
	if (text && *text == '.') {
		const char *digits = text + 1;

		text = scan_digits(digits, 10, &fraction);
		while (text && digits++ < text)
			divisor *= 10;
	}
	for (size_t i = 0; text && i < count; i++) {
		uint64_t scale = units[i].scale;
		double part = (double) fraction * (double) scale / divisor;

		if (!is_word(text, units[i].name))
			continue;
		/* In much of the world 2.000 is two thousand. */
		if ((scale == 1 && (fraction || divisor == 1000)) ||
		    __builtin_mul_overflow(whole, scale, &whole) ||
		    __builtin_add_overflow(whole, (uint64_t) part, &whole))
			return false;
		*value = whole;
		return true;
	}
	return false;
}

bool uet_parse_size(const char *text, uint64_t *bytes)
{
	const uint64_t k = 1024;
	const struct unit units[] = {
		{"", 1},	   {"b", 1},	       {"k", k},
		{"kb", k},	   {"kib", k},	       {"m", k * k},
		{"mb", k * k},	   {"mib", k * k},     {"g", k * k * k},
		{"gb", k * k * k}, {"gib", k * k * k},
	};

	return parse_scaled(text, units, UET_COUNT_OF(units), bytes);
}

bool uet_parse_time(const char *text, uint64_t unit_ns, uint64_t *ns)
{
	const struct unit units[] = {
		{"", unit_ns},	       {"ns", 1},
		{"us", UET_US},	       {"\xc2\xb5s", UET_US},
		{"ms", UET_MS},	       {"s", UET_SEC},
		{"sec", UET_SEC},      {"m", 60 * UET_SEC},
		{"min", 60 * UET_SEC}, {"h", 3600 * UET_SEC},
	};

	return parse_scaled(text, units, UET_COUNT_OF(units), ns);
}

bool uet_parse_word(const char *text, const char *const *words, size_t count,
		    size_t *index)
{
	for (size_t i = 0; i < count; i++) {
		if (is_word(text, words[i])) {
			*index = i;
			return true;
		}
	}
	return false;
}

bool uet_parse_bool(const char *text, bool *value)
{
	static const char *const words[] = {"0",  "1",	 "off",	  "on",
					    "no", "yes", "false", "true"};
	size_t index;

	if (!uet_parse_word(text, words, UET_COUNT_OF(words), &index))
		return false;
	*value = index % 2;
	return true;
}
