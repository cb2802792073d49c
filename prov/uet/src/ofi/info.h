/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_getinfo, which gives one entry for each interface and endpoint type. */
#ifndef UET_OFI_INFO_H
#define UET_OFI_INFO_H

#include "ofi/provider.h"

int uet_getinfo(uint32_t version, const char *node, const char *service,
		uint64_t flags, const struct fi_info *hints,
		struct fi_info **info);
/*
 * The interface that an entry stands for, and whether the application named
 * it, by a domain's name or a source address.
 */
int uet_info_iface(const struct fi_info *info, const struct uet_params *params,
		   struct uet_iface *iface, bool *named);

#endif
