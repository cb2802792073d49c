/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Receiver-credit congestion control (RCCC): the receiver gives its senders the
 * credit that just fills its link. This is what its three files share.
 */
#ifndef UET_CMS_RCCC_H
#define UET_CMS_RCCC_H

#include "cms/cms.h"

/* On the wire, credit is a wrapping 24-bit count of units of 256 bytes. */
#define UET_CREDIT_UNIT 256
#define UET_CREDIT_MASK 0xffffffU
/* The most units asked for at a time (128 MiB), far from a counter's wrap. */
#define UET_CREDIT_REACH (1U << 19)
/* The packets that a sender is granted in one turn, as specified. */
#define UET_CREDIT_QUANTUM_PACKETS 4

/* By how many units a wrapping counter is ahead of another; 0 if it is not. */
static inline uint32_t uet_credit_ahead(uint32_t counter, uint32_t other)
{
	uint32_t units = (counter - other) & UET_CREDIT_MASK;

	return units <= UET_CREDIT_MASK / 2 ? units : 0;
}

/* Also sets cms->credit to the values that suit software hosts. */
void uet_rccc_init_scheduler(struct uet_cms *cms);
/* The controller must have set the first window. */
void uet_rccc_init_sender(struct uet_ccc *ccc);
/* Any answer from the receiver ends the right to send without a grant. */
void uet_rccc_on_answer(struct uet_ccc *ccc);
/* The sender has data but no credit. Starts the timer for a Credit Request. */
void uet_rccc_on_stall(struct uet_ccc *ccc, uint64_t now_ns);

#endif
