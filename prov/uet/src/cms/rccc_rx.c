/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * RCCC at the receiver: senders take turns at a quantum of credit, paced by
 * the link's speed. When adapting, that speed is only a hint: credit also
 * flows as fast as bytes drain, and never beyond what the buffer holds.
 */
#include "cms/rccc.h"

#define QUANTUM_PACKETS 4
#define LINK_SHARE 0.99
/* With no more than this on its way, the link is idle whatever its speed. */
#define DRAIN_QUANTA 3
#define WRITE_OFF_JITTERS 4

static uint32_t quantum_units(const struct uet_cms *cms)
{
	uint32_t packets = QUANTUM_PACKETS;

	if (uet_cms_adapts(cms))
		packets = UET_MAX(packets, cms->burst_packets);
	return (uint32_t) uet_div_up((uint64_t) packets * cms->packet_bytes,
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
		cms->moved_ns = now_ns;
	/* One end has started afresh, and the sender's count prevails. */
	if (((target - rx->granted + 2 * UET_CREDIT_REACH) & UET_CREDIT_MASK) >
	    4 * UET_CREDIT_REACH) {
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
	/* An idle link has saved nothing up. */
	if (uet_list_empty(&cms->active))
		cms->grant_ns = UET_MAX(cms->grant_ns, (double) now_ns);
	rx->active = true;
	uet_list_move_to_tail(&cms->active, &rx->link);
}

/* Credit that was lost or never used must not count against us for ever. */
static uint64_t write_off_ns(const struct uet_cms *cms)
{
	return cms->moved_ns + WRITE_OFF_JITTERS * cms->config.host_jitter_ns;
}

uint64_t uet_cms_deadline(const struct uet_cms *cms)
{
	if (uet_likely(uet_list_empty(&cms->active) &&
		       uet_list_empty(&cms->idle)))
		return UET_NEVER;
	if (!uet_cms_adapts(cms))
		return (uint64_t) cms->grant_ns;
	if (cms->rx_capacity && cms->promised >= cms->rx_capacity)
		return write_off_ns(cms);
	/* A trimmed packet arrives without having used the link. */
	if (!cms->sees_trims && cms->brake.rate_share == 1 &&
	    cms->promised < (uint64_t) DRAIN_QUANTA * quantum_units(cms) *
				    UET_CREDIT_UNIT)
		return 0;
	return (uint64_t) cms->grant_ns;
}

/* Chooses the next sender and says how many units it gets. */
static struct uet_credit_rx *take_turn(struct uet_cms *cms, uint32_t *units)
{
	struct uet_credit_rx *rx =
		uet_list_first(&cms->active, struct uet_credit_rx, link);
	double spare_units = 1.5 * cms->bytes_per_ns *
			     (double) cms->config.base_rtt_ns / UET_CREDIT_UNIT;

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
	else if (uet_credit_ahead(rx->granted, rx->target) < spare_units)
		uet_list_append(&cms->idle, &rx->link);
	return rx;
}

struct uet_credit_rx *uet_cms_next_grant(struct uet_cms *cms, uint64_t now_ns,
					 uint32_t *credit)
{
	double now = (double) now_ns;
	struct uet_credit_rx *rx;
	uint32_t units;
	double slack_ns;

	if (uet_cms_deadline(cms) > now_ns)
		return NULL;
	if (now_ns >= write_off_ns(cms))
		cms->promised = 0;
	rx = take_turn(cms, &units);
	cms->moved_ns = now_ns;
	cms->promised += (uint64_t) units * UET_CREDIT_UNIT;
	/* A late caller catches up, but only by the hosts' usual jitter. */
	slack_ns =
		uet_cms_adapts(cms) ? (double) cms->config.host_jitter_ns : 1;
	cms->grant_ns =
		UET_MIN(UET_MAX(cms->grant_ns, now - slack_ns), now + 1);
	cms->grant_ns +=
		(double) units * UET_CREDIT_UNIT /
		(LINK_SHARE * cms->brake.rate_share * cms->bytes_per_ns);
	*credit = rx->granted;
	return rx;
}
