/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What SES knows of a peer's limits, and the packet size that follows. */
#include "ses/context.h"

#define STANDARD_PAYLOAD_DEFAULT 4096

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
