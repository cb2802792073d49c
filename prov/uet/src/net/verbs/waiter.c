/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Holds the packets whose next hop the kernel is still looking for. They take a
 * bounded share of the send buffers, so a dead peer holds up nobody else.
 */
#include "net/verbs/state.h"

#define MIN_RETRY_NS (100 * UET_US)
/* The kernel tries three times, a second apart. */
#define PATIENCE_NS (3 * UET_SEC)

struct uet_waiter *uet_waiter_find(struct uet_verbs *nic, const uint8_t ip[16])
{
	for (size_t i = 0; i < UET_VERBS_WAITERS; i++)
		if (nic->waiters[i].count &&
		    !memcmp(nic->waiters[i].ip, ip, sizeof(nic->waiters[i].ip)))
			return &nic->waiters[i];
	return NULL;
}

static struct uet_waiter *start(struct uet_verbs *nic, const uint8_t ip[16])
{
	for (size_t i = 0; i < UET_VERBS_WAITERS; i++) {
		struct uet_waiter *waiter = &nic->waiters[i];

		if (waiter->count)
			continue;
		memcpy(waiter->ip, ip, sizeof(waiter->ip));
		waiter->since_ns = nic->env->now_ns(nic->env);
		waiter->retry_ns = waiter->since_ns + MIN_RETRY_NS;
		uet_list_init(&waiter->buffers);
		return waiter;
	}
	return NULL;
}

void uet_waiter_add(struct uet_verbs *nic, const uint8_t ip[16],
		    struct uet_list *buffers)
{
	struct uet_waiter *waiter = uet_waiter_find(nic, ip);

	if (!waiter)
		waiter = start(nic, ip);
	while (waiter && !uet_list_empty(buffers) &&
	       waiter->count < UET_VERBS_MAX_BURST &&
	       nic->waiting_packets < nic->tx_count / 4) {
		uet_list_move_to_tail(&waiter->buffers, buffers->next);
		nic->waiter_count += !waiter->count++;
		nic->waiting_packets++;
	}
	uet_verbs_discard(nic, buffers);
}

static void give_up(struct uet_verbs *nic, struct uet_waiter *waiter)
{
	uet_verbs_give_up(nic, &waiter->buffers);
	nic->waiting_packets -= waiter->count;
	waiter->count = 0;
}

static void retry(struct uet_verbs *nic, struct uet_waiter *waiter,
		  uint64_t now_ns)
{
	uint64_t waited_ns = now_ns - waiter->since_ns;
	enum uet_hop_state hop = UET_HOP_SOUGHT;

	for (; waiter->count; waiter->count--, nic->waiting_packets--) {
		struct uet_tx_buffer *buffer = uet_container_of(
			waiter->buffers.next, struct uet_tx_buffer, link);
		struct uet_dest *dest;

		hop = uet_dest_find(nic, &buffer->route, &dest);
		if (!dest)
			break;
		uet_verbs_queue(nic, buffer, dest);
	}
	if (waiter->count && (hop == UET_HOP_NONE || waited_ns >= PATIENCE_NS))
		give_up(nic, waiter);
	waiter->retry_ns = now_ns + MIN_RETRY_NS + waited_ns / 4;
	nic->waiter_count -= !waiter->count;
}

void uet_waiter_retry(struct uet_verbs *nic, uint64_t now_ns)
{
	for (size_t i = 0; nic->waiter_count && i < UET_VERBS_WAITERS; i++)
		if (nic->waiters[i].count && now_ns >= nic->waiters[i].retry_ns)
			retry(nic, &nic->waiters[i], now_ns);
}

uint64_t uet_waiter_deadline(const struct uet_verbs *nic)
{
	uint64_t due_ns = UET_NEVER;

	for (size_t i = 0; nic->waiter_count && i < UET_VERBS_WAITERS; i++)
		if (nic->waiters[i].count)
			due_ns = UET_MIN(due_ns, nic->waiters[i].retry_ns);
	return due_ns;
}
