/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* RCCC: the receiver gives its senders the credit that just fills its link. */
#ifndef UET_CMS_RCCC_H
#define UET_CMS_RCCC_H

#include "cms/cms.h"

#define UET_CREDIT_UNIT 256
#define UET_CREDIT_MASK 0xffffffU
/* The most that a sender asks for at a time: 128 MiB. */
#define UET_CREDIT_REACH (1U << 19)

/* By how many units a wrapping counter is ahead of another; 0 if it is not. */
static inline uint32_t uet_credit_ahead(uint32_t counter, uint32_t other)
{
	uint32_t units = (counter - other) & UET_CREDIT_MASK;

	return units <= UET_CREDIT_MASK / 2 ? units : 0;
}

void uet_rccc_init(struct uet_ccc *ccc);
/* Any answer from the receiver ends the right to send without a grant. */
void uet_rccc_on_answer(struct uet_ccc *ccc);
/* A sender with data has no credit. */
void uet_rccc_on_stall(struct uet_ccc *ccc, uint64_t now_ns);

#endif
