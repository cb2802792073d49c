/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Collects the figures of each peer for uet_stat. */
#include "pds/inspect.h"

#include "pds/pdc.h"

/* What is in flight counts as sent, or a path could lose more than it sent. */
static struct uet_entropy_counts *
start_entropy_counts(const struct uet_peer *peer)
{
	uint32_t count = peer->pds->net->entropy_count;
	struct uet_entropy_counts *entropies =
		uet_zalloc(peer->pds->env, count * sizeof(*entropies));

	if (!entropies)
		return NULL;
	uet_list_for_each(at, &peer->pdcs) {
		const struct uet_pdc *pdc =
			uet_container_of(at, struct uet_pdc, peer_link);

		uet_list_for_each(link, &pdc->tx.flight) {
			const struct uet_sent *sent =
				uet_container_of(link, struct uet_sent, link);

			if (!sent->path && sent->entropy < count)
				entropies[sent->entropy].sent++;
		}
	}
	return entropies;
}

bool uet_peer_watch_entropy(struct uet_peer *peer, uint16_t entropy)
{
	if (entropy >= peer->pds->net->entropy_count)
		return false;
	if (!peer->counts.entropies)
		peer->counts.entropies = start_entropy_counts(peer);
	return peer->counts.entropies;
}

void uet_peer_count_loss(struct uet_peer *peer, uint16_t entropy,
			 enum uet_cms_loss kind)
{
	if (kind == UET_CMS_LOSS_PROBED)
		peer->counts.entropies[entropy].timed_out++;
	else
		peer->counts.entropies[entropy].lost++;
}

static struct uet_path_view view_of(const struct uet_path *path)
{
	return (struct uet_path_view){
		.local = &path->net->addr,
		.remote = &path->remote,
		.state = path->state,
		.in_use = path->in_use,
		.mirrored = path->mirrored,
		.max_packet_len = path->mtu.len,
		.sent_bytes = path->sent_bytes,
		.rtt_ns = path->rtt.smoothed_ns,
	};
}

static void add_ccc_sets(const struct uet_peer *peer, struct uet_ccc_view *view)
{
	/* If only ROD PDCs have sent, the paths' own contexts are unused. */
	if (!peer->has_first_class && !uet_list_empty(&peer->ccc_sets))
		*view = (struct uet_ccc_view){.cc = view->cc};
	uet_list_for_each(at, &peer->ccc_sets) {
		const struct uet_ccc_set *set =
			uet_container_of(at, struct uet_ccc_set, link);

		view->window_bytes += uet_ccc_window(set->cccs);
		for (uint8_t i = 0; i < set->count; i++)
			view->in_flight_bytes +=
				uet_ccc_in_flight(&set->cccs[i]);
	}
}

static void visit_peer(const struct uet_peer *peer,
		       struct uet_peer_visitor *visitor)
{
	struct uet_path_view paths[UET_MAX_PATHS];
	struct uet_peer_view view = {
		.paths = paths,
		.path_count = uet_peer_path_count(peer),
		.addr = &peer->addr,
		.counts = &peer->counts,
		.shares_memory = peer->conduits.count,
		.entropy_count = peer->counts.entropies
					 ? peer->pds->net->entropy_count
					 : 0,
		.pdc_count = peer->pdc_count[UET_TARGET] +
			     peer->pdc_count[UET_INITIATOR],
		.backlog_bytes = peer->backlog,
		.rtt_ns = peer->lead->rtt.smoothed_ns,
		.least_rtt_ns = peer->lead->rtt.smoothed_ns
					? peer->lead->rtt.least_ns
					: 0,
		.heard_ns = peer->heard_ns,
	};

	uet_ccc_view(peer->lead->ccc, &view.ccc);
	for (uint32_t i = 0; i < view.path_count; i++) {
		const struct uet_path *path =
			i ? peer->set->paths[i] : &peer->home;

		paths[i] = view_of(path);
		if (path->ccc == peer->lead->ccc)
			continue;
		view.ccc.in_flight_bytes += uet_ccc_in_flight(path->ccc);
		view.ccc.window_bytes +=
			path->in_use ? uet_ccc_window(path->ccc) : 0;
	}
	add_ccc_sets(peer, &view.ccc);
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
