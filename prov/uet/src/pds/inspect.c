/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Collects the figures of each peer for uet_stat. */
#include "pds/inspect.h"

#include "pds/pdc.h"

/* What is in flight counts as sent, or a path could lose more than it sent. */
static struct uet_path_counts *start_paths(const struct uet_peer *peer)
{
	uint32_t count = peer->pds->net->entropy_count;
	struct uet_path_counts *paths =
		uet_zalloc(peer->pds->env, count * sizeof(*paths));

	if (!paths)
		return NULL;
	uet_list_for_each(at, &peer->pdcs) {
		const struct uet_pdc *pdc =
			uet_container_of(at, struct uet_pdc, peer_link);

		uet_list_for_each(link, &pdc->tx.flight) {
			const struct uet_sent *sent =
				uet_container_of(link, struct uet_sent, link);

			if (sent->entropy < count)
				paths[sent->entropy].sent++;
		}
	}
	return paths;
}

void uet_peer_count_loss(struct uet_peer *peer, uint16_t entropy,
			 enum uet_cms_loss kind)
{
	struct uet_peer_counts *counts = &peer->counts;

	/* A refused packet has crossed its path. */
	if (kind == UET_CMS_LOSS_REFUSED ||
	    entropy >= peer->pds->net->entropy_count)
		return;
	if (!counts->paths)
		counts->paths = start_paths(peer);
	if (!counts->paths)
		return;
	if (kind == UET_CMS_LOSS_PROBED)
		counts->paths[entropy].timed_out++;
	else
		counts->paths[entropy].lost++;
}

static void visit_peer(const struct uet_peer *peer,
		       struct uet_peer_visitor *visitor)
{
	struct uet_peer_view view = {
		.addr = &peer->addr,
		.counts = &peer->counts,
		.path_count =
			peer->counts.paths ? peer->pds->net->entropy_count : 0,
		.pdc_count = peer->pdc_count[UET_TARGET] +
			     peer->pdc_count[UET_INITIATOR],
		.backlog_bytes = peer->backlog,
		.rtt_ns = peer->rtt.smoothed_ns,
		.least_rtt_ns = peer->rtt.smoothed_ns ? peer->rtt.least_ns : 0,
		.heard_ns = peer->heard_ns,
	};

	uet_ccc_view(&peer->ccc, &view.ccc);
	visitor->visit(visitor, &view);
}

void uet_pds_visit_peers(const struct uet_pds *pds,
			 struct uet_peer_visitor *visitor)
{
	for (size_t i = 0; i <= pds->peers.mask; i++) {
		uet_list_for_each(at, &pds->peers.buckets[i])
			visit_peer(uet_container_of(at, struct uet_peer,
						    node.link),
				   visitor);
	}
}
