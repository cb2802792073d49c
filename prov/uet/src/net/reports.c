/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Queues a backend's reports, one for each event and peer. */
#include "net/reports.h"

void uet_reports_add(struct uet_reports *reports, enum uet_net_event event,
		     const struct uet_net_addr *peer, uint32_t packet_len)
{
	for (uint32_t i = 0; i < reports->count; i++) {
		struct uet_report *report = &reports->entries[i];

		if (report->event == event &&
		    uet_net_addr_equal(&report->peer, peer)) {
			if (packet_len)
				report->packet_len = packet_len;
			return;
		}
	}
	if (reports->count < UET_MAX_REPORTS)
		reports->entries[reports->count++] =
			(struct uet_report){event, *peer, packet_len};
}

size_t uet_reports_take(struct uet_reports *reports, struct uet_net_rx *rx,
			size_t max)
{
	size_t count = UET_MIN(reports->count, max);

	for (size_t i = 0; i < count; i++)
		rx[i] = (struct uet_net_rx){
			.event = reports->entries[i].event,
			.peer = reports->entries[i].peer,
			.packet_len = reports->entries[i].packet_len};
	reports->count -= count;
	memmove(reports->entries, reports->entries + count,
		reports->count * sizeof(*reports->entries));
	return count;
}
