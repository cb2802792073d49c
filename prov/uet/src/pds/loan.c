/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Lends the data of long messages to a NIC that can read it in place, and takes
 * it back before the application may touch it again.
 */
#include "pds/pdc.h"

/* A resend is copied, so that none is still queued when its message ends. */
void uet_pds_offer_loan(const struct uet_pds *pds, const struct uet_sent *sent,
			struct uet_output_packet *packet)
{
	struct uet_pds_msg *msg = sent->msg;
	uint64_t len;

	if (msg->length < UET_NET_MIN_LOAN || !msg->ops->lend || sent->copy ||
	    sent->transmissions > 1 || pds->output.tss || !packet->data.len ||
	    !packet->data_stays)
		return;
	len = UET_MIN(msg->length - sent->slice.offset,
		      msg->ops->lend(msg, sent->slice.offset));
	if (len < packet->data.len)
		return;
	msg->lent_to_nic = true;
	packet->loan = (struct uet_net_loan){(uintptr_t) msg,
					     {packet->data.base, len}};
}

void uet_pds_end_loan(struct uet_pds *pds, struct uet_pds_msg *msg)
{
	if (pds->output.burst.loan.message == (uintptr_t) msg)
		uet_output_flush(&pds->output);
	for (uint8_t i = 0; i < pds->rail_count; i++) {
		struct uet_net *net = pds->rails[i].net;

		if (net->ops->end_loan)
			net->ops->end_loan(net, (uintptr_t) msg);
	}
	msg->lent_to_nic = false;
}

void uet_pds_msg_reclaim(struct uet_pds_msg *msg)
{
	struct uet_pdc *pdc = msg->pdc;

	uet_output_flush(&pdc->pds->output);
	if (msg->lent_to_nic)
		uet_pds_end_loan(pdc->pds, msg);
	if (pdc->channel)
		uet_channel_revoke(pdc->channel, msg);
}

static void end_loans(struct uet_pds *pds, struct uet_list *messages)
{
	uet_list_for_each(at, messages) {
		struct uet_pds_msg *msg =
			uet_container_of(at, struct uet_pds_msg, link);

		if (msg->lent_to_nic)
			uet_pds_end_loan(pds, msg);
	}
}

void uet_pds_revoke_read_data(struct uet_pds *pds,
			      const struct uet_net_addr *addr)
{
	struct uet_peer *peer = uet_peer_find(pds, addr);

	uet_conduits_revoke_read_data(pds, addr);
	if (!peer)
		return;
	uet_list_for_each(at, &peer->pdcs) {
		struct uet_pdc *pdc =
			uet_container_of(at, struct uet_pdc, peer_link);

		if (pdc->role != UET_TARGET)
			continue;
		end_loans(pds, &pdc->tx.queue);
		end_loans(pds, &pdc->tx.sent);
	}
}
