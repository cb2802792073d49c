/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Counts the packets of each direction of each PDC, and prints the totals. */
#include "dump/summary.h"

#include <inttypes.h>
#include <stdlib.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct flow_key {
	struct uet_dump_host sender; /* with the port on which it listens */
	struct uet_dump_host receiver;
	uint16_t pdcid; /* the sender's */
};

struct uet_dump_flow {
	struct flow_key key;
	const char *mode;
	uint64_t requests;
	uint64_t bytes;
	uint64_t resent;
	uint64_t acks;
	uint64_t marks;
	uint64_t nacks;
	unsigned int entropies;
	uint8_t entropy_seen[(UINT16_MAX + 1) / 8];
	UT_hash_handle hh;
};

static struct uet_dump_flow *find_flow(struct uet_dump_summary *summary,
				       const struct flow_key *key)
{
	struct uet_dump_flow *flow;

	HASH_FIND(hh, summary->flows, key, sizeof(*key), flow);
	if (flow)
		return flow;

	flow = calloc(1, sizeof(*flow));
	if (!flow)
		return NULL;
	flow->key = *key;
	flow->mode = "-";
	HASH_ADD(hh, summary->flows, key, sizeof(*key), flow);
	if (flow->hh.tbl)
		return flow;
	free(flow);
	return NULL;
}

static void count_request(struct uet_dump_flow *flow, uint16_t entropy,
			  const struct uet_dump_packet *packet)
{
	uint8_t type = packet->pds.type;
	uint8_t bit = 1u << entropy % 8;

	flow->mode = type == UET_PDS_ROD_REQ || type == UET_PDS_ROD_CC_REQ
			     ? "ROD"
			     : "RUD";
	flow->requests++;
	flow->bytes += packet->data_len;
	/* A first piece stands for its whole packet. */
	if (packet->has_piece && packet->piece.count)
		flow->bytes += packet->piece.whole_len -
			       uet_piece_stride(&packet->piece);
	flow->resent += packet->pds.retx;
	flow->entropies += !(flow->entropy_seen[entropy / 8] & bit);
	flow->entropy_seen[entropy / 8] |= bit;
}

bool uet_dump_summary_add(struct uet_dump_summary *summary,
			  const struct uet_dump_frame *frame,
			  const struct uet_dump_packet *packet)
{
	const struct uet_pds_hdr *pds = &packet->pds;
	struct uet_dump_host from = frame->src;
	struct uet_dump_flow *flow;
	struct flow_key key;

	if (!packet->has_pds)
		return true;
	from.port = uet_dump_frame_reply_port(frame);
	if (uet_dump_is_request(pds))
		key = (struct flow_key){from, frame->dst, pds->spdcid};
	else if (uet_dump_is_ack(pds) || (uet_dump_is_nack(pds) && !pds->nt))
		key = (struct flow_key){frame->dst, from, pds->dpdcid};
	else
		return true;

	flow = find_flow(summary, &key);
	if (!flow)
		return false;
	if (uet_dump_is_request(pds))
		count_request(flow, frame->src.port, packet);
	flow->acks += uet_dump_is_ack(pds);
	flow->nacks += uet_dump_is_nack(pds);
	flow->marks += pds->m;
	return true;
}

void uet_dump_summary_print(const struct uet_dump_summary *summary)
{
	char sender[UET_DUMP_HOST_TEXT_SIZE], receiver[UET_DUMP_HOST_TEXT_SIZE];
	const struct uet_dump_flow *flow;

	if (summary->flows)
		printf("%-21s %-21s %5s %4s %9s %12s %7s %5s %8s %6s %6s\n",
		       "SENDER", "RECEIVER", "PDC", "MODE", "REQUESTS", "BYTES",
		       "RESENT", "PATHS", "ACKS", "ECN", "NACKS");
	for (flow = summary->flows; flow; flow = flow->hh.next) {
		printf("%-21s %-21s %5u %4s",
		       uet_dump_host_text(sender, &flow->key.sender),
		       uet_dump_host_text(receiver, &flow->key.receiver),
		       flow->key.pdcid, flow->mode);
		printf(" %9" PRIu64 " %12" PRIu64 " %7" PRIu64 " %5u",
		       flow->requests, flow->bytes, flow->resent,
		       flow->entropies);
		printf(" %8" PRIu64 " %6" PRIu64 " %6" PRIu64 "\n", flow->acks,
		       flow->marks, flow->nacks);
	}
}

void uet_dump_summary_release(struct uet_dump_summary *summary)
{
	struct uet_dump_flow *flow = summary->flows;

	HASH_CLEAR(hh, summary->flows);
	while (flow) {
		struct uet_dump_flow *next = flow->hh.next;

		free(flow);
		flow = next;
	}
}
