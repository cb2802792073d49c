/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An interface, as fi_info describes it. */
#ifndef UET_OFI_NIC_H
#define UET_OFI_NIC_H

#include <rdma/fabric.h>

#include "net/host/iface.h"

/* NULL when memory has run out. Released by fi_close(). */
struct fid_nic *uet_fid_nic_create(const struct uet_iface *iface);

#endif
