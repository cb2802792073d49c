/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Completion queues: a ring that grows, with errors in their place in it. The
 * application's operations always get their entry, as it decides how many it
 * posts. Peers decide how many they cause, so theirs are limited.
 */
#ifndef UET_OFI_CQ_H
#define UET_OFI_CQ_H

#include "ofi/domain.h"
#include "ofi/offer.h"
#include "ofi/wait.h"

struct uet_cq_entry {
	/* Every other format is a prefix of this one. */
	struct fi_cq_tagged_entry event;
	fi_addr_t source;
	int error;
	bool from_peer;
	/* The rest is set for errors only. */
	int cause;
	size_t excess;
	struct uet_net_addr peer; /* all zeros if there is none */
};

struct uet_cq {
	struct fid_cq fid;
	struct uet_engine *engine;
	struct uet_cq_entry *ring;
	size_t mask;
	size_t head;
	size_t tail;
	size_t peer_entries; /* how many of the entries are `from_peer` */
	size_t peer_limit;
	bool peers_wait; /* one was refused since an entry last left */
	enum fi_cq_format format;
	bool signalled; /* by a fi_cq_signal() that has ended no wait yet */
	bool overrun;	/* the ring could not grow */
	struct uet_wait wait;

	struct uet_domain *domain;
	atomic_size_t users;
	uint64_t signals; /* calls of fi_cq_signal() so far */
	bool has_threshold;
	struct uet_cq_entry lost; /* is filled in place of a missing slot */
	char error_text[UET_ERROR_TEXT_LEN];
};

int uet_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr,
		struct fid_cq **fid, void *context);
/* NULL unless it is a queue of this domain. */
struct uet_cq *uet_cq_from(struct fid *fid, const struct uet_domain *domain);
int uet_cq_trywait(struct fid *fid);

bool uet_cq_grow(struct uet_cq *cq);

/* Under the lock. The caller fills `event` before it unlocks. */
static inline struct uet_cq_entry *uet_cq_push(struct uet_cq *cq)
{
	struct uet_cq_entry *entry;

	uet_wait_wake(&cq->wait);
	if (uet_unlikely(cq->tail - cq->head > cq->mask) && !uet_cq_grow(cq))
		return &cq->lost;
	entry = &cq->ring[cq->tail++ & cq->mask];
	entry->source = FI_ADDR_NOTAVAIL;
	entry->error = 0;
	entry->from_peer = false;
	return entry;
}

/* Under the lock. After a refusal, the FEPs are told when there is room. */
static inline bool uet_cq_admits_peer(struct uet_cq *cq)
{
	if (uet_likely(cq->peer_entries < cq->peer_limit))
		return true;
	cq->peers_wait = true;
	return false;
}

/* Counts a pushed entry against the peers' limit. */
static inline void uet_cq_charge_peer(struct uet_cq *cq,
				      struct uet_cq_entry *entry)
{
	entry->from_peer = true;
	cq->peer_entries += entry != &cq->lost;
}

/* Turns a pushed entry into an error. `peer` may be NULL. */
void uet_cq_entry_fail(struct uet_cq_entry *entry, int error, int cause,
		       const struct uet_net_addr *peer);

#endif
