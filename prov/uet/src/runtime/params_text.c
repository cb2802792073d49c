/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Puts a variable's value, and the values that it accepts, into words. */
#include <inttypes.h>
#include <stdio.h>

#include "runtime/params.h"

struct unit {
	uint64_t size;
	const char *suffix;
};

/* In the largest unit that divides it, so that the text parses back. */
static void format_number(enum uet_param_type type, uint64_t value, char *text,
			  size_t size)
{
	static const struct unit sizes[] = {{1024 * UET_MIB, "GiB"},
					    {UET_MIB, "MiB"},
					    {UET_KIB, "KiB"},
					    {1, ""}};
	static const struct unit times[] = {{3600 * UET_SEC, "h"},
					    {UET_SEC, "s"},
					    {UET_MS, "ms"},
					    {1, "ns"}};
	const struct unit *unit = type == UET_PARAM_TIME ? times : sizes;

	if (!value || type == UET_PARAM_UINT) {
		snprintf(text, size, "%" PRIu64, value);
		return;
	}
	while (value % unit->size)
		unit++;
	snprintf(text, size, "%" PRIu64 "%s", value / unit->size, unit->suffix);
}

static void list_words(const struct uet_param *param,
		       char text[UET_PARAM_TEXT_LEN])
{
	size_t len = 0;

	for (size_t i = 0; i <= param->max; i++) {
		const char *separator = i == param->max ? " or " : ", ";

		len += snprintf(text + len, UET_PARAM_TEXT_LEN - len, "%s%s",
				i ? separator : "", param->words[i]);
	}
}

const char *uet_param_accepts(const struct uet_param *param,
			      char text[UET_PARAM_TEXT_LEN])
{
	static const char *const kinds[] = {
		[UET_PARAM_TEXT] = "text that is not empty",
		[UET_PARAM_BOOL] = "0 or 1 (also off, on, no, yes)",
		[UET_PARAM_UINT] = "a whole number",
		[UET_PARAM_SIZE] = "a size in bytes, KiB, MiB or GiB",
		[UET_PARAM_TIME] = "a time in seconds, or with a unit,",
	};
	char min[32], max[32];

	if (param->type == UET_PARAM_WORD) {
		list_words(param, text);
	} else if (!param->max) {
		snprintf(text, UET_PARAM_TEXT_LEN, "%s", kinds[param->type]);
	} else {
		format_number(param->type, param->min, min, sizeof(min));
		format_number(param->type, param->max, max, sizeof(max));
		snprintf(text, UET_PARAM_TEXT_LEN, "%s from %s to %s",
			 kinds[param->type], min, max);
	}
	return text;
}

const char *uet_param_value(const struct uet_param *param,
			    const struct uet_params *params,
			    char text[UET_PARAM_TEXT_LEN])
{
	const char *field = (const char *) params + param->offset;
	const char *word = param->unset;

	if (param->type != UET_PARAM_TEXT) {
		uint64_t value = *(const uint64_t *) field;

		if (param->type == UET_PARAM_WORD) {
			word = param->words[value];
		} else if (!word || value >= param->min) {
			format_number(param->type, value, text,
				      UET_PARAM_TEXT_LEN);
			return text;
		}
	} else if (*(const char *const *) field) {
		word = *(const char *const *) field;
	}
	snprintf(text, UET_PARAM_TEXT_LEN, "%s", word);
	return text;
}
