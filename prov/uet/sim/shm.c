/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Conduits between simulated nodes. A write shows at once, but its reader runs
 * only if it is polling or is woken, so a lost wake-up is a hang.
 */
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "sim/internal.h"

#define PAGE_BYTES (4 * UET_KIB)

struct end {
	struct uet_shm_end end;
	struct uet_sim_node *node;
	struct end *other;    /* NULL once that has hung up */
	struct uet_list link; /* in node->shm.ends */
	bool known;	      /* its core has it */
	bool woken;
	bool told_of_hang_up;
};

static struct uet_sim_node *node_of(struct uet_shm *shm)
{
	return uet_container_of(shm, struct uet_sim_node, shm.shm);
}

static struct end *end_of(struct uet_shm_end *end)
{
	return uet_container_of(end, struct end, end);
}

static struct end *end_at(struct uet_list *link)
{
	return uet_container_of(link, struct end, link);
}

static void wake_node(struct uet_sim_node *node)
{
	uet_sim_node_wake_by(node,
			     uet_sim_now_ps(node->sim) + node->config.wake_ps);
}

static struct end *add_end(struct uet_sim_node *node,
			   const struct uet_sim_node *peer,
			   const struct uet_shm_end *common)
{
	struct end *end = uet_sim_zalloc(sizeof(*end));

	end->end = *common;
	end->end.peer = peer->nics[0].net.addr;
	end->node = node;
	uet_list_append(&node->shm.ends, &end->link);
	return end;
}

static struct uet_shm_end *connect_to(struct uet_shm *shm,
				      const struct uet_net_addr *addr,
				      uint64_t secret, bool *crowded)
{
	struct uet_sim_node *node = node_of(shm);
	struct uet_sim_nic *nic = uet_sim_nic_at(node->sim, addr);
	struct uet_sim_node *peer = nic ? nic->node : NULL;
	struct uet_shm_end common = {.secret = secret};
	struct end *ours;

	if (!peer || nic != peer->nics || !peer->ses ||
	    peer->config.memory_group != node->config.memory_group)
		return NULL;
	*crowded = node->shm.crowded;
	if (*crowded)
		return NULL;
	common.memory = aligned_alloc(PAGE_BYTES, UET_SHM_BYTES);
	if (!common.memory)
		return NULL;
	memset(common.memory, 0, UET_SHM_BYTES);
	memcpy(common.binding, (uint32_t[]){node->id, peer->id},
	       2 * sizeof(uint32_t));
	ours = add_end(node, peer, &common);
	ours->known = true;
	ours->other = add_end(peer, node, &common);
	ours->other->other = ours;
	wake_node(peer);
	return &ours->end;
}

static void hang_up(struct uet_shm_end *shm_end)
{
	struct end *end = end_of(shm_end);

	if (end->other) {
		end->other->other = NULL;
		wake_node(end->other->node);
	} else {
		free(end->end.memory);
	}
	uet_list_remove(&end->link);
	free(end);
}

static bool has_news(const struct end *end)
{
	return !end->known || end->woken ||
	       (!end->other && !end->told_of_hang_up);
}

static enum uet_shm_news take_news(struct end *end)
{
	if (!end->known) {
		end->known = true;
		return UET_SHM_ACCEPTED;
	}
	if (end->woken) {
		end->woken = false;
		return UET_SHM_WOKEN;
	}
	end->told_of_hang_up = true;
	return UET_SHM_HUNG_UP;
}

static size_t poll_ends(struct uet_shm *shm, struct uet_shm_event *events,
			size_t max)
{
	struct uet_sim_node *node = node_of(shm);
	size_t count = 0;

	uet_list_for_each_safe(at, &node->shm.ends) {
		struct end *end = end_at(at);

		if (!end->known && node->shm.declines)
			hang_up(&end->end);
		else if (count < max && has_news(end))
			events[count++] = (struct uet_shm_event){take_news(end),
								 &end->end};
	}
	return count;
}

static void wake(struct uet_shm_end *end)
{
	struct end *other = end_of(end)->other;

	end_of(end)->node->shm.wakes++;
	if (!other)
		return;
	other->woken = true;
	wake_node(other->node);
}

static bool read_loan(struct uet_shm_end *end, const struct uet_shm_loan *loan,
		      uint8_t *to)
{
	const struct uet_sim_shm *shm = &end_of(end)->node->shm;
	const struct iovec local = {to, loan->len};
	const struct iovec remote = {(void *) (uintptr_t) loan->address,
				     loan->len};

	if (shm->cannot_read || !end_of(end)->other)
		return false;
	if (shm->reads_wild_loans)
		return process_vm_readv(getpid(), &local, 1, &remote, 1, 0) ==
		       (ssize_t) loan->len;
	/* This lets AddressSanitizer see a loan that outlives its memory. */
	memcpy(to, remote.iov_base, loan->len);
	return true;
}

static const struct uet_shm_ops shm_ops = {
	.connect = connect_to,
	.poll = poll_ends,
	.wake = wake,
	.read = read_loan,
	.hang_up = hang_up,
};

void uet_sim_shm_init(struct uet_sim_node *node)
{
	node->shm.shm = (struct uet_shm){&shm_ops, -1};
	uet_list_init(&node->shm.ends);
}

void uet_sim_shm_hang_up_all(struct uet_sim_node *node)
{
	uet_list_for_each_safe(at, &node->shm.ends)
		hang_up(&end_at(at)->end);
}

bool uet_sim_shm_has_events(const struct uet_sim_node *node)
{
	uet_list_for_each(at, &node->shm.ends) {
		if (has_news(end_at(at)))
			return true;
	}
	return false;
}

uint8_t *uet_sim_shm_memory(struct uet_sim_node *node, uint32_t index)
{
	uet_list_for_each(at, &node->shm.ends) {
		if (!index--)
			return end_at(at)->end.memory;
	}
	return NULL;
}
