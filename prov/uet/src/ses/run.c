/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * When a posted operation leaves. A lone one does at once. Others wait to share
 * a system call: until they fill a burst, or for the next progress call. They
 * are the third and later in quick succession to one peer, and long ones to a
 * peer that has much on its way already.
 */
#include "ses/context.h"

#define RUN_GAP_NS (3 * UET_US)
#define RUN_LONE_SENDS 2
#define RUN_MAX_MESSAGE (16 * UET_KIB)

void uet_run_add(struct uet_ses *ses, const struct uet_net_addr *peer,
		 size_t data_bytes, bool wait)
{
	struct uet_run *run = &ses->run;
	uint64_t now_ns = run->length || wait ? uet_ses_now(ses) : 0;

	if (!run->length || now_ns - run->last_ns > RUN_GAP_NS ||
	    !uet_net_addr_equal(&run->peer, peer)) {
		run->peer = *peer;
		run->length = 0;
	}
	if (run->length <= RUN_LONE_SENDS)
		run->length++;
	wait |= run->length > RUN_LONE_SENDS && data_bytes <= RUN_MAX_MESSAGE &&
		ses->net->max_burst_packets > 1;
	if (!wait || ++run->waiting == UET_NET_MAX_BURST_PACKETS) {
		uet_ses_flush(ses);
	} else if (!data_bytes || !uet_pds_flush_full_bursts(ses->pds)) {
		run->last_ns = now_ns;
		return;
	}
	run->last_ns = uet_ses_now(ses);
}
