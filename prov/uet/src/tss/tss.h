/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The transport security sublayer (TSS) as PDS sees it: sealing and opening
 * packets. A FEP has at most one secure domain, and every call is made under
 * the worker's lock.
 */
#ifndef UET_TSS_TSS_H
#define UET_TSS_TSS_H

#include "net/net.h"

#define UET_TSS_ICV_LEN 16

struct uet_tss;

/*
 * The length of the TSS header in this domain: 16 bytes with an SSI, else 12.
 */
size_t uet_tss_header_len(const struct uet_tss *tss);

/* Rises whenever a key is installed, switched to or retired. */
uint64_t uet_tss_key_changes(const struct uet_tss *tss);

/*
 * Writes the TSS header, then `head` and `payload` encrypted, then the ICV (the
 * authentication tag) to `out`, which must overlap neither. The prefix holds
 * the final UDP length. `peer_id` is what uet_tss_open() last gave for this
 * peer, or 0. If it returns false, nothing may be sent.
 */
bool uet_tss_seal(struct uet_tss *tss, const struct uet_net_prefix *prefix,
		  uint32_t peer_id, const struct uet_net_piece *head,
		  const struct uet_net_piece *payload, uint8_t *out);

/*
 * Authenticates `packet` and decrypts it in place, between header and ICV.
 * False changes no state; the caller counts and drops the packet.
 */
bool uet_tss_open(struct uet_tss *tss, const struct uet_net_prefix *prefix,
		  uint8_t *packet, size_t len, uint32_t *peer_id);

#endif
