/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Challenges and their responses. One exchange shows that a path works, tests a
 * packet length, and tells each end the other's rails.
 *
 * A response repeats its challenge's secret nonce, so it can come only from who
 * received that. It is never longer, so a forged challenge floods nobody. A
 * challenge from an alias, or to a rail other than the home, must prove itself:
 * by a cookie that we sent to its sender's name, by the random address of one
 * of our endpoints, or by being sealed. Otherwise anyone could speak for a
 * peer, or reach the FEP through a NIC that its user never named.
 */
#include "pds/peer.h"

static const uint8_t padding[UET_PAYLOAD_MAX + UET_MAX_PACKET_HEADERS];

static uint64_t draw_secret(struct uet_pds *pds)
{
	return pds->env->random(pds->env) | 1;
}

/* `set` is NULL for a stranger, who is told nothing. */
static void describe_self(struct uet_pds *pds, struct uet_path_set *set,
			  uint8_t rail, struct uet_probe_hdr *hdr)
{
	memcpy(hdr->ip, pds->net->addr.ip, sizeof(hdr->ip));
	hdr->slot = pds->net->addr.slot;
	hdr->from_alias = rail;
	if (!set)
		return;
	if (!set->cookie)
		set->cookie = draw_secret(pds);
	hdr->cookie = set->cookie;
	hdr->rail_count = pds->rail_count;
	for (uint8_t i = 0; i < pds->rail_count; i++)
		hdr->rails[i] = pds->rails[i].info;
}

void uet_path_challenge(struct uet_path *path, bool mirrored, uint16_t len)
{
	struct uet_peer *peer = path->peer;
	struct uet_pds *pds = peer->pds;
	struct uet_probe_hdr hdr = {
		.kind = UET_PATH_CHALLENGE,
		.mirrored = mirrored,
		.tested_len = len,
		.stamp = pds->now_ns,
		.proof = peer->set->proof,
		.token = path->index ? peer->set->token : 0,
	};
	const struct uet_net_route route = {
		.peer = path->remote,
		.entropy = uet_rng_below(&pds->rng, path->net->entropy_count),
		.dscp = pds->config.control_dscp,
		.mirrored = mirrored,
	};
	uint8_t bytes[UET_PROBE_MAX_LEN];
	struct uet_output_packet packet = {.head.base = bytes,
					   .data.base = padding,
					   .data_stays = true,
					   .tss_peer_id = peer->tss_id};

	if (!path->check.nonce)
		path->check.nonce = draw_secret(pds);
	hdr.nonce = path->check.nonce;
	describe_self(pds, peer->set, path->rail, &hdr);
	packet.head.len = uet_probe_hdr_build(bytes, &hdr);
	packet.data.len =
		(len ? len - pds->output.overhead : UET_PROBE_MAX_LEN) -
		packet.head.len;
	pds->env->stats.path_challenges++;
	uet_output_add(&pds->output, path->net, &route, &packet);
	/* In one burst, a challenge that is too long would take others with it.
	 */
	uet_output_flush(&pds->output);
}

static void respond(struct uet_pds *pds, struct uet_path_set *set,
		    const struct uet_pds_input *in,
		    const struct uet_probe_hdr *challenge)
{
	struct uet_probe_hdr hdr = {
		.kind = UET_PATH_RESPONSE,
		.mirrored = challenge->mirrored,
		.tested_len = challenge->tested_len,
		.nonce = challenge->nonce,
		.stamp = challenge->stamp,
	};
	uint8_t bytes[UET_PROBE_MAX_LEN];
	struct uet_output_packet packet = {.head.base = bytes};

	describe_self(pds, set, in->rail, &hdr);
	packet.head.len = uet_probe_hdr_build(bytes, &hdr);
	uet_pds_send_reply(pds, in, &packet);
}

static struct uet_net_addr sender_name(const struct uet_pds_input *in,
				       const struct uet_probe_hdr *hdr)
{
	struct uet_net_addr name = in->rx->peer;

	if (hdr->from_alias) {
		memcpy(name.ip, hdr->ip, sizeof(name.ip));
		name.slot = hdr->slot;
	}
	return name;
}

