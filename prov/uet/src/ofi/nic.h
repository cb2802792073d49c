/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An interface, as fi_info describes it. */
#ifndef UET_OFI_NIC_H
#define UET_OFI_NIC_H

#include <rdma/fabric.h>

#include "net/host/iface.h"

/*
 * `named`: the application asked for this interface. The mark is kept here, as
 * no other part of an fi_info is ours and survives fi_dupinfo(). NULL when
 * memory has run out. Released by fi_close().
 */
struct fid_nic *uet_fid_nic_create(const struct uet_iface *iface, bool named);
/* Its interface; NULL if that was named, or `fid` is NULL or not ours. */
const struct uet_iface *uet_fid_nic_offered(const struct fid_nic *fid);

#endif
