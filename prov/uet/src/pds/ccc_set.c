/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Chooses a PDC's congestion contexts. Each traffic class meets queues of its
 * own in the switches, and a ROD PDC that keeps to one route meets only that
 * route's. So neither can share a window with the peer's other traffic.
 */
#include "pds/pdc.h"

static struct uet_ccc_set *set_of(struct uet_list *link)
{
	return uet_container_of(link, struct uet_ccc_set, link);
}

static struct uet_ccc_set *make_set(struct uet_peer *peer, uint8_t count)
{
	struct uet_pds *pds = peer->pds;
	struct uet_ccc_set *set =
		uet_zalloc(pds->env, sizeof(*set) + count * sizeof(*set->cccs));

	if (!set)
		return NULL;
	set->count = count;
	for (uint8_t i = 0; i < count; i++)
		uet_ccc_init(&set->cccs[i], &pds->cms, &peer->host->jitter,
			     pds->now_ns);
	uet_list_append(&peer->ccc_sets, &set->link);
	for (uint8_t i = 0; i < uet_peer_path_count(peer); i++)
		uet_path_resize(uet_peer_path(peer, i));
	if (peer->extended)
		uet_ccc_expect_senders(set->cccs, pds->patience.job_size);
	return set;
}

static void free_set(struct uet_pds *pds, struct uet_ccc_set *set)
{
	for (uint8_t i = 0; i < set->count; i++)
		uet_ccc_fini(&set->cccs[i]);
	uet_list_remove(&set->link);
	uet_free(pds->env, set);
}

/* NULL for the class that has the paths' own contexts. */
static struct uet_ccc_set *set_for_class(struct uet_peer *peer, uint8_t dscp)
{
	struct uet_ccc_set *set;

	if (!peer->has_first_class) {
		peer->has_first_class = true;
		peer->first_dscp = dscp;
	}
	if (dscp == peer->first_dscp)
		return NULL;
	uet_list_for_each(at, &peer->ccc_sets) {
		if (!set_of(at)->is_private && set_of(at)->dscp == dscp)
			return set_of(at);
	}
	set = make_set(peer, peer->pds->rail_count > 1 ? UET_MAX_PATHS : 1);
	if (set)
		set->dscp = dscp;
	return set;
}

void uet_pdc_choose_cccs(struct uet_pdc *pdc)
{
	pdc->has_chosen_cccs = true;
	/* A receiver grants credit to the peer as a whole. */
	if (pdc->pds->config.cms.cc & UET_CC_RCCC)
		return;
	uet_pds_read_clock(pdc->pds);
	if (!pdc->lane.one_path) {
		pdc->cccs = set_for_class(pdc->peer, pdc->lane.dscp);
		return;
	}
	pdc->cccs = make_set(pdc->peer, 1);
	if (pdc->cccs)
		pdc->cccs->is_private = true;
}

void uet_pdc_release_cccs(struct uet_pdc *pdc)
{
	if (pdc->cccs && pdc->cccs->is_private)
		free_set(pdc->pds, pdc->cccs);
}

void uet_peer_free_ccc_sets(struct uet_peer *peer)
{
	uet_list_for_each_safe(at, &peer->ccc_sets)
		free_set(peer->pds, set_of(at));
}
