/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The callbacks by which the core reports to an endpoint. They turn its events
 * into completions and counts, and run under the worker's lock, in whichever
 * thread makes progress.
 *
 * A cookie's flags are those of the entry, plus FI_COMPLETION if the entry is
 * wanted, FI_INJECT for an inject and FI_MULTI_RECV for a buffer that takes
 * many messages. FI_INJECT_COMPLETE marks a copy that was reported at its post.
 */
#include "ofi/av.h"
#include "ofi/cntr.h"
#include "ofi/cq.h"
#include "ofi/ep.h"
#include "ofi/error.h"
#include "ofi/mr.h"
#include "ofi/name.h"
#include "runtime/atomic_lock.h"
#include "wire/ses_hdr.h"

#define OWN_FLAGS \
	(FI_COMPLETION | FI_INJECT | FI_INJECT_COMPLETE | FI_MULTI_RECV)

static struct uet_ep *ep_of(struct uet_ses_user *user)
{
	return uet_container_of(user, struct uet_ep, user);
}

/* Applications often print a bare error code, so the cause is logged too. */
static void log_failure(const char *what, int cause,
			const struct uet_net_addr *peer)
{
	char text[UET_ERROR_TEXT_LEN];

	if (uet_cause_errno(cause) != FI_ECANCELED &&
	    cause != UET_CAUSE_TRUNCATED)
		FI_WARN_SPARSE(&uet_provider, FI_LOG_EP_DATA, "%s failed: %s\n",
			       what,
			       uet_cause_text(cause, peer, text, sizeof(text)));
}

void uet_ep_report_tx(struct uet_ep *ep, const struct uet_tx_done *done)
{
	uint64_t flags = done->cookie.flags;
	struct uet_cq_entry *entry;

	uet_cntr_count(ep->counters[uet_ep_counter_of(flags)], done->len,
		       done->cause);
	if (uet_unlikely(done->cause))
		log_failure("an operation", done->cause, &done->peer);
	else if (!(flags & FI_COMPLETION))
		return;
	if (!ep->tx.cq)
		return;
	uet_guard_enter(&ep->tx.cq->guard);
	entry = uet_cq_push(ep->tx.cq);
	entry->event = (struct fi_cq_tagged_entry){
		.op_context = done->cookie.context,
		.flags = flags & ~OWN_FLAGS,
		.len = done->len,
	};
	if (uet_unlikely(done->cause))
		uet_cq_entry_fail(entry, uet_cause_errno(done->cause),
				  done->cause, &done->peer);
	uet_guard_leave(&ep->tx.cq->guard);
}

/*
 * Consumers take a second entry for a fault of the provider. So a send's loss
 * is told to the user, once. A write's is reported as an inject's would be.
 */
static void report_lost_copy(struct uet_ep *ep, const struct uet_tx_done *done)
{
	char text[UET_ERROR_TEXT_LEN];

	if (!(done->cookie.flags & FI_SEND)) {
		uet_ep_report_tx(ep, done);
	} else if (ep->has_lost_a_send) {
		log_failure("a completed send", done->cause, &done->peer);
	} else {
		ep->has_lost_a_send = true;
		uet_alert("a send that had completed with FI_INJECT_COMPLETE "
			  "was not delivered: %s",
			  uet_cause_text(done->cause, &done->peer, text,
					 sizeof(text)));
	}
}

static void on_tx_done(struct uet_ses_user *user,
		       const struct uet_tx_done *done)
{
	struct uet_ep *ep = ep_of(user);
	uint64_t flags = done->cookie.flags;

	if (flags & FI_INJECT) {
		ep->injects--;
		ep->fep->injects--;
	}
	if (uet_likely(!(flags & FI_INJECT_COMPLETE))) {
		uet_ep_report_tx(ep, done);
		return;
	}
	ep->copied_bytes -= done->len;
	if (done->cause)
		report_lost_copy(ep, done);
}

static struct uet_cq_entry *
push_from(struct uet_ep *ep, const struct uet_source *source, uint32_t job_id)
{
	struct uet_cq_entry *entry = uet_cq_push(ep->rx.cq);
	uint32_t index;

	if (!(ep->caps & FI_SOURCE) || !ep->av)
		return entry;
	index = uet_peer_table_find(&ep->av->peers, source, job_id);
	if (index != UET_PEER_NONE) {
		entry->source = uet_peer_table_user_id(&ep->av->peers, index);
	} else if ((ep->caps & FI_SOURCE_ERR) && source->initiator &&
		   source->initiator < UET_SERVICE_INITIATORS) {
		uet_cq_entry_fail(entry, FI_EADDRNOTAVAIL, UET_CAUSE_NONE,
				  &source->fep);
		entry->service = source->initiator;
	}
	return entry;
}

