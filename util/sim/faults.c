/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Parses --slow, --dead, --mark-all and --pause. */
#include "faults.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

/* Reads "leaf" or "leaf3", and returns what follows; NULL if it is neither. */
static const char *parse_end(const char *text, enum uet_tier *tier,
			     uint32_t *member)
{
	static const char *const names[] = {"host", "leaf", "spine", "core"};

	for (*tier = 0; *tier < UET_TIERS; (*tier)++) {
		size_t len = strlen(names[*tier]);
		unsigned long number;
		char *end;

		if (strncasecmp(text, names[*tier], len) != 0)
			continue;
		*member = UET_FABRIC_ANY;
		if (!isdigit((unsigned char) text[len]))
			return text + len;
		number = strtoul(text + len, &end, 10);
		*member = UET_MIN(number, UET_FABRIC_ANY - 1);
		return end;
	}
	return NULL;
}

static void read_links(struct uet_fabric_links *links, struct uet_value value)
{
	const char *at = parse_end(value.text, &links->from_tier, &links->from);

	links->both_ways = at && *at == '-';
	at = at && (*at == '-' || *at == ':')
		     ? parse_end(at + 1, &links->to_tier, &links->to)
		     : NULL;
	if (!at || *at)
		uet_value_refuse(value,
				 "links such as leaf0-spine1 or core:spine0");
}

static void read_pauses(struct uet_fabric_fault *fault, struct uet_value value)
{
	static const char *const timings[] = {"regular", "random"};
	struct uet_sim_pauses *pauses = &fault->pauses;
	struct uet_value_fields fields;
	const char *rest;

	uet_value_split(&fields, value, 3, 4, "WHO,PAUSE,PERIOD[,random]");
	rest = parse_end(fields.text, &fault->links.from_tier,
			 &fault->links.from);
	if (!rest || *rest)
		uet_value_refuse(fields.at[0],
				 "hosts or switches, such as host or leaf0");
	pauses->pause_ps = uet_value_ps(fields.at[1], 0);
	pauses->period_ps = uet_value_ps(fields.at[2], 0);
	if (pauses->period_ps <= pauses->pause_ps)
		uet_value_refuse(fields.at[2], "longer than the pause");
	pauses->seed =
		uet_value_word(fields.at[3], timings, UET_COUNT_OF(timings), 0);
}

void uet_fault_parse(struct uet_fabric_fault *fault,
		     enum uet_fabric_fault_kind kind, struct uet_value value)
{
	struct uet_value_fields fields;

	*fault = (struct uet_fabric_fault){.kind = kind};
	switch (kind) {
	case UET_FAULT_SLOW:
		uet_value_split(&fields, value, 2, 2, "LINKS,GBPS");
		fault->bits_per_s = uet_value_bits_per_s(fields.at[1]);
		read_links(&fault->links, fields.at[0]);
		break;
	case UET_FAULT_DEAD:
		uet_value_split(&fields, value, 1, 3, "LINKS[,FROM[,UNTIL]]");
		fault->from_ps = uet_value_ps(fields.at[1], 0);
		fault->until_ps = uet_value_ps(fields.at[2], UET_NEVER);
		if (fault->until_ps <= fault->from_ps)
			uet_value_refuse(fields.at[2], "after the failure");
		read_links(&fault->links, fields.at[0]);
		break;
	case UET_FAULT_MARKS_ALL:
		read_links(&fault->links, value);
		break;
	case UET_FAULT_PAUSES:
		read_pauses(fault, value);
		break;
	}
}
