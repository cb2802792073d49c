/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Takes a peer's greeting (initiator/greeting.c), and answers with our limits.
 */
#include "ses/target/target.h"

#include "ses/vendor.h"
#include "wire/bytes.h"

uint8_t uet_target_on_greeting(struct uet_ses *ses,
			       const struct uet_pds_arrival *arrival,
			       struct uet_pds_reply *reply)
{
	uint32_t capacity_kib = uet_pds_rx_capacity(ses->pds) / UET_KIB;
	struct uet_ses_peer *peer = uet_ses_peer_of(arrival->pdc);
	struct uet_addr sender;

	/* A second greeting may come from a new process, which lacks our PDCs.
	 */
	if (peer->greeting_received)
		uet_peer_check_pdcs(uet_pdc_peer(arrival->pdc));
	peer->greeting_received = true;
	if (arrival->data.len >= UET_ADDR_LEN &&
	    !uet_addr_decode(&sender, arrival->data.base)) {
		uet_ses_introduce(arrival->pdc, &sender);
		uet_ses_learn(ses, arrival->pdc, sender.payload_mtu,
			      sender.rx_capacity_kib);
	}
	if (arrival->data.len >= UET_ADDR_LEN &&
	    uet_addr_is_of_other_release(arrival->data.base))
		uet_peer_alert(uet_pdc_peer(arrival->pdc),
			       UET_ALERT_OTHER_RELEASE);
	if (!arrival->req.hd)
		return 0;
	uet_put_be16(ses->scratch, ses->payload_mtu);
	uet_put_be16(ses->scratch + 2, UET_MIN(capacity_kib, UINT16_MAX));
	uet_reply_with_data(arrival, reply, ses->scratch,
			    UET_GREETING_LIMITS_LEN);
	return 0;
}
