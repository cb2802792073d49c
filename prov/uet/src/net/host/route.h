/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the kernel's routes say about a destination. Safe from any thread. */
#ifndef UET_NET_HOST_ROUTE_H
#define UET_NET_HOST_ROUTE_H

#include "base/util.h"

/* The address that packets to `to` would leave from. False if there is none. */
bool uet_route_source(const uint8_t to[16], uint8_t from[16]);

#endif
