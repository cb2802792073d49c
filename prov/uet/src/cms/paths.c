/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What the path selectors share: a walk through the entropy values, and a ring.
 *
 * Each value that is used towards a peer is a flow that firewalls must track. A
 * FEP with many peers fills all routes with a few values for each, so a context
 * walks through a span of them that narrows as our peers, or the senders
 * to that peer, grow in number. All spans start at 0, which keeps few sockets
 * in use: switches hash the addresses too, so peers still get different routes.
 */
#include "cms/paths.h"

/* The spans of all peers together cover each value this many times. */
#define SPAN_COVERAGE 2
/* With fewer, a peer would too often have only slow or dead routes. */
#define LEAST_SPAN 4

static uint32_t span_of(const struct uet_ccc *ccc)
{
	const struct uet_cms *cms = ccc->cms;
	float peers = UET_MAX(uet_headcount_value(&cms->receivers.headcount),
			      ccc->share.senders);
	float span = SPAN_COVERAGE * (float) cms->entropy_count / peers;

	return UET_MIN(UET_MAX((uint32_t) (span + 0.5F), LEAST_SPAN),
		       cms->entropy_count);
}

uint16_t uet_ccc_any_entropy(struct uet_ccc *ccc)
{
	struct uet_cms *cms = ccc->cms;

	return (ccc->selector.first + uet_rng_below(&cms->rng, span_of(ccc))) %
	       cms->entropy_count;
}

void uet_entropy_move_span(struct uet_ccc *ccc)
{
	struct uet_selector_state *state = &ccc->selector;

	state->first = (state->first + span_of(ccc)) % ccc->cms->entropy_count;
}

static bool coprime(uint32_t a, uint32_t b)
{
	while (b) {
		uint32_t rest = a % b;

		a = b;
		b = rest;
	}
	return a == 1;
}

uint16_t uet_entropy_walk(struct uet_ccc *ccc)
{
	struct uet_selector_state *state = &ccc->selector;
	uint32_t count = ccc->cms->entropy_count;
	uint32_t span = span_of(ccc);
	uint32_t offset = (state->current + count - state->first) % count;

	/* A stride that shares no factor with the span visits every value. */
	if (!state->steps || span != state->span) {
		state->span = span;
		state->steps = 0;
		do
			state->stride = 1 + uet_rng_below(&ccc->cms->rng, span);
		while (!coprime(state->stride, span));
	}
	if (++state->steps == span)
		state->steps = 0;
	state->current =
		(state->first + (offset + state->stride) % span) % count;
	return state->current;
}

struct uet_entropy_table *uet_entropy_table_get(struct uet_ccc *ccc,
						uint32_t records)
{
	if (!ccc->selector.table)
		ccc->selector.table = uet_zalloc(
			ccc->cms->env,
			sizeof(struct uet_entropy_table) +
				records * sizeof(struct uet_entropy_record));
	return ccc->selector.table;
}

void uet_entropy_ring_push(struct uet_entropy_table *table, uint16_t entropy,
			   uint8_t size)
{
	table->ring[table->head] = entropy;
	table->head = (table->head + 1) & (size - 1);
	table->count += table->count < size;
	table->filled += table->filled < size;
}

bool uet_entropy_ring_pop(struct uet_entropy_table *table, uint16_t *entropy,
			  uint8_t size)
{
	if (!table->count)
		return false;
	*entropy = table->ring[(table->head - table->count--) & (size - 1)];
	return true;
}
