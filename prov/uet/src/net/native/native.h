/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * UET's native encapsulation on raw IP sockets: packets follow the IP header
 * and an entropy header, with no UDP. Having no ports, an address holds one
 * FEP.
 */
#ifndef UET_NET_NATIVE_NATIVE_H
#define UET_NET_NATIVE_NATIVE_H

#include "net/open.h"

int uet_native_open(struct uet_env *env, const struct uet_net_config *config,
		    struct uet_net **net);
/* Whether a peer is on this host. */
bool uet_native_is_local(struct uet_net *net, const uint8_t ip[16]);

#endif
