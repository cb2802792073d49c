/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What SES knows of a peer's limits, and the greeting that tells them. */
#include "ses/op.h"

#include "ses/target.h"
#include "wire/bytes.h"

#define STANDARD_PAYLOAD_DEFAULT 4096
#define LIMITS_LEN 4

/* The largest of UET's sizes that fits; on a smaller link, what fits. */
uint16_t uet_standard_payload(uint32_t most)
{
	uint32_t size = STANDARD_PAYLOAD_DEFAULT;

	while (size > most && size > UET_PAYLOAD_MIN)
		size /= 2;
	return size;
}

uint16_t uet_ses_stride(const struct uet_ses *ses, const struct uet_pdc *pdc,
			bool any_size)
{
	uint16_t theirs = uet_ses_peer_of(pdc)->payload_mtu;

	if (!theirs)
		theirs = any_size ? UET_PAYLOAD_ASSUMED : ses->payload_mtu;
	theirs = UET_MIN(theirs, ses->payload_mtu);
	return any_size ? theirs : uet_standard_payload(theirs);
}

void uet_ses_learn(struct uet_ses *ses, struct uet_pdc *pdc,
		   uint16_t payload_mtu, uint16_t rx_capacity_kib)
{
	struct uet_ses_peer *peer = uet_ses_peer_of(pdc);

	if (payload_mtu < UET_PAYLOAD_MIN)
		return;
	peer->payload_mtu = uet_payload_round_down(payload_mtu);
	uet_peer_set_limits(uet_pdc_peer(pdc),
			    UET_MIN(peer->payload_mtu, ses->payload_mtu),
			    rx_capacity_kib * UET_KIB);
}

/* Without memory, a later operation greets instead. */
void uet_op_greet(const struct uet_op *first, struct uet_pdc *pdc)
{
	struct uet_op *op =
		uet_op_alloc(first->ep, UET_OP_GREETING, &first->dest);
	struct uet_addr own;

	if (!op)
		return;
	uet_ses_peer_of(pdc)->greeted = true;
	uet_ses_ep_addr(first->ep, &own);
	uet_addr_encode(&own, uet_op_own(op, UET_ADDR_LEN));
	uet_op_set_len(op, UET_ADDR_LEN);
	op->job_id = first->job_id;
	op->lane = first->lane;
	op->flags = first->dest.payload_mtu ? 0 : UET_TX_DATA;
	uet_op_queue(op, pdc);
}

void uet_op_on_greeted(struct uet_op *op, const struct uet_net_piece *data)
{
	if (data->len >= LIMITS_LEN)
		uet_ses_learn(op->ses, op->msg.pdc, uet_get_be16(data->base),
			      uet_get_be16(data->base + 2));
}

void uet_ses_on_greeting(struct uet_ses *ses,
			 const struct uet_pds_arrival *arrival,
			 struct uet_pds_reply *reply)
{
	uint32_t capacity_kib = uet_pds_rx_capacity(ses->pds) / UET_KIB;
	struct uet_ses_peer *peer = uet_ses_peer_of(arrival->pdc);
	struct uet_addr sender;

	/* A second greeting is a new process's, or follows a long silence. */
	if (peer->has_greeted)
		uet_peer_check_pdcs(uet_pdc_peer(arrival->pdc));
	peer->has_greeted = true;
	if (arrival->data.len >= UET_ADDR_LEN &&
	    !uet_addr_decode(&sender, arrival->data.base))
		uet_ses_learn(ses, arrival->pdc, sender.payload_mtu,
			      sender.rx_capacity_kib);
	if (arrival->data.len >= UET_ADDR_LEN &&
	    uet_addr_is_of_other_release(arrival->data.base))
		uet_peer_alert(uet_pdc_peer(arrival->pdc),
			       UET_ALERT_OTHER_RELEASE);
	if (!arrival->req.hd)
		return;
	uet_put_be16(ses->scratch, ses->payload_mtu);
	uet_put_be16(ses->scratch + 2, UET_MIN(capacity_kib, UINT16_MAX));
	uet_reply_with_data(arrival, reply, ses->scratch, LIMITS_LEN);
}
