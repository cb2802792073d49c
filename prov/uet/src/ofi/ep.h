/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Endpoints, reliable and datagram alike. */
#ifndef UET_OFI_EP_H
#define UET_OFI_EP_H

#include <rdma/fi_endpoint.h>

#include "ofi/domain.h"
#include "ofi/jobs.h"
#include "runtime/fep.h"

struct uet_av;
struct uet_cntr;
struct uet_cq;

enum uet_ep_counter {
	UET_COUNT_SEND,
	UET_COUNT_RECV,
	UET_COUNT_READ,
	UET_COUNT_WRITE,
	UET_COUNT_REMOTE_READ,
	UET_COUNT_REMOTE_WRITE,
	UET_COUNTERS,
};

/* One direction of an endpoint. */
struct uet_ep_side {
	struct uet_cq *cq; /* where its completions go, or NULL */
	uint64_t op_flags; /* for calls that take no flags */
	/*
	 * Added to each call's: FI_COMPLETION, unless completions are
	 * selective.
	 */
	uint64_t implied_flags;
};

/*
 * Its fields change only under its worker's lock, and those that tie it to
 * other objects under the domain's. Its worker, its address and its queues
 * are fixed once it is enabled, so a post reads those, its counters and its
 * default flags before it takes the lock.
 */
struct uet_ep {
	struct fid_ep fid;
	/* That of its FEP. It changes only under the set-up lock. */
	struct uet_worker *_Atomic worker;
	struct uet_domain *domain; /* its owner */
	/* The FEP that it shares. NULL only after fi_setname has failed. */
	struct uet_fep *fep;
	struct uet_ses_ep *core; /* its half in SES; NULL when `fep` is */
	struct uet_av *av;	 /* its peers; NULL until bound */
	struct uet_ep_side tx;	 /* sends, RMA and atomics */
	struct uet_ep_side rx;	 /* receives */
	uint64_t caps;		 /* from its fi_info */
	size_t max_msg_size;	 /* the longest transfer */
	size_t inject_size;	 /* the longest inject */
	/* A multi-receive buffer is released when less than this is left. */
	size_t min_multi_recv;
	size_t injects;	      /* posted and not yet acknowledged */
	size_t copied_bytes;  /* of those that FI_INJECT_COMPLETE has made
				 injects */
	bool has_lost_a_send; /* one of those, and the user has been told */
	bool enabled;	      /* by fi_enable; posts need it */
	/*
	 * It counts in its worker's load, and its address may be known. Set
	 * under the set-up lock.
	 */
	atomic_bool placed;
	/* The application chose its source address, so it stays on one NIC. */
	bool named;
	/* The address that was asked for, which may leave the choice to us. */
	struct uet_addr wanted_place;
	bool forbids_shm; /* by FI_OPT_SHARED_MEMORY_PERMITTED */
	/* Peers may write to its regions, by RMA or by atomics. */
	bool takes_writes;
	/* Its address, JobID, order and queue depth, as SES was given them. */
	struct uet_ses_ep_config config;
	/* The counter for each kind of event, or NULL. */
	struct uet_cntr *counters[UET_COUNTERS];
	/* SES's callbacks, which find the endpoint from this field. */
	struct uet_ses_user user;
	/*
	 * With FI_AV_AUTH_KEY, the JobIDs that it admits: those of its address
	 * vector when it was enabled.
	 */
	struct uet_job_set jobs;

	struct uet_list link;	 /* in the domain's `endpoints` */
	struct uet_list regions; /* bound to it, by uet_mr.ep_link */
	struct uet_eq *eq;	 /* may be bound, and gets no events */
	struct uet_stx *stx;	 /* its shared context, or NULL */
	bool shares_tx;		 /* it was opened with FI_SHARED_CONTEXT */
};

int uet_ep_open(struct fid_domain *domain, struct fi_info *info,
		struct fid_ep **fid, void *context);
/* NULL unless it is an endpoint of this domain. */
struct uet_ep *uet_ep_from(struct fid *fid, const struct uet_domain *domain);

static inline struct uet_ep *uet_ep_of(const void *fid)
{
	return uet_container_of(fid, struct uet_ep, fid);
}

/* Locks its worker, which may yet change if it is not enabled. */
static inline void uet_ep_lock(struct uet_ep *ep)
{
	for (;;) {
		struct uet_worker *worker = ep->worker;

		uet_worker_lock(worker);
		if (ep->worker == worker)
			return;
		uet_worker_unlock(worker);
	}
}

/* The counter of the application's operation whose entry has these flags. */
static inline enum uet_ep_counter uet_ep_counter_of(uint64_t flags)
{
	if (flags & FI_SEND)
		return UET_COUNT_SEND;
	if (flags & FI_RECV)
		return UET_COUNT_RECV;
	return flags & FI_READ ? UET_COUNT_READ : UET_COUNT_WRITE;
}

/* ep_attach.c: giving an endpoint its FEP and its address there. */

/* Decodes a source address, which must be one of the domain's interface. */
int uet_ep_parse_name(const struct uet_ep *ep, const void *name, size_t len,
		      struct uet_addr *place);
/* The domain's settings, as the endpoint's options amend them. */
struct uet_params uet_ep_params(const struct uet_ep *ep);
/* The next four are called in a section, with no lock held. */
int uet_ep_attach_at(struct uet_ep *ep, const struct uet_addr *place);
/* Attaches at `name`, or at a free address if that is NULL. */
int uet_ep_attach(struct uet_ep *ep, const void *name, size_t len);
/* Waits for unfinished operations first. Does nothing if it is not attached. */
void uet_ep_detach(struct uet_ep *ep);
/* Moves it to a FEP with or without shared memory, if it still can. */
int uet_ep_permit_shm(struct uet_ep *ep, bool permitted);

/*
 * Under the set-up lock alone: exchanges its drawn address for one on `fep`, if
 * it can. Takes over the caller's use of `fep`.
 */
void uet_ep_reattach(struct uet_ep *ep, struct uet_fep *fep);

/* ep_place.c: giving an endpoint its worker. */

/* Under the set-up lock alone, when it is first named or is enabled. */
void uet_ep_place(struct uet_ep *ep);
/* Under the domain's lock. Later endpoints on its queues join its worker. */
void uet_ep_make_home(struct uet_ep *ep);
/* Under the set-up lock, the domain's and that of `to`. */
void uet_ep_set_worker(struct uet_ep *ep, struct uet_worker *to);

/* ep_device.c */
void uet_ep_bind_device_calls(struct uet_ses_user *user);

/* ep_name.c */
extern struct fi_ops_cm uet_cm_ops;

/* ep_options.c */
extern struct fi_ops_ep uet_ep_ops;

/* ep_events.c: what the core reports, as completions and counts. */
extern const struct uet_ses_user uet_ep_events;
/* Counts an operation, and gives it an entry if it needs one. */
void uet_ep_report_tx(struct uet_ep *ep, const struct uet_tx_done *done);
/* An entry on the receive queue, and no count. */
void uet_ep_report_rx(struct uet_ep *ep, const struct uet_rx_done *done);

#endif
