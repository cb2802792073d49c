/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Claims on the TSS identities that a key file fixes. Two FEPs that sealed with
 * the same identity and key could repeat a nonce, and with a fixed identity
 * nothing random tells them apart. So within a process one FEP holds it at a
 * time, and the next one continues its packet counter.
 */
#ifndef UET_RUNTIME_CLAIM_H
#define UET_RUNTIME_CLAIM_H

#include "tss/domain.h"

struct uet_claim;

/*
 * Claims the identity in `config`, and sets its counter to where the last
 * holder stopped. A random identity needs no claim, and leaves *claim as it is.
 * Returns 0, -EBUSY if another FEP or a parent process has it, or -ENOSPC.
 */
int uet_claim_take(struct uet_tss_config *config, struct uet_claim **claim);
/* Saves the counter of `tss` for the next holder. Either may be NULL. */
void uet_claim_release(struct uet_claim *claim, const struct uet_tss *tss);

#endif
