/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads the numbers, times, sizes and words of uet_sim's options. */
#include "value.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/parse.h"
#include "options.h"

_Noreturn void uet_value_refuse(struct uet_value value, const char *accepts)
{
	uet_tool_usage_error(&uet_sim_tool, "--%s: '%s' is not %s",
			     value.option, value.text, accepts);
}

uint64_t uet_value_number(struct uet_value value, uint64_t least, uint64_t most,
			  uint64_t otherwise)
{
	char accepts[80];
	uint64_t number;

	if (!value.text)
		return otherwise;
	if (uet_parse_uint(value.text, &number) && number >= least &&
	    number <= most)
		return number;
	snprintf(accepts, sizeof(accepts),
		 "a whole number from %" PRIu64 " to %" PRIu64, least, most);
	uet_value_refuse(value, accepts);
}

double uet_value_real(struct uet_value value, double least, double most,
		      const char *unit)
{
	char accepts[80];
	char *end;
	double real = strtod(value.text, &end);

	if (end != value.text && (!*end || !strcasecmp(end, unit)) &&
	    real >= least && real <= most)
		return real;
	snprintf(accepts, sizeof(accepts), "a number from %g to %g (%s)", least,
		 most, unit);
	uet_value_refuse(value, accepts);
}

uint64_t uet_value_bits_per_s(struct uet_value value)
{
	return (uint64_t) (1e9 * uet_value_real(value, 0.01, 10000, "Gb/s"));
}

uint64_t uet_value_ps(struct uet_value value, uint64_t otherwise)
{
	uint64_t ns;

	if (!value.text)
		return otherwise;
	if (!uet_parse_time(value.text, UET_US, &ns) || ns > UET_SIM_MAX_NS)
		uet_value_refuse(
			value, "a time up to 1h, such as 500ns, 20us or 1.5ms");
	return ns * UET_SIM_NS;
}

uint64_t uet_value_bytes(struct uet_value value, uint64_t otherwise)
{
	uint64_t bytes;

	if (!value.text)
		return otherwise;
	if (!uet_parse_size(value.text, &bytes) || !bytes ||
	    bytes > UET_TRAFFIC_MAX_FLOW_BYTES)
		uet_value_refuse(value,
				 "a size from 1 byte to 1024G, such as 256k");
	return bytes;
}

size_t uet_value_word(struct uet_value value, const char *const *words,
		      size_t count, size_t otherwise)
{
	char accepts[80] = "one of:";
	size_t index;

	if (!value.text)
		return otherwise;
	if (uet_parse_word(value.text, words, count, &index))
		return index;
	for (size_t i = 0, len = strlen(accepts); i < count; i++)
		len += snprintf(accepts + len, sizeof(accepts) - len, " %s",
				words[i]);
	uet_value_refuse(value, accepts);
}

void uet_value_split(struct uet_value_fields *fields, struct uet_value value,
		     size_t least, size_t most, const char *accepts)
{
	char *rest = fields->text;

	if (strlen(value.text) >= sizeof(fields->text))
		uet_value_refuse(value, accepts);
	memcpy(fields->text, value.text, strlen(value.text) + 1);
	for (size_t i = 0; i < most; i++)
		fields->at[i] =
			(struct uet_value){value.option, strsep(&rest, ",")};
	if (rest || !fields->at[least - 1].text)
		uet_value_refuse(value, accepts);
}
