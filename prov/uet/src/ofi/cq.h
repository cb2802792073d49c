/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Completion queues. Each is a ring that grows, and holds errors in order among
 * the other entries. An operation that the application posted always gets its
 * entry, as the application controls how many there are. Entries that peers
 * cause (remote CQ data, and messages into a multi-receive buffer) are limited,
 * and beyond the limit the peers are made to wait.
 */
#ifndef UET_OFI_CQ_H
#define UET_OFI_CQ_H

#include "ofi/domain.h"
#include "ofi/offer.h"
#include "ofi/wait.h"

struct uet_cq_entry {
	/* Every other format is a prefix of this one. */
	struct fi_cq_tagged_entry event;
	fi_addr_t source; /* the sender, or FI_ADDR_NOTAVAIL */
	/* 0, or a positive FI_E* code. */
	int error;
	bool from_peer; /* it counts against `peer_limit` */

	/* The rest is set for errors only. */
	int cause;	  /* an enum uet_cause, shown as prov_errno */
	uint16_t service; /* of an unknown source, for FI_SOURCE_ERR; or 0 */
	size_t excess;	  /* bytes cut off a truncated message */
	struct uet_net_addr peer; /* all zeros if there is none */
};

/* `guard` covers all that changes in it. */
struct uet_cq {
	struct fid_cq fid;
	struct uet_cq_entry *ring; /* mapped memory for mask + 1 entries */
	size_t mask;		   /* the size, a power of two, less one */
	size_t head;		   /* entries read so far; index with `mask` */
	size_t tail;		   /* entries written so far; likewise */
	size_t peer_entries;	   /* how many in the ring are `from_peer` */
	size_t peer_limit;	   /* the most of those that it admits */
	/* A peer was refused, so the FEPs must be told when there is room. */
	bool peers_wait;
	enum fi_cq_format format; /* of the entries that reads return */
	/* A fi_cq_signal() has come that has ended no wait yet. */
	bool signalled;
	/*
	 * Entries were lost as the ring could not grow, and the application has
	 * yet to be told.
	 */
	bool overrun;
	struct uet_wait wait; /* the threads that wait for entries */
	struct uet_guard guard;

	struct uet_domain *domain; /* its owner */
	atomic_size_t users; /* endpoint sides bound to it; needs no lock */
	uint64_t signals;    /* calls of fi_cq_signal() so far */
	bool has_threshold;  /* opened with FI_CQ_COND_THRESHOLD */
	/* Callers fill this, to no effect, when the ring has no room. */
	struct uet_cq_entry lost;
	/* The last error's err_data, if the application gave no buffer. */
	_Alignas(max_align_t) char error_text[UET_ERROR_TEXT_LEN];
};

int uet_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr,
		struct fid_cq **fid, void *context);
/* NULL unless it is a queue of this domain. */
struct uet_cq *uet_cq_from(struct fid *fid, const struct uet_domain *domain);
int uet_cq_trywait(struct fid *fid);

/* Doubles the ring. Without memory it notes an overrun and returns false. */
bool uet_cq_grow(struct uet_cq *cq);

/* The rest is called after uet_guard_enter(). */

/* The caller fills `event` before it leaves the guard. */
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

/* After a refusal, the FEPs are told when there is room. */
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

/*
 * An operation was cancelled after it had failed, which the application cannot
 * know yet. Its entry then has the error that the application now waits for.
 */
void uet_cq_call_cancelled(struct uet_cq *cq, const void *context);

/* Turns a pushed entry into an error. `peer` may be NULL. */
void uet_cq_entry_fail(struct uet_cq_entry *entry, int error, int cause,
		       const struct uet_net_addr *peer);

#endif
