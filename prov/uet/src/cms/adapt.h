/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* NSCC for software hosts on a network that nobody has described. */
#ifndef UET_CMS_ADAPT_H
#define UET_CMS_ADAPT_H

#include "cms/cms.h"

void uet_adapt_init(struct uet_ccc *ccc, uint64_t now_ns);
/* Derives NSCC's parameters and the burst size from what is known now. */
void uet_adapt_tune(struct uet_ccc *ccc);
void uet_adapt_on_ack(struct uet_ccc *ccc, const struct uet_cms_ack *ack,
		      uint64_t now_ns);
void uet_adapt_on_loss(struct uet_ccc *ccc, bool trimmed, uint32_t bytes,
		       uint64_t now_ns);
void uet_adapt_on_spurious(struct uet_ccc *ccc, uint32_t bytes);

#endif
