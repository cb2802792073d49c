/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * RCCC at the receiver: senders take turns at a quantum of credit, paced by
 * the link's speed. For a software host that speed is only a hint, so credit
 * also flows as fast as bytes arrive, and never beyond what the buffer holds.
 */
#include "cms/rccc.h"

/* With this much credit in hand, a small message waits for no grant. */
#define RESERVE_PACKETS 8
/* Credit flows just below the link's speed, so that a queue can drain. */
#define LINK_SHARE 0.99
/* With less than this on its way, the link is idle whatever its speed. */
#define IDLE_LINK_QUANTA 3
/* Credit that brings nothing for so long is not merely late, but unused. */
#define WRITE_OFF_NS (4 * UET_CMS_MOST_NOISE_NS)
/* A step of the brake shows its effect once both hosts have had their turn. */
#define BRAKE_ROUND_NS (2 * UET_CMS_MOST_NOISE_NS)
/* Two ends that count together never differ by more units than this. */
#define MOST_UNITS_APART (2 * UET_CREDIT_REACH)

void uet_rccc_init_scheduler(struct uet_cms *cms)
{
	cms->credit = (struct uet_credit_params){
		.reserve_packets = RESERVE_PACKETS,
		/* A smaller grant would split the sender's system calls. */
		.quantum_packets =
			UET_MAX(UET_CREDIT_QUANTUM_PACKETS, cms->burst_packets),
		.catch_up_ns = UET_CMS_MOST_NOISE_NS,
		.brake_round_ns = BRAKE_ROUND_NS,
		.follows_arrivals = true,
	};
	cms->brake.rate_share = 1;
	uet_list_init(&cms->active);
	uet_list_init(&cms->idle);
}

static uint32_t quantum_units(const struct uet_cms *cms)
{
	return (uint32_t) uet_div_up((uint64_t) cms->credit.quantum_packets *
					     cms->packet_bytes,
				     UET_CREDIT_UNIT);
}

void uet_credit_rx_init(struct uet_credit_rx *rx)
{
	*rx = (struct uet_credit_rx){0};
	uet_list_init(&rx->link);
}

void uet_credit_rx_fini(struct uet_credit_rx *rx)
{
	uet_list_remove(&rx->link);
	rx->active = false;
}

void uet_cms_on_demand(struct uet_cms *cms, struct uet_credit_rx *rx,
		       uint32_t target, uint32_t bytes, uint64_t now_ns)
{
	cms->promised -= UET_MIN(cms->promised, bytes);
	if (bytes)
		cms->promised_ns = now_ns;
	/* Counters this far apart mean a restart: adopt the sender's. */
	if (((target - rx->granted + MOST_UNITS_APART) & UET_CREDIT_MASK) >
	    2 * MOST_UNITS_APART) {
		rx->target = (target - 1) & UET_CREDIT_MASK;
		rx->granted = rx->target;
	}
	if (uet_credit_ahead(target, rx->target))
		rx->target = target & UET_CREDIT_MASK;
	if (rx->active)
		return;
	/* A Credit Request is always answered: a grant may have been lost. */
	if (bytes && !uet_credit_ahead(rx->target, rx->granted))
		return;
	/* The time for which the link was idle earns no grants. */
	if (uet_list_empty(&cms->active))
		cms->grant_ns = UET_MAX(cms->grant_ns, (double) now_ns);
	rx->active = true;
	uet_list_move_to_tail(&cms->active, &rx->link);
}

/* Credit that was lost or never used must not count against us for ever. */
static uint64_t write_off_ns(const struct uet_cms *cms)
{
	return cms->promised_ns + WRITE_OFF_NS;
}

uint64_t uet_cms_deadline(const struct uet_cms *cms)
{
	if (uet_likely(uet_list_empty(&cms->active) &&
		       uet_list_empty(&cms->idle)))
		return UET_NEVER;
	if (!cms->credit.follows_arrivals)
		return (uint64_t) cms->grant_ns;
	if (cms->rx_capacity && cms->promised >= cms->rx_capacity)
		return write_off_ns(cms);
	/*
	 * Arrivals may speed credit up only without trimming, since a trimmed
	 * packet counts as arrived but took no time on the link.
	 */
	if (!cms->sees_trims && cms->brake.rate_share == 1 &&
	    cms->promised < (uint64_t) IDLE_LINK_QUANTA * quantum_units(cms) *
				    UET_CREDIT_UNIT)
		return 0;
	return (uint64_t) cms->grant_ns;
}

/* Active senders go first. Returns the sender, and the units that it got. */
static struct uet_credit_rx *grant_next_sender(struct uet_cms *cms,
					       uint32_t *units)
{
	struct uet_credit_rx *rx =
		uet_list_first(&cms->active, struct uet_credit_rx, link);
	double unasked_units = cms->credit.unasked_bytes / UET_CREDIT_UNIT;

	*units = quantum_units(cms);
	if (rx)
		*units = UET_MIN(*units,
				 uet_credit_ahead(rx->target, rx->granted));
	else
		rx = uet_container_of(cms->idle.next, struct uet_credit_rx,
				      link);
	rx->granted = (rx->granted + *units) & UET_CREDIT_MASK;
	rx->active = uet_credit_ahead(rx->target, rx->granted);
	uet_list_remove(&rx->link);
	if (rx->active)
		uet_list_append(&cms->active, &rx->link);
	else if (uet_credit_ahead(rx->granted, rx->target) < unasked_units)
		uet_list_append(&cms->idle, &rx->link);
	return rx;
}

struct uet_credit_rx *uet_cms_next_grant(struct uet_cms *cms, uint64_t now_ns,
					 uint32_t *credit)
{
	double now = (double) now_ns;
	struct uet_credit_rx *rx;
	uint32_t units;

	if (uet_cms_deadline(cms) > now_ns)
		return NULL;
	if (now_ns >= write_off_ns(cms))
		cms->promised = 0;
	rx = grant_next_sender(cms, &units);
	cms->promised_ns = now_ns;
	cms->promised += (uint64_t) units * UET_CREDIT_UNIT;
	/* A late call catches up, within bounds. An early one owes nothing. */
	cms->grant_ns = UET_MIN(
		UET_MAX(cms->grant_ns, now - cms->credit.catch_up_ns), now + 1);
	cms->grant_ns +=
		(double) units * UET_CREDIT_UNIT /
		(LINK_SHARE * cms->brake.rate_share * cms->bytes_per_ns);
	*credit = rx->granted;
	return rx;
}
