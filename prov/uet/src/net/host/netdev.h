/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the kernel says of its network devices. */
#ifndef UET_NET_HOST_NETDEV_H
#define UET_NET_HOST_NETDEV_H

#include "net/host/iface.h"

/*
 * One entry for each address of each device, in the kernel's
 * order, without those that are never offered or are in another VRF. Returns 0
 * or a negative errno.
 */
int uet_netdev_scan(struct uet_env *env, struct uet_iface_list *list);
/* The same for the addresses that it leaves out, to explain a refusal. */
int uet_netdev_scan_unusable(struct uet_env *env, struct uet_iface_list *list);
/* Fills in what sysfs knows of a PCI function, such as "0000:3b:00.0". */
void uet_netdev_set_pci(struct uet_iface *iface, const char *bus_id);

#endif