void uet_ep_report_rx(struct uet_ep *ep, const struct uet_rx_done *done)
{
	struct uet_cq_entry *entry;

	if (!ep->rx.cq)
		return;
	uet_guard_enter(&ep->rx.cq->guard);
	entry = push_from(ep, &done->source, done->job_id);
	if (done->cookie.flags & FI_MULTI_RECV)
		uet_cq_charge_peer(ep->rx.cq, entry);
	entry->event = (struct fi_cq_tagged_entry){
		.op_context = done->cookie.context,
		.flags = (done->cookie.flags & ~OWN_FLAGS) |
			 (done->has_data ? FI_REMOTE_CQ_DATA : 0) |
			 (done->atomic ? FI_ATOMIC : 0) |
			 (done->released ? FI_MULTI_RECV : 0),
		.len = done->len,
		.buf = done->base,
		.data = done->has_data ? done->data : 0,
		.tag = done->tag,
	};
	if (uet_unlikely(done->cause)) {
		uet_cq_entry_fail(entry, uet_cause_errno(done->cause),
				  done->cause, &done->source.fep);
		entry->excess = done->excess;
	}
	uet_guard_leave(&ep->rx.cq->guard);
}

static void on_rx_done(struct uet_ses_user *user,
		       const struct uet_rx_done *done)
{
	struct uet_ep *ep = ep_of(user);

	uet_cntr_count(ep->counters[UET_COUNT_RECV], done->len, done->cause);
	if (uet_unlikely(done->cause))
		log_failure("a receive", done->cause, &done->source.fep);
	if ((done->cookie.flags & FI_COMPLETION) || done->cause ||
	    done->released)
		uet_ep_report_rx(ep, done);
}

static bool on_admits_job(struct uet_ses_user *user, uint32_t job_id)
{
	const struct uet_ep *ep = ep_of(user);

	return !ep->domain->av_auth_keys || uet_job_set_has(&ep->jobs, job_id);
}

static uint8_t on_lookup(struct uet_ses_user *user,
			 const struct uet_access *access,
			 struct uet_buffer *memory)
{
	const struct uet_ep *ep = ep_of(user);

	if (!on_admits_job(user, access->job_id))
		return UET_RC_BAD_JOB_ID;
	if (access->writes && !ep->takes_writes)
		return UET_RC_UNSUPPORTED_OP;
	return uet_mr_lookup(ep, access, memory);
}

static void on_access_done(struct uet_ses_user *user,
			   const struct uet_access_done *done)
{
	const struct uet_access *access = &done->access;
	struct uet_ep *ep = ep_of(user);
	/* As at the initiator, a fetching atomic counts as a read. */
	bool reads = access->reads;
	struct uet_cq_entry *entry;

	uet_cntr_count(ep->counters[reads ? UET_COUNT_REMOTE_READ
					  : UET_COUNT_REMOTE_WRITE],
		       access->len, false);
	if (access->writes && ep->domain->counted_regions)
		uet_mr_count_write(ep->domain, access);
	if (!done->has_data || !ep->rx.cq)
		return;
	uet_guard_enter(&ep->rx.cq->guard);
	entry = push_from(ep, &done->source, access->job_id);
	uet_cq_charge_peer(ep->rx.cq, entry);
	entry->event = (struct fi_cq_tagged_entry){
		.flags = (access->atomic ? FI_ATOMIC : FI_RMA) |
			 (access->writes ? FI_REMOTE_WRITE : FI_REMOTE_READ) |
			 FI_REMOTE_CQ_DATA,
		.len = access->len,
		.data = done->data,
	};
	uet_guard_leave(&ep->rx.cq->guard);
}

static bool on_can_report(struct uet_ses_user *user)
{
	struct uet_cq *cq = ep_of(user)->rx.cq;
	bool admits;

	if (!cq)
		return true;
	uet_guard_enter(&cq->guard);
	admits = uet_cq_admits_peer(cq);
	uet_guard_leave(&cq->guard);
	return admits;
}

static size_t on_count_peers(struct uet_ses_user *user)
{
	const struct uet_av *av = ep_of(user)->av;

	return av ? av->peers.end - av->peers.holes : 0;
}

static bool on_lock_atomics(struct uet_ses_user *user, bool take)
{
	const struct uet_fep *fep = ep_of(user)->fep;

	return take ? uet_atomic_lock_take(fep->net->wait_fd,
					   fep->params.peer_timeout_ns)
		    : uet_atomic_lock_release(fep->net->wait_fd);
}

const struct uet_ses_user uet_ep_events = {
	.tx_done = on_tx_done,
	.rx_done = on_rx_done,
	.lookup = on_lookup,
	.access_done = on_access_done,
	.admits_job = on_admits_job,
	.can_report = on_can_report,
	.lock_atomics = on_lock_atomics,
	.count_peers = on_count_peers,
};
