/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A congestion control context. It counts the bytes in flight to one peer, and
 * passes each event on to the controller, to credit and to path selection. A
 * packet may leave when both the window and the credit, where used, allow it.
 */
#include "cms/cms.h"

#include <limits.h>

#include "cms/controller.h"
#include "cms/paths.h"
#include "cms/rccc.h"

/* For links that state no speed, which are mostly virtual and about so fast. */
#define ASSUMED_BITS_PER_S UINT64_C(10000000000)
/* So many silences in a row suggest that all values in use have dead routes. */
#define SILENCES_BEFORE_MOVE 4

void uet_cms_init(struct uet_cms *cms, struct uet_env *env,
		  const struct uet_cms_config *config,
		  const struct uet_cms_link *link)
{
	static const struct uet_selector_ops *const selectors[] = {
		[UET_PATHS_SINGLE] = &uet_selector_single,
		[UET_PATHS_OBLIVIOUS] = &uet_selector_oblivious,
		[UET_PATHS_REPS] = &uet_selector_reps,
		[UET_PATHS_AUTO] = &uet_selector_auto,
	};
	uint64_t bits_per_s =
		link->bits_per_s ? link->bits_per_s : ASSUMED_BITS_PER_S;

	*cms = (struct uet_cms){
		.env = env,
		.config = *config,
		.selector = selectors[config->paths],
		.rng = {env->random(env)},
		.bytes_per_ns =
			(float) ((double) bits_per_s / CHAR_BIT / UET_SEC),
		.packet_bytes = link->packet_bytes,
		.burst_packets = UET_MAX(link->burst_packets, 1),
		.entropy_count = UET_MAX(link->entropy_count, 1),
		.sees_trims = link->sees_trims,
	};
	uet_cms_set_capacity(cms, link->rx_capacity);
	uet_rccc_init_scheduler(cms);
	if (config->controller->tune_credit)
		config->controller->tune_credit(cms, &cms->credit);
}

static const struct uet_controller_ops *controller_of(const struct uet_ccc *ccc)
{
	return ccc->cms->config.controller;
}

void uet_ccc_init(struct uet_ccc *ccc, struct uet_cms *cms,
		  struct uet_jitter *jitter, uint64_t now_ns)
{
	*ccc = (struct uet_ccc){
		.cms = cms,
		.jitter = jitter,
		.packet_bytes = cms->packet_bytes,
		.share = {.senders = 1, .next_senders = 1},
	};
	controller_of(ccc)->init(ccc, now_ns);
	uet_rccc_init_sender(ccc);
}

void uet_ccc_fini(struct uet_ccc *ccc)
{
	uet_free(ccc->cms->env, ccc->selector.table);
	ccc->selector.table = NULL;
}

void uet_ccc_set_peer(struct uet_ccc *ccc, uint32_t packet_bytes,
		      uint32_t rx_capacity)
{
	uint32_t old_packet_bytes = ccc->packet_bytes;

	ccc->packet_bytes = packet_bytes;
	ccc->peer_capacity = rx_capacity;
	if (controller_of(ccc)->on_peer_limits)
		controller_of(ccc)->on_peer_limits(ccc, old_packet_bytes);
}

/* With credit alone the window is still kept, but it holds nothing back. */
static int64_t window_room(const struct uet_ccc *ccc)
{
	return ccc->cms->config.cc & UET_CC_NSCC ? controller_of(ccc)->room(ccc)
						 : INT32_MAX;
}

/* With nothing in flight one packet may always leave, or no ACK would come. */
static int64_t share_room(const struct uet_ccc *ccc)
{
	int64_t room = (int64_t) ccc->share.bytes - ccc->in_flight -
		       ccc->packet_bytes / 2;

	return ccc->share.bytes ? UET_MAX(room, !ccc->in_flight) : INT32_MAX;
}

