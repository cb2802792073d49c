/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/stats.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "wire/pds_hdr.h"

struct counter {
	const char *name;
	const char *help;
	size_t offset;
};

#define COUNTER(name, help) {#name, help, offsetof(struct uet_stats, name)},
#define NACK_COUNTER(name, code)                            \
	{"rx_nack_" #name, "NACKs received with that code", \
	 offsetof(struct uet_stats, rx_nack_code[UET_NACK_##code])},

/* clang-format off */
static const struct counter counters[] = {
	UET_STATS(COUNTER)
	NACK_COUNTER(trimmed, TRIMMED)
	NACK_COUNTER(trimmed_lasthop, TRIMMED_LASTHOP)
	NACK_COUNTER(no_pdc, NO_PDC_AVAIL)
	NACK_COUNTER(no_resource, NO_RESOURCE)
	NACK_COUNTER(out_of_window, PSN_OOR_WINDOW)
	NACK_COUNTER(out_of_order, ROD_OOO)
	NACK_COUNTER(unknown_pdc, INV_DPDCID)
	NACK_COUNTER(new_start_psn, NEW_START_PSN)
};
/* clang-format on */

size_t uet_stat_count(void)
{
	return UET_COUNT_OF(counters);
}

const char *uet_stat_name(size_t index)
{
	return index < uet_stat_count() ? counters[index].name : NULL;
}

const char *uet_stat_help(size_t index)
{
	return index < uet_stat_count() ? counters[index].help : NULL;
}

size_t uet_stat_find(const char *name)
{
	size_t index = 0;

	while (index < uet_stat_count() &&
	       strcmp(counters[index].name, name) != 0)
		index++;
	return index;
}

uint64_t uet_stat_value(const struct uet_stats *stats, size_t index)
{
	return *(const uint64_t *) ((const char *) stats +
				    counters[index].offset);
}

void uet_stats_print(const struct uet_stats *stats, uint32_t port)
{
	char line[64 * (UET_COUNT_OF(counters) + 1)];
	size_t len =
		snprintf(line, sizeof(line), "uet-stats pid=%d port=%" PRIu32,
			 (int) getpid(), port);

	for (size_t i = 0; i < uet_stat_count(); i++)
		len += snprintf(line + len, sizeof(line) - len,
				" %.40s=%" PRIu64, counters[i].name,
				uet_stat_value(stats, i));
	line[len++] = '\n';
	fwrite(line, 1, len, stderr);
}
