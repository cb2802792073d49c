/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What an address tells of a peer: its limits, and other ways to reach it. */
#include "ses/context.h"

#define STANDARD_PAYLOAD_DEFAULT 4096
#define TOKEN_PID_SHIFT 48
#define TOKEN_INDEX_SHIFT 32

uint16_t uet_standard_payload(const struct uet_ses *ses, uint32_t most)
{
	uint32_t size = ses->config.plain_payload ? ses->config.plain_payload
						  : STANDARD_PAYLOAD_DEFAULT;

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
	return any_size ? theirs : uet_standard_payload(ses, theirs);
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

/* The random parts of a drawn address, which only those who were told it know.
 */
static uint64_t token_of(uint16_t pid_on_fep, uint16_t resource_index,
			 uint32_t initiator)
{
	return (uint64_t) pid_on_fep << TOKEN_PID_SHIFT |
	       (uint64_t) resource_index << TOKEN_INDEX_SHIFT | initiator;
}

void uet_ses_introduce(struct uet_pdc *pdc, const struct uet_addr *addr)
{
	bool drawn = uet_addr_is_ours(addr) && !addr->chosen;
	struct uet_net_addr fallback;

	uet_peer_allow_knocks(uet_pdc_peer(pdc), addr->takes_knocks);
	uet_peer_introduce(
		uet_pdc_peer(pdc),
		uet_addr_get_fallback(addr, &fallback) ? &fallback : NULL,
		drawn ? token_of(addr->pid_on_fep, addr->resource_index,
				 addr->initiator)
		      : 0);
}

bool uet_ses_knows_token(struct uet_pds_upper *upper, uint64_t token)
{
	struct uet_ses *ses = uet_container_of(upper, struct uet_ses, upper);
	const struct uet_ses_ep *ep =
		uet_ses_find_ep(ses, token >> TOKEN_PID_SHIFT,
				(uint16_t) (token >> TOKEN_INDEX_SHIFT));

	return ep && ep->config.naming == UET_NAME_DRAWN &&
	       ep->config.initiator == (uint32_t) token;
}
