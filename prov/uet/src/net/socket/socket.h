/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The backend on the kernel's UDP sockets. */
#ifndef UET_NET_SOCKET_SOCKET_H
#define UET_NET_SOCKET_SOCKET_H

#include "net/open.h"

int uet_socket_open(struct uet_env *env, const struct uet_net_config *config,
		    struct uet_net **net);
/* Whether a peer is on this host. */
bool uet_socket_is_local(struct uet_net *net, const uint8_t ip[16]);
bool uet_socket_kernel_splices(void);

#endif