static bool window_is_shut(const struct uet_ccc *ccc)
{
	return window_room(ccc) < controller_of(ccc)->least_room(ccc) ||
	       share_room(ccc) <= 0;
}

static void report_window_limited(struct uet_ccc *ccc)
{
	if (controller_of(ccc)->on_window_limited)
		controller_of(ccc)->on_window_limited(ccc);
}

uint32_t uet_ccc_quota(struct uet_ccc *ccc, uint64_t backlog, uint64_t now_ns)
{
	int64_t room, quota;

	if (uet_unlikely(ccc->share.told.next_senders >
			 ccc->share.code_in_use) &&
	    !ccc->in_flight)
		uet_share_on_restart(ccc, now_ns);
	room = window_room(ccc);
	/* The last packet may overdraw the quota, but not the burst. */
	quota = ccc->burst_bytes - ccc->packet_bytes / 2;
	ccc->selector.draining = (double) backlog < ccc->window.bytes;
	if (uet_unlikely(ccc->paced_until_ns)) {
		if (now_ns < ccc->paced_until_ns) {
			report_window_limited(ccc);
			return 0;
		}
		ccc->paced_until_ns = 0;
	}
	if (room < quota && room < (int64_t) UET_MIN(backlog, INT32_MAX)) {
		report_window_limited(ccc);
		if (room < controller_of(ccc)->least_room(ccc))
			return 0;
	}
	room = UET_MIN(room, share_room(ccc));
	if (room <= 0)
		return 0;
	if (ccc->cms->config.cc & UET_CC_RCCC) {
		if (ccc->credit.bytes <= 0) {
			/*
			 * Credit is asked for by the size of the window, so it
			 * tends to run out first. A window that is mostly in
			 * use counts as the limit too; otherwise congestion
			 * would shrink it and nothing would let it grow.
			 */
			if (ccc->in_flight > ccc->window.bytes / 2)
				report_window_limited(ccc);
			uet_rccc_on_stall(ccc, now_ns);
			return 0;
		}
		room = UET_MIN(room, ccc->credit.bytes);
	}
	return (uint32_t) UET_MIN(room, quota);
}

uint64_t uet_ccc_deadline(const struct uet_ccc *ccc)
{
	if (ccc->paced_until_ns)
		return ccc->paced_until_ns;
	return window_is_shut(ccc) ? UET_NEVER : ccc->credit.request_ns;
}

uint16_t uet_ccc_pick_path(struct uet_ccc *ccc, uint64_t now_ns)
{
	return ccc->cms->selector->pick(ccc, now_ns);
}

bool uet_ccc_on_send(struct uet_ccc *ccc, uint32_t bytes, uint64_t now_ns)
{
	enum uet_cc cc = ccc->cms->config.cc;

	if (controller_of(ccc)->on_send)
		controller_of(ccc)->on_send(ccc, bytes, now_ns);
	ccc->in_flight += bytes;
	uet_slow_headcount_add(&ccc->cms->receivers, &ccc->outflow, bytes,
			       ccc->packet_bytes, now_ns);
	if (cc & UET_CC_RCCC) {
		ccc->credit.bytes -= bytes;
		if (ccc->credit.bytes <= 0)
			return true;
	}
	return (cc & UET_CC_NSCC) &&
	       (ccc->window.bytes < UET_ACK_TRIGGER_BYTES ||
		window_is_shut(ccc));
}

/* Returns true if the selector already knew this value's path to be bad. */
static bool report_entropy(struct uet_ccc *ccc, uint16_t entropy,
			   enum uet_entropy_event event, uint64_t now_ns)
{
	const struct uet_selector_ops *selector = ccc->cms->selector;

	if (event == UET_ENTROPY_GOOD || event == UET_ENTROPY_MARKED)
		ccc->selector.silences = 0;
	else if (event == UET_ENTROPY_SILENT &&
		 ++ccc->selector.silences % SILENCES_BEFORE_MOVE == 0)
		uet_entropy_move_span(ccc);
	return selector->on_event && entropy < ccc->cms->entropy_count &&
	       selector->on_event(ccc, entropy, event, now_ns);
}

