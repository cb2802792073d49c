/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* RCCC at the sender, which spends credit and says how much more it wants. */
#include "cms/rccc.h"

/* A grant that is this late was probably lost, and is asked for again. */
#define REQUEST_RTTS 4
/* The wait doubles with each request, up to about a thousandfold. */
#define REQUEST_DOUBLINGS 10
/* A receiver that answers is alive, so the wait falls back to fourfold. */
#define ANSWERED_DOUBLINGS 2
/*
 * Speculation leaves a sender 1 / this of its reserve. Many senders at once
 * must not hold much credit that the receiver never granted.
 */
#define UNGRANTED_RESERVE_DIVISOR 4

static int64_t reserve_bytes(const struct uet_ccc *ccc)
{
	return (int64_t) ccc->cms->credit.reserve_packets * ccc->packet_bytes;
}

void uet_rccc_init_sender(struct uet_ccc *ccc)
{
	ccc->credit = (struct uet_credit_tx){
		.bytes = (int64_t) ccc->window.bytes,
		.request_ns = UET_NEVER,
		.speculating = true,
	};
}

void uet_rccc_on_answer(struct uet_ccc *ccc)
{
	struct uet_credit_tx *credit = &ccc->credit;

	credit->requests = UET_MIN(credit->requests, ANSWERED_DOUBLINGS);
	if (!credit->speculating)
		return;
	credit->speculating = false;
	credit->bytes = UET_MIN(credit->bytes,
				reserve_bytes(ccc) / UNGRANTED_RESERVE_DIVISOR);
}

static uint64_t request_wait_ns(const struct uet_ccc *ccc)
{
	float rtt_ns = ccc->window.base_rtt_ns + ccc->window.target_ns;

	return (uint64_t) (REQUEST_RTTS * rtt_ns) << ccc->credit.requests;
}

void uet_rccc_on_stall(struct uet_ccc *ccc, uint64_t now_ns)
{
	if (ccc->credit.request_ns != UET_NEVER)
		return;
	ccc->cms->env->stats.credit_stalls++;
	ccc->credit.request_ns = now_ns + request_wait_ns(ccc);
}

uint32_t uet_ccc_credit_target(struct uet_ccc *ccc, uint64_t backlog)
{
	struct uet_credit_tx *credit = &ccc->credit;
	double most = ccc->window.max_bytes;
	int64_t wanted;
	uint32_t target;

	/* Credit beyond the window would lie unspent, and idle the link. */
	if (ccc->cms->config.cc & UET_CC_NSCC)
		most = UET_MIN(most, ccc->window.bytes + ccc->packet_bytes);
	wanted = (int64_t) UET_MIN(backlog, (uint64_t) most) - credit->bytes;
	if (credit->speculating && backlog)
		wanted = UET_MAX(wanted, (int64_t) ccc->packet_bytes);
	/*
	 * The reserve is topped up in one piece when half is gone, or each
	 * small message would cost a grant.
	 */
	if (wanted + reserve_bytes(ccc) / 2 > 0)
		wanted += reserve_bytes(ccc);
	if (wanted <= 0)
		return credit->target;
	target = credit->granted +
		 (uint32_t) UET_MIN(uet_div_up(wanted, UET_CREDIT_UNIT),
				    UET_CREDIT_REACH);
	if (uet_credit_ahead(target, credit->target))
		credit->target = target & UET_CREDIT_MASK;
	return credit->target;
}

void uet_ccc_on_credit(struct uet_ccc *ccc, uint32_t granted)
{
	struct uet_credit_tx *credit = &ccc->credit;
	uint32_t units = uet_credit_ahead(granted, credit->granted);
	int64_t most = (int64_t) ccc->window.max_bytes + reserve_bytes(ccc);

	uet_rccc_on_answer(ccc);
	if (!units)
		return;
	credit->granted = granted & UET_CREDIT_MASK;
	if (uet_credit_ahead(credit->granted, credit->target))
		credit->target = credit->granted;
	credit->bytes += (int64_t) units * UET_CREDIT_UNIT;
	credit->bytes = UET_MIN(credit->bytes, most);
	credit->request_ns = UET_NEVER;
	credit->requests = 0;
}

bool uet_ccc_take_credit_request(struct uet_ccc *ccc, uint64_t backlog,
				 uint64_t now_ns)
{
	struct uet_credit_tx *credit = &ccc->credit;
	bool asked = credit->target != credit->granted;

	if (!(ccc->cms->config.cc & UET_CC_RCCC) || credit->bytes > 0 ||
	    !backlog)
		return false;
	if (asked && now_ns < credit->request_ns)
		return false;
	if (asked && credit->requests < REQUEST_DOUBLINGS)
		credit->requests++;
	uet_ccc_credit_target(ccc, backlog);
	credit->request_ns = now_ns + request_wait_ns(ccc);
	return true;
}
