/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The address and the control messages of one send through a socket. */
#ifndef UET_NET_ENVELOPE_H
#define UET_NET_ENVELOPE_H

#include "net/ip.h"

struct uet_envelope {
	struct msghdr message;
	union uet_sockaddr to;
	_Alignas(struct cmsghdr)
		uint8_t control[2 * CMSG_SPACE(sizeof(int)) +
				CMSG_SPACE(sizeof(struct in6_pktinfo))];
};

static inline void uet_envelope_begin(struct uet_envelope *envelope,
				      const uint8_t ip[16], uint16_t port)
{
	envelope->message = (struct msghdr){
		.msg_name = &envelope->to,
		.msg_namelen = uet_sockaddr_set(&envelope->to, ip, port)};
}

/* Adds a control message. */
void uet_envelope_add(struct uet_envelope *envelope, int level, int type,
		      const void *data, size_t len);
void uet_envelope_add_tos(struct uet_envelope *envelope, int family, int tos);
/* Has the packets leave by this device, from the address `source`. */
void uet_envelope_add_interface(struct uet_envelope *envelope,
				const uint8_t source[16], uint32_t ifindex);

#endif
