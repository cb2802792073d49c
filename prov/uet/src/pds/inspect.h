/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Figures for each peer and path, which tell operators where packets die. */
#ifndef UET_PDS_INSPECT_H
#define UET_PDS_INSPECT_H

#include "cms/cms.h"
#include "net/net.h"

struct uet_pds;
struct uet_peer;

enum uet_path_state {
	UET_PATH_UNTRIED, /* it has never answered, and carries nothing */
	UET_PATH_LIVE,
	UET_PATH_DOWN, /* it has stopped answering while another path works */
};

/* One of our rails and one of a peer's addresses. */
struct uet_path_view {
	const struct uet_net_addr *local;
	const struct uet_net_addr *remote;
	enum uet_path_state state;
	bool in_use;
	bool mirrored;
	uint32_t max_packet_len; /* from the TSS or PDS header to the end */
	uint64_t sent_bytes;
	uint64_t rtt_ns; /* 0 until known */
};

/* Of one entropy value on a peer's home path. */
struct uet_entropy_counts {
	uint64_t sent;
	uint64_t lost; /* overtaken or trimmed */
	uint64_t timed_out;
};

struct uet_peer_counts {
	uint64_t sent; /* packets that take a PSN, resends included */
	uint64_t resent;
	uint64_t received; /* packets of every kind for its PDCs */
	uint64_t ecn_echoes;
	uint64_t shm_bytes; /* sent through shared memory */
	/* By entropy value. NULL until a loss, so a sound peer pays nothing. */
	struct uet_entropy_counts *entropies;
};

struct uet_peer_view {
	const struct uet_net_addr *addr;
	const struct uet_peer_counts *counts;
	uint32_t entropy_count; /* of counts->entropies */
	uint32_t path_count;
	const struct uet_path_view *paths; /* the first is the home path */
	bool shares_memory;		   /* a conduit joins us to it */
	uint32_t pdc_count;
	struct uet_ccc_view
		ccc; /* window and flight are sums over its contexts */
	uint64_t backlog_bytes;
	uint64_t rtt_ns; /* 0 until known */
	uint64_t least_rtt_ns;
	uint64_t heard_ns; /* 0: never */
};

/* Embedded by its user. The view lasts for the call, which changes nothing. */
struct uet_peer_visitor {
	void (*visit)(struct uet_peer_visitor *visitor,
		      const struct uet_peer_view *view);
};

void uet_pds_visit_peers(const struct uet_pds *pds,
			 struct uet_peer_visitor *visitor);

/* For PDS itself. */

static inline void uet_peer_count_send(struct uet_peer_counts *counts,
				       uint16_t entropy, uint32_t entropy_count)
{
	counts->sent++;
	if (uet_unlikely(counts->entropies) && entropy < entropy_count)
		counts->entropies[entropy].sent++;
}

/*
 * Starts to count by entropy value, while the packet that seems lost is still
 * on its PDC's list of those in flight. False if its loss cannot be counted.
 */
bool uet_peer_watch_entropy(struct uet_peer *peer, uint16_t entropy);
void uet_peer_count_loss(struct uet_peer *peer, uint16_t entropy,
			 enum uet_cms_loss kind);

#endif