static bool is_proven(struct uet_pds *pds, const struct uet_peer *peer,
		      const struct uet_probe_hdr *hdr)
{
	return pds->output.tss ||
	       (peer && peer->set && hdr->proof &&
		hdr->proof == peer->set->cookie) ||
	       (hdr->token && pds->upper->knows_token(pds->upper, hdr->token));
}

static void on_home_challenge(struct uet_pds *pds, struct uet_peer *peer,
			      const struct uet_pds_input *in,
			      const struct uet_probe_hdr *hdr)
{
	/* A peer with one rail, of a FEP with one, will never need a cookie. */
	bool has_rails = hdr->rail_count > 1 || pds->rail_count > 1;
	struct uet_path_set *set =
		peer && has_rails ? uet_peer_path_set(peer) : NULL;

	if (peer)
		peer->extended = true;
	if (set && is_proven(pds, peer, hdr))
		uet_paths_learn(set, hdr);
	respond(pds, set, in, hdr);
}

static void on_proven_challenge(struct uet_peer *peer,
				const struct uet_pds_input *in,
				const struct uet_probe_hdr *hdr)
{
	struct uet_path_set *set = uet_peer_path_set(peer);
	struct uet_path *path;

	if (!set)
		return;
	peer->extended = true;
	peer->tss_id = in->tss_peer_id;
	uet_paths_hold_peer(set);
	uet_paths_learn(set, hdr);
	path = uet_path_find(set, in->rail, &in->rx->peer);
	if (!path)
		path = uet_path_add(set, in->rail, &in->rx->peer);
	if (!path)
		return;
	uet_path_trust(path);
	/* It carries our data only once it has answered a challenge of ours. */
	if (path->state != UET_PATH_LIVE)
		uet_path_check_now(path);
	respond(peer->pds, set, in, hdr);
}

static void on_challenge(struct uet_pds *pds, const struct uet_pds_input *in,
			 const struct uet_probe_hdr *hdr)
{
	const struct uet_net_addr name = sender_name(in, hdr);
	struct uet_peer *peer = uet_peer_find(pds, &name);

	if (!in->rail && !hdr->from_alias) {
		on_home_challenge(pds, peer, in, hdr);
	} else if (!is_proven(pds, peer, hdr) ||
		   (pds->shutting_down && !peer)) {
		pds->env->stats.drop_stranger++;
	} else if ((peer = uet_peer_get(pds, &name))) {
		on_proven_challenge(peer, in, hdr);
		uet_peer_unref(peer);
	}
}

static void on_response(struct uet_pds *pds, const struct uet_pds_input *in,
			const struct uet_probe_hdr *hdr)
{
	const struct uet_net_addr name = sender_name(in, hdr);
	struct uet_peer *peer = uet_peer_find(pds, &name);
	struct uet_path *path =
		peer && peer->set
			? uet_path_find(peer->set, in->rail, &in->rx->peer)
			: NULL;

	if (!path || !hdr->nonce || hdr->nonce != path->check.nonce ||
	    hdr->stamp > pds->now_ns) {
		pds->env->stats.drop_stale++;
		return;
	}
	peer->heard_ns = pds->now_ns;
	peer->refused_ns = 0;
	peer->extended = true;
	uet_path_prove(path, hdr->stamp, hdr->mirrored);
	uet_mtu_on_response(path, hdr->tested_len);
	/* A late copy of an old response says nothing about the present. */
	if (hdr->stamp < path->check.silent_ns)
		return;
	uet_path_trust(path);
	if (path->state != UET_PATH_LIVE)
		path->mirrored = hdr->mirrored;
	uet_path_set_state(path, UET_PATH_LIVE);
	uet_paths_learn(peer->set, hdr);
}

void uet_pds_on_probe(struct uet_pds *pds, const struct uet_pds_input *in)
{
	struct uet_probe_hdr hdr;

	if (pds->config.strict ||
	    !uet_probe_hdr_parse(&hdr, in->body.base, in->body.len) ||
	    (hdr.kind == UET_PATH_CHALLENGE &&
	     in->body.len < UET_PROBE_MAX_LEN))
		pds->env->stats.drop_malformed++;
	else if (hdr.kind == UET_PATH_CHALLENGE)
		on_challenge(pds, in, &hdr);
	else
		on_response(pds, in, &hdr);
}
