/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The figures of peers, as an application reads them through fi_ext_uet.h. */
#include "../../../fabtests/api/harness/suite.h"

struct seen {
	size_t peers;
	struct fi_uet_peer_stats peer;
	int answer;
};

static int note(const struct fi_uet_peer_stats *peer,
		const struct fi_uet_path_stats *path, void *context)
{
	struct seen *seen = context;

	/* The lock is not held, or this would hang. */
	CHECK(node_stat(a, "tx_packets") >= peer->sent);
	seen->peers += !path;
	seen->peer = *peer;
	return seen->answer;
}

static int walk(const struct node *node, struct seen *seen)
{
	struct fi_uet_stats_ops *ops;

	MUST(fi_open_ops(&node->ep->fid, FI_UET_STATS_OPS, 0, (void **) &ops,
			 NULL));
	CHECK_EQ(ops->walk(node->ep, NULL, NULL), -FI_EINVAL);
	return ops->walk(node->ep, note, seen);
}

static void a_peer_appears_with_its_traffic(void **state)
{
	struct seen seen = {0};

	setenv("FI_UET_SHM", "0", 1);
	PAIR(0);
	CHECK_EQ(walk(a, &seen), 0);
	CHECK_EQ(seen.peers, 0);

	for (int i = 0; i < 20; i++)
		exchange(a, b, 100);
	CHECK_EQ(walk(a, &seen), 0);
	CHECK_EQ(seen.peers, 1);
	CHECK(seen.peer.sent >= 20);
	CHECK(seen.peer.received > 0);
	CHECK(seen.peer.pdcs > 0);
	CHECK(seen.peer.window_bytes > 0);
	CHECK(seen.peer.rtt_ns > 0);
	CHECK_BELOW(seen.peer.silent_ns, PATIENCE_NS);
	CHECK_EQ(seen.peer.ip[12], 127);
	CHECK(seen.peer.port >= 4793);

	seen.answer = 7;
	CHECK_EQ(walk(a, &seen), 7);
}

SUITE(walk, SUITE_PAIR, TEST(a_peer_appears_with_its_traffic))
