/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a backend has learnt about sending to peers, until recv hands it over.
 */
#ifndef UET_NET_REPORTS_H
#define UET_NET_REPORTS_H

#include "net/net.h"

#define UET_MAX_REPORTS 256

/* The fields of a uet_net_rx that a report sets. */
struct uet_report {
	enum uet_net_event event;
	struct uet_net_addr peer;
	uint32_t packet_len;
};

/* Part of a backend, and guarded by the worker's lock. Zero is empty. */
struct uet_reports {
	uint32_t count;				    /* of entries in use */
	struct uet_report entries[UET_MAX_REPORTS]; /* oldest first */
};

/*
 * Replaces an earlier report of the same event and peer. One that finds no room
 * is dropped, since the next packet draws another.
 */
void uet_reports_add(struct uet_reports *reports, enum uet_net_event event,
		     const struct uet_net_addr *peer, uint32_t packet_len);
/* Moves up to `max` of them to `rx`, and returns how many. */
size_t uet_reports_take(struct uet_reports *reports, struct uet_net_rx *rx,
			size_t max);

/* How many of recv's `max` entries packets may take and leave reports room. */
static inline size_t uet_reports_leave(const struct uet_reports *reports,
				       size_t max)
{
	return max - UET_MIN(reports->count, max / 2);
}

#endif
