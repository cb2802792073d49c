/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Passes questions about a FEP's peers on to its PDS. */
#include "ses/inspect.h"

#include "ses/context.h"

void uet_ses_visit_peers(const struct uet_ses *ses,
			 struct uet_peer_visitor *visitor)
{
	uet_pds_visit_peers(ses->pds, visitor);
}

struct ccc_search {
	struct uet_peer_visitor visitor;
	const struct uet_net_addr *peer;
	struct uet_ccc_view *view;
	bool found;
};

static void keep_if_wanted(struct uet_peer_visitor *visitor,
			   const struct uet_peer_view *peer)
{
	struct ccc_search *search =
		uet_container_of(visitor, struct ccc_search, visitor);

	if (uet_net_addr_equal(peer->addr, search->peer)) {
		*search->view = peer->ccc;
		search->found = true;
	}
}

bool uet_ses_view_ccc(const struct uet_ses *ses,
		      const struct uet_net_addr *peer,
		      struct uet_ccc_view *view)
{
	struct ccc_search search = {
		.visitor.visit = keep_if_wanted, .peer = peer, .view = view};

	uet_pds_visit_peers(ses->pds, &search.visitor);
	return search.found;
}