void uet_ccc_on_delivered(struct uet_ccc *ccc, uint16_t entropy, uint32_t bytes,
			  uint64_t sent_ns, uint64_t now_ns)
{
	const struct uet_selector_ops *selector = ccc->cms->selector;

	ccc->in_flight -= bytes;
	if (selector->on_delivered && entropy < ccc->cms->entropy_count)
		selector->on_delivered(ccc, entropy, sent_ns, now_ns);
}

void uet_ccc_on_ack(struct uet_ccc *ccc, const struct uet_cms_ack *ack,
		    uint64_t now_ns)
{
	controller_of(ccc)->on_ack(ccc, ack, now_ns);
	if (ccc->cms->config.cc & UET_CC_RCCC)
		uet_rccc_on_answer(ccc);
	if (ack->has_entropy)
		report_entropy(ccc, ack->entropy,
			       ack->marked ? UET_ENTROPY_MARKED
					   : UET_ENTROPY_GOOD,
			       now_ns);
}

void uet_ccc_on_loss(struct uet_ccc *ccc, enum uet_cms_loss kind,
		     uint16_t entropy, uint32_t bytes, uint64_t now_ns)
{
	bool uses_credit = ccc->cms->config.cc & UET_CC_RCCC;
	enum uet_loss_cause cause = UET_LOSS_EXCUSED;

	ccc->in_flight -= bytes;
	switch (kind) {
	case UET_CMS_LOSS_INFERRED:
		if (!report_entropy(ccc, entropy, UET_ENTROPY_LOST, now_ns))
			cause = UET_LOSS_DROPPED;
		break;
	case UET_CMS_LOSS_PROBED:
		report_entropy(ccc, entropy, UET_ENTROPY_SILENT, now_ns);
		cause = UET_LOSS_SILENCE;
		break;
	case UET_CMS_LOSS_TRIMMED:
		if (!report_entropy(ccc, entropy, UET_ENTROPY_TRIMMED, now_ns))
			cause = UET_LOSS_TRIMMED;
		break;
	case UET_CMS_LOSS_TRIMMED_LASTHOP:
		/* All paths share the last hop, and credit looks after it. */
		report_entropy(ccc, entropy, UET_ENTROPY_GOOD, now_ns);
		if (!uses_credit)
			cause = UET_LOSS_TRIMMED;
		break;
	case UET_CMS_LOSS_REFUSED:
		break;
	}
	if (uses_credit && (kind == UET_CMS_LOSS_TRIMMED ||
			    kind == UET_CMS_LOSS_TRIMMED_LASTHOP))
		uet_rccc_on_answer(ccc);
	controller_of(ccc)->on_loss(ccc, cause, bytes, now_ns);
}

void uet_ccc_on_proven_loss(struct uet_ccc *ccc, uint32_t bytes,
			    uint64_t now_ns)
{
	if (controller_of(ccc)->on_proven_loss)
		controller_of(ccc)->on_proven_loss(ccc, bytes, now_ns);
}

void uet_ccc_on_spurious(struct uet_ccc *ccc, uint32_t bytes)
{
	if (controller_of(ccc)->on_spurious_loss)
		controller_of(ccc)->on_spurious_loss(ccc, bytes);
}

void uet_ccc_view(const struct uet_ccc *ccc, struct uet_ccc_view *view)
{
	*view = (struct uet_ccc_view){
		.cc = ccc->cms->config.cc,
		.window_bytes = (uint64_t) ccc->window.bytes,
		.in_flight_bytes = ccc->in_flight,
		.credit_bytes = ccc->credit.bytes,
		.base_rtt_ns = (uint64_t) ccc->window.base_rtt_ns,
		.delay_ns = (uint64_t) ccc->window.avg_delay_ns,
	};
}
