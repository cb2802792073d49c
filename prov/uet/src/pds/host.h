/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A host: what the peers at one IP address share. They share its cores and its
 * fate, so what one of them teaches holds for the others. Private to PDS. The
 * lock of the FEP's owner guards all of it.
 */
#ifndef UET_PDS_HOST_H
#define UET_PDS_HOST_H

#include "pds/context.h"

struct uet_host {
	struct uet_hash_node node; /* in pds->hosts */
	struct uet_pds *pds;
	struct uet_list
		peers; /* by uet_peer.host_link; it is freed with the last */
	struct uet_lateness lateness;
	struct uet_jitter jitter;
	/* When its network last said that a port is closed; or 0. */
	uint64_t refused_ns;
	struct uet_timer knock_timer;
};

/* Sets peer->host. False without memory. */
bool uet_host_join(struct uet_peer *peer);
void uet_host_leave(struct uet_peer *peer);
/* One of its ports seems closed, so its other silent peers may be gone too. */
void uet_host_on_refused(struct uet_host *host);

#endif
