/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A packet keeps its PSN and its data when it is resent, so one that was cut
 * before its path's MTU fell no longer fits. It then travels in pieces, which
 * the receiver joins. IP fragments would not do: firewalls drop them, and a hop
 * that drops long packets in silence gives the kernel no cause to make them.
 * If a piece is lost, the packet is resent like any other. All its copies have
 * one id, so that on a lossy path each adds to the pieces that have come.
 */
#include "pds/peer.h"

#define MAX_WHOLE_LEN (UET_PAYLOAD_MAX + UET_MAX_PACKET_HEADERS)

/* A packet of which some pieces have come. */
struct uet_joining {
	struct uet_net_addr from;
	struct uet_piece_hdr first; /* the header of the first piece to come */
	uint32_t missing;	    /* a bit for each piece; 0 if it is free */
	uint64_t used_ns;
	uint8_t bytes[MAX_WHOLE_LEN];
};

/* Of the `len` bytes at `offset` of a packet, those in `from`, at `start`. */
static struct uet_net_piece overlap(const struct uet_net_piece *from,
				    size_t start, size_t offset, size_t len)
{
	size_t first = UET_MAX(offset, start);
	size_t end = UET_MIN(offset + len, start + from->len);

	if (first >= end)
		return (struct uet_net_piece){from->base, 0};
	return (struct uet_net_piece){from->base + first - start, end - first};
}

void uet_path_send_pieces(struct uet_path *path,
			  const struct uet_net_route *route,
			  const struct uet_output_packet *packet, uint32_t *id)
{
	struct uet_pds *pds = path->peer->pds;
	size_t room = path->mtu.len - pds->output.overhead - UET_PIECE_HDR_LEN;
	size_t whole_len = packet->head.len + packet->data.len;
	struct uet_piece_hdr hdr = {.whole_len = whole_len,
				    .count = uet_div_up(whole_len, room)};
	size_t stride = uet_piece_stride(&hdr);

	UET_ASSERT(hdr.count <= UET_MAX_PIECES && packet->head.len <= stride);
	/* The salt keeps a restarted FEP's pieces apart from its old ones. */
	if (!pds->last_piece_id)
		pds->piece_salt = pds->env->random(pds->env);
	while (!*id)
		*id = ++pds->last_piece_id;
	hdr.id = pds->piece_salt + *id;
	if (packet->copy)
		memcpy(packet->copy, packet->data.base, packet->data.len);
	pds->env->stats.resent_in_pieces++;
	for (; hdr.index < hdr.count; hdr.index++) {
		uint8_t head[UET_PIECE_HDR_LEN + UET_MAX_PACKET_HEADERS];
		struct uet_output_packet piece = {
			.head = {head, uet_piece_hdr_build(head, &hdr)},
			.data = overlap(&packet->data, packet->head.len,
					hdr.index * stride, stride),
			.tss_peer_id = packet->tss_peer_id,
		};

		if (!hdr.index) {
			memcpy(head + piece.head.len, packet->head.base,
			       packet->head.len);
			piece.head.len += packet->head.len;
		}
		uet_output_add(&pds->output, path->net, route, &piece);
		/* The hop that drops long packets may take a burst for one. */
		uet_output_flush(&pds->output);
	}
}

static bool is_for(const struct uet_joining *joining,
		   const struct uet_net_addr *from,
		   const struct uet_piece_hdr *hdr)
{
	return joining->missing && joining->first.id == hdr->id &&
	       joining->first.count == hdr->count &&
	       joining->first.whole_len == hdr->whole_len &&
	       uet_net_addr_equal(&joining->from, from);
}

static uint64_t worth_of(const struct uet_joining *joining)
{
	if (!joining)
		return 1;
	return joining->missing ? joining->used_ns : 0;
}

/* The packet's buffer; else a free one, a new one or the oldest; or NULL. */
static struct uet_joining *find_buffer(struct uet_pds *pds,
				       const struct uet_net_addr *from,
				       const struct uet_piece_hdr *hdr)
{
	struct uet_joining **least = &pds->joinings[0];

	for (size_t i = 0; i < UET_COUNT_OF(pds->joinings); i++) {
		if (pds->joinings[i] && is_for(pds->joinings[i], from, hdr))
			return pds->joinings[i];
		if (worth_of(pds->joinings[i]) < worth_of(*least))
			least = &pds->joinings[i];
	}
	if (!*least)
		*least = pds->env->alloc(pds->env, sizeof(**least));
	if (!*least)
		return NULL;
	(*least)->from = *from;
	(*least)->first = *hdr;
	(*least)->missing = UINT32_MAX >> (UET_MAX_PIECES - hdr->count);
	return *least;
}

bool uet_pds_join_piece(struct uet_pds *pds, struct uet_pds_input *in)
{
	struct uet_joining *joining;
	struct uet_piece_hdr hdr;

	if (pds->config.strict ||
	    !uet_piece_hdr_parse(&hdr, in->body.base, in->body.len) ||
	    hdr.whole_len > MAX_WHOLE_LEN) {
		pds->env->stats.drop_malformed++;
		return false;
	}
	joining = find_buffer(pds, &in->rx->peer, &hdr);
	if (!joining) {
		pds->env->stats.drop_no_room++;
		return false;
	}
	memcpy(joining->bytes + hdr.index * uet_piece_stride(&hdr),
	       in->body.base + UET_PIECE_HDR_LEN,
	       in->body.len - UET_PIECE_HDR_LEN);
	joining->used_ns = pds->now_ns;
	joining->missing &= ~(UINT32_C(1) << hdr.index);
	if (joining->missing)
		return false;
	in->body = (struct uet_net_piece){joining->bytes, hdr.whole_len};
	in->wire_len = hdr.whole_len + pds->output.overhead;
	return true;
}

void uet_pds_free_pieces(struct uet_pds *pds)
{
	for (size_t i = 0; i < UET_COUNT_OF(pds->joinings); i++)
		uet_free(pds->env, pds->joinings[i]);
}
