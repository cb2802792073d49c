/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Why an operation failed, for a person and as a libfabric error. */
#ifndef UET_OFI_ERROR_H
#define UET_OFI_ERROR_H

#include "base/cause.h"
#include "net/net.h"

/* Positive, as in an error entry. */
int uet_cause_errno(int cause);
/* Names the peer unless that is NULL. Returns `text`. */
const char *uet_cause_text(int cause, const struct uet_net_addr *peer,
			   char *text, size_t size);
/* What went wrong and what to check, without the details. */
const char *uet_cause_advice(int cause);

#endif
