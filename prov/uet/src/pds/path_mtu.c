/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Finds the longest packet that a path carries, much as RFC 8899 does. The
 * network may say so, by an error. Where long packets vanish in silence, a
 * padded challenge goes out beside a short one: if only the short ones are
 * answered, that length is too big, and a bisection finds the limit. A path
 * that has lost some of its MTU tries a longer packet now and then.
 *
 * A burst crosses virtual links as one long packet, and some filters and faulty
 * offloads drop it. Such a path is sent single packets for a while.
 */
#include "pds/peer.h"

/* A long challenge may also be lost by chance, but seldom this often. */
#define TRIES 3
#define BURST_FAILURES 8
#define SINGLE_PACKETS_NS (10 * UET_SEC)

static void set_len(struct uet_path *path, uint32_t len)
{
	const struct uet_pds *pds = path->peer->pds;
	uint32_t headers =
		pds->request_overhead - UET_NOMINAL_EXTRA + UET_SES_AMO_LEN;

	path->mtu.len = len;
	path->payload_mtu = uet_payload_round_down(len - headers);
	uet_path_resize(path);
}

static void set_trial(struct uet_path_mtu *mtu, uint32_t len)
{
	mtu->trial = len;
	mtu->misses = 0;
	mtu->passed = false;
}

void uet_mtu_reset(struct uet_path *path)
{
	const struct uet_pds *pds = path->peer->pds;
	const struct uet_rail_info *remote = uet_path_remote_info(path);
	uint32_t ceiling =
		UET_MIN(path->net->max_packet_len, pds->max_packet_len);

	if (path->index && remote &&
	    remote->max_packet_len >= UET_SURE_PACKET_LEN)
		ceiling = UET_MIN(ceiling, remote->max_packet_len);
	path->mtu = (struct uet_path_mtu){.ceiling = ceiling};
	set_len(path, ceiling);
}

/* Packets that are under way and longer than `len` will never arrive. */
static void lower(struct uet_path *path, uint32_t len)
{
	path->peer->pds->env->stats.path_mtu_drops++;
	path->check.calm = 0;
	set_len(path, UET_MAX(len, UET_SURE_PACKET_LEN));
	uet_path_write_off(path, path->mtu.len);
}

void uet_mtu_doubt(struct uet_path *path, uint32_t len)
{
	struct uet_path_mtu *mtu = &path->mtu;

	len = UET_MIN(len, mtu->len);
	if (len <= UET_SURE_PACKET_LEN || !path->peer->extended ||
	    !uet_peer_path_set(path->peer))
		return;
	if (!mtu->trial || mtu->trial > mtu->len)
		set_trial(mtu, len);
	uet_path_check(path);
}

void uet_mtu_on_too_big(struct uet_path *path, uint32_t len)
{
	struct uet_path_mtu *mtu = &path->mtu;

	if (!len) {
		uet_mtu_doubt(path, mtu->len);
		return;
	}
	if (!path->peer->extended || len >= mtu->ceiling)
		return;
	len = UET_MAX(len, UET_SURE_PACKET_LEN);
	if (mtu->trial > len)
		set_trial(mtu, 0);
	if (len >= mtu->len)
		return;
	mtu->too_big = len + 1;
	lower(path, len);
	if (uet_peer_path_set(path->peer))
		uet_path_check(path);
}

void uet_mtu_on_response(struct uet_path *path, uint16_t tested_len)
{
	if (tested_len && tested_len == path->mtu.trial)
		path->mtu.passed = true;
}

void uet_mtu_try_more(struct uet_path *path)
{
	struct uet_path_mtu *mtu = &path->mtu;

	if (!mtu->trial && mtu->len < mtu->ceiling)
		set_trial(mtu,
			  UET_MIN(mtu->len + UET_PAYLOAD_ALIGN, mtu->ceiling));
}

/* The next length to test; 0 when the limit is known well enough. */
static uint32_t next_trial(const struct uet_path_mtu *mtu)
{
	if (!mtu->too_big)
		return mtu->len < mtu->ceiling ? mtu->ceiling : 0;
	if (mtu->too_big - mtu->len <= UET_PAYLOAD_ALIGN)
		return 0;
	return (mtu->len + mtu->too_big) / 2;
}

void uet_mtu_end_round(struct uet_path *path)
{
	struct uet_path_mtu *mtu = &path->mtu;

	if (!mtu->trial || path->state != UET_PATH_LIVE)
		return;
	if (mtu->passed) {
		if (mtu->trial >= mtu->too_big)
			mtu->too_big = 0;
		if (mtu->trial > mtu->len)
			set_len(path, mtu->trial);
	} else if (path->proven_ns < path->check.round_ns ||
		   ++mtu->misses < TRIES) {
		return;
	} else {
		mtu->too_big = mtu->trial;
		if (mtu->trial <= mtu->len)
			lower(path, UET_SURE_PACKET_LEN);
	}
	set_trial(mtu, next_trial(mtu));
}

void uet_path_on_burst_failure(struct uet_path *path)
{
	if (path->burst_failures < BURST_FAILURES)
		path->burst_failures++;
	else
		path->single_until_ns =
			path->peer->pds->now_ns + SINGLE_PACKETS_NS;
}
