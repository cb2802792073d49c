/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Atomics on a region's memory, which other FEPs and processes may serve too.
 *
 * An element is updated by the CPU's compare-and-swap if it is lock-free, and
 * otherwise under the owner's lock_atomics: when it is too wide or misaligned,
 * lies in two pieces, or is on a device. The two ways do not exclude each
 * other, so the choice depends only on where the element lies, and never on the
 * operation or on how a region or a message was divided.
 */
#ifndef UET_SES_AMO_MEMORY_H
#define UET_SES_AMO_MEMORY_H

#include "ses/ses.h"

/* The most bytes of elements in one call of uet_amo_memory_apply(). */
#define UET_AMO_BLOCK_BYTES 512

/* The memory that one packet's atomics work on. */
struct uet_amo_memory {
	struct uet_ses_user *user;
	struct uet_buffer
		buffer; /* with adjoining spans of host memory joined */
	bool locked;	/* from the first element that needs it until the end */
};

/* Elements in host order. `compare` and `old` may be NULL where unused. */
struct uet_amo_block {
	uint8_t opcode;
	uint8_t datatype;
	size_t offset; /* into the memory */
	size_t len;
	const uint8_t *operand;
	const uint8_t *compare;
	uint8_t *old;
};

void uet_amo_memory_begin(struct uet_amo_memory *memory,
			  struct uet_ses_user *user,
			  const struct uet_buffer *buffer);
/* False if the lock cannot be had or a device copy fails. */
bool uet_amo_memory_apply(struct uet_amo_memory *memory,
			  const struct uet_amo_block *block);
void uet_amo_memory_end(struct uet_amo_memory *memory);

#endif
