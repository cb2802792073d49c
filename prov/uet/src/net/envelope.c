/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writes the control messages of a send. */
#include "net/envelope.h"

void uet_envelope_add(struct uet_envelope *envelope, int level, int type,
		      const void *data, size_t len)
{
	uint8_t *at = envelope->control + envelope->message.msg_controllen;
	struct cmsghdr header = {.cmsg_len = CMSG_LEN(len),
				 .cmsg_level = level,
				 .cmsg_type = type};

	memset(at, 0, CMSG_SPACE(len));
	memcpy(at, &header, sizeof(header));
	memcpy(at + CMSG_LEN(0), data, len);
	envelope->message.msg_control = envelope->control;
	envelope->message.msg_controllen += CMSG_SPACE(len);
}

void uet_envelope_add_tos(struct uet_envelope *envelope, int family, int tos)
{
	if (family == AF_INET)
		uet_envelope_add(envelope, IPPROTO_IP, IP_TOS, &tos,
				 sizeof(tos));
	else
		uet_envelope_add(envelope, IPPROTO_IPV6, IPV6_TCLASS, &tos,
				 sizeof(tos));
}

void uet_envelope_add_interface(struct uet_envelope *envelope,
				const uint8_t source[16], uint32_t ifindex)
{
	struct in_pktinfo in4 = {.ipi_ifindex = (int) ifindex};
	struct in6_pktinfo in6 = {.ipi6_ifindex = ifindex};

	if (uet_ip_family(source) == AF_INET) {
		memcpy(&in4.ipi_spec_dst, source + 12, 4);
		uet_envelope_add(envelope, IPPROTO_IP, IP_PKTINFO, &in4,
				 sizeof(in4));
	} else {
		memcpy(&in6.ipi6_addr, source, 16);
		uet_envelope_add(envelope, IPPROTO_IPV6, IPV6_PKTINFO, &in6,
				 sizeof(in6));
	}
}
