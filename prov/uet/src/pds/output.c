/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Adds the CRC or the TSS seal to each packet, and joins packets of one route
 * and size into a burst, which the backend sends with one call.
 */
#include "pds/output.h"

#include "wire/crc32c.h"

/* Below this, copying costs less than two more pieces for the kernel. */
#define MIN_REFERENCED_DATA 2048

bool uet_output_init(struct uet_output *out, struct uet_env *env,
		     struct uet_net *net, struct uet_tss *tss, bool crc)
{
	out->env = env;
	out->net = net;
	out->tss = tss;
	out->crc = crc && !tss && !net->has_own_crc;
	if (tss)
		out->overhead = uet_tss_header_len(tss) + UET_TSS_ICV_LEN;
	else
		out->overhead = out->crc ? UET_CRC32C_LEN : 0;
	out->stage_size =
		UET_MIN((uint64_t) net->max_burst_packets * net->max_packet_len,
			UET_NET_MAX_BURST_BYTES);
	out->stage = env->alloc(env, out->stage_size);
	return out->stage;
}

void uet_output_fini(struct uet_output *out)
{
	uet_free(out->env, out->stage);
}

void uet_output_flush(struct uet_output *out)
{
	struct uet_net_burst *burst = &out->burst;

	if (!burst->packets)
		return;
	out->env->stats.tx_packets += burst->packets;
	out->env->stats.tx_bytes += burst->len;
	out->env->stats.tx_bursts++;
	out->net->ops->send(out->net, burst);
	burst->packets = 0;
}

static bool has_room(const struct uet_output *out, size_t packet_len)
{
	return out->burst.packets && !out->ended &&
	       packet_len <= out->burst.packet_len;
}

static bool same_route(const struct uet_net_route *a,
		       const struct uet_net_route *b)
{
	return a->entropy == b->entropy && a->dscp == b->dscp &&
	       a->ect == b->ect && a->reply == b->reply &&
	       a->mirrored == b->mirrored &&
	       uet_net_addr_equal(&a->peer, &b->peer);
}

static void set_packet_len(struct uet_output *out, size_t len)
{
	uet_prefix_set_len(&out->prefix, len);
	if (out->crc)
		out->prefix_crc = uet_crc32c(UET_CRC32C_INIT, out->prefix.bytes,
					     out->prefix.len);
}

static void begin_burst(struct uet_output *out, struct uet_net *net,
			const struct uet_net_route *route, size_t len,
			const struct uet_output_packet *packet)
{
	uet_output_flush(out);
	/* Without protection, a packet that is overwritten would be taken. */
	out->burst.lease = packet->in_stream && out->overhead && net->ops->lease
				   ? net->ops->lease(net, route)
				   : NULL;
	out->room = out->burst.lease ? out->burst.lease->bytes : out->stage;
	out->net = net;
	out->burst.route = *route;
	out->burst.loan = packet->loan;
	out->burst.len = 0;
	out->burst.packet_len = len;
	out->burst.piece_count = 0;
	out->staged = 0;
	out->net->ops->prefix(out->net, route, &out->prefix);
	set_packet_len(out, len);
}

static void add_piece(struct uet_net_burst *burst, const uint8_t *base,
		      size_t len)
{
	if (burst->piece_count) {
		struct uet_net_piece *last =
			&burst->pieces[burst->piece_count - 1];

		if (last->base + last->len == base) {
			last->len += len;
			return;
		}
	}
	burst->pieces[burst->piece_count++] = (struct uet_net_piece){base, len};
}

/* Makes the next `len` bytes of the stage part of the burst. */
static uint8_t *take_stage(struct uet_output *out, size_t len)
{
	uint8_t *at = out->room + out->staged;

	add_piece(&out->burst, at, len);
	out->staged += len;
	return at;
}

/* Returns the CRC's next state, if there is a CRC. */
static uint32_t copy_piece(const struct uet_output *out, uint32_t crc,
			   uint8_t *to, const struct uet_net_piece *piece)
{
	if (out->crc)
		return uet_crc32c_copy(crc, to, piece->base, piece->len);
	if (piece->len)
		memcpy(to, piece->base, piece->len);
	return crc;
}

static void add_clear(struct uet_output *out,
		      const struct uet_output_packet *packet)
{
	const struct uet_net_piece *head = &packet->head, *data = &packet->data;
	uint32_t crc = copy_piece(out, out->prefix_crc,
				  take_stage(out, head->len), head);

	if ((data->len < MIN_REFERENCED_DATA && !packet->loan.message) ||
	    out->burst.lease || (!packet->copy && !packet->data_stays)) {
		uint8_t *at = take_stage(out, data->len);

		crc = copy_piece(out, crc, at, data);
		if (packet->copy)
			memcpy(packet->copy, at, data->len);
	} else if (packet->copy) {
		crc = copy_piece(out, crc, packet->copy, data);
		add_piece(&out->burst, packet->copy, data->len);
	} else {
		if (out->crc)
			crc = uet_crc32c(crc, data->base, data->len);
		add_piece(&out->burst, data->base, data->len);
	}
	if (out->crc)
		uet_put_be32(take_stage(out, UET_CRC32C_LEN), ~crc);
}

static bool add_sealed(struct uet_output *out,
		       const struct uet_output_packet *packet, size_t len)
{
	struct uet_net_piece data = packet->data;

	if (packet->copy && data.len)
		data.base = memcpy(packet->copy, data.base, data.len);
	if (!uet_tss_seal(out->tss, &out->prefix, packet->tss_peer_id,
			  &packet->head, &data, out->room + out->staged))
		return false;
	take_stage(out, len);
	return true;
}

void uet_output_add(struct uet_output *out, struct uet_net *net,
		    const struct uet_net_route *route,
		    const struct uet_output_packet *packet)
{
	struct uet_net_burst *burst = &out->burst;
	size_t len = packet->head.len + packet->data.len + out->overhead;

	if (!has_room(out, len) || net != out->net ||
	    !same_route(&burst->route, route) ||
	    burst->loan.message != packet->loan.message)
		begin_burst(out, net, route, len, packet);
	else if (len < burst->packet_len)
		set_packet_len(out, len);

	if (!out->tss) {
		add_clear(out, packet);
	} else if (!add_sealed(out, packet, len)) {
		out->env->stats.tx_errors++;
		out->ended = true;
		return;
	}
	burst->len += len;
	burst->packets++;
	out->ended = len < burst->packet_len ||
		     burst->packets == out->net->max_burst_packets ||
		     burst->len + len > out->stage_size;
}
