/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The least window of a context that adapts. */
#ifndef UET_CMS_FLOOR_H
#define UET_CMS_FLOOR_H

#include "cms/nscc.h"

#define UET_FLOOR_LOSS_CUT 0.7F

void uet_floor_on_ack(struct uet_ccc *ccc,
		      const struct uet_nscc_sample *sample);
/* For a loss that congestion caused. */
void uet_floor_on_loss(struct uet_ccc *ccc, uint64_t now_ns);

#endif
