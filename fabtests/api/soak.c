/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Memory over a long run of mixed traffic. The script `long` runs this. */
#include "harness/suite.h"

#define KEY 1

struct soak {
	struct node *node;
	struct uet_rng rng; /* the same on both ranks */
	uint64_t rounds, bytes;
	struct op ops[4];
	uint8_t out[UET_MIB], in[UET_MIB], exposed[UET_MIB];
	uint64_t sum;
};

/* Returns whether both ranks want to go on; each says so in its CQ data. */
static bool soak_round(struct soak *soak, bool go_on)
{
	size_t len = uet_rng_below(&soak->rng, UET_MIB) >>
		     uet_rng_below(&soak->rng, 16);
	struct fid_ep *ep = soak->node->ep;
	fi_addr_t peer = soak->node->peer;
	struct op *ops = soak->ops;
	uint64_t one = 1, old;

	for (size_t i = 0; i < UET_COUNT_OF(soak->ops); i++)
		ops[i] = (struct op){.place = HERE};
	pattern_fill(soak->out, len, soak->rounds);
	POST(fi_tsenddata(ep, soak->out, len, NULL, go_on, peer, 1, &ops[0]));
	POST(fi_write(ep, soak->out, len, NULL, peer, 0, KEY, &ops[1]));
	POST(fi_fetch_atomic(ep, &one, 1, NULL, &old, NULL, peer, 0, KEY + 1,
			     FI_UINT64, FI_SUM, &ops[2]));
	POST(fi_trecv(ep, soak->in, len, NULL, peer, 1, 0, &ops[3]));
	for (size_t i = 0; i < UET_COUNT_OF(soak->ops); i++)
		op_ok(&ops[i]);
	CHECK_PATTERN(soak->in, len, soak->rounds);
	CHECK_EQ(old, soak->rounds);
	memset(soak->in, 0, len);
	ops[0].done = false;
	POST(fi_read(ep, soak->in, len, NULL, peer, 0, KEY, &ops[0]));
	op_ok(&ops[0]);
	CHECK_PATTERN(soak->in, len, soak->rounds++);
	soak->bytes += 3 * len;
	return go_on && ops[3].entry.data;
}

static void soak_rank(int rank)
{
	const char *text = getenv("UET_TEST_SOAK_SECONDS");
	uint64_t span_ns = (text ? strtoul(text, NULL, 10) : 1200) * UET_SEC;
	struct soak *soak = scratch(sizeof(*soak));
	size_t early = 0, late;
	uint64_t start_ns;

	memset(soak, 0, sizeof(*soak));
	soak->node = CONNECT(1 - rank);
	node_expose(soak->node, soak->exposed, UET_MIB, ACCESS_REMOTE, KEY);
	node_expose(soak->node, &soak->sum, 8, ACCESS_REMOTE, KEY + 1);
	job_barrier(1);
	start_ns = now_ns();
	while (soak_round(soak, now_ns() - start_ns < span_ns)) {
		/* The pauses hand the FEP to the keeper and back. */
		sleep_ms(10);
		if (!early && now_ns() - start_ns > span_ns / 4)
			early = memory_bytes("RssAnon");
	}
	late = memory_bytes("RssAnon");
	printf("rank %d: %ju rounds, %ju MiB, %ju packets resent; "
	       "%zu KiB after a quarter, %zu KiB at the end\n",
	       rank, (uintmax_t) soak->rounds,
	       (uintmax_t) (soak->bytes / UET_MIB),
	       (uintmax_t) node_stat(soak->node, "resent_packets"),
	       early / UET_KIB, late / UET_KIB);
	CHECK_BELOW(late, early + UET_MIB);
	CHECK_EQ(node_stat(soak->node, "pdc_failed"), 0);
	job_barrier(2);
}

static void memory_stays_flat(void **state)
{
	need_plain_memory();
	job_run(2, soak_rank);
}

SUITE(soak, SUITE_OTHER, TEST(memory_stays_flat))
