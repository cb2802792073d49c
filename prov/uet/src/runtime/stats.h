/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A FEP's counters by index and name. Needs nothing from libfabric. */
#ifndef UET_RUNTIME_STATS_H
#define UET_RUNTIME_STATS_H

#include "base/stats.h"
#include "base/util.h"

size_t uet_stat_count(void);
/* NULL past the last. */
const char *uet_stat_name(size_t index);
const char *uet_stat_help(size_t index);
/* uet_stat_count() if no counter has that name. */
size_t uet_stat_find(const char *name);
uint64_t uet_stat_value(const struct uet_stats *stats, size_t index);
/* All counters in one line, which `print` gets whole. */
void uet_stats_print(const struct uet_stats *stats, uint32_t port,
		     void (*print)(const char *line));

#endif
