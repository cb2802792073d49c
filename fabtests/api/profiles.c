/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What each profile must do and must refuse, alone and in every pair. */
#include "harness/suite.h"

#define KEY 1

enum {
	FULL = 1,
	HPC = 2
};

static const struct profile {
	const char *name;
	int levels; /* beyond AI Base */
} profiles[] = {
	{"ai-base", 0}, {"ai-full", FULL}, {"hpc", HPC}, {"all", FULL | HPC}};

static const struct profile *chosen[2];
static bool strict;

static bool offers(uint64_t caps, enum fi_ep_type type)
{
	struct fi_info *hints = hints_new(), *info = NULL;
	int ret;

	hints->caps = caps;
	hints->domain_attr->mr_mode = FI_MR_HMEM;
	hints->ep_attr->type = type;
	ret = fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &info);
	CHECK(!ret || ret == -FI_ENODATA);
	fi_freeinfo(info);
	fi_freeinfo(hints);
	return !ret;
}

static void ask_for_no_caps(struct fi_info *hints)
{
	hints->caps = 0;
}

static void check_offer(int rank)
{
	bool above_base = chosen[0]->levels, hpc = chosen[0]->levels & HPC;
	struct fi_atomic_attr attr;
	struct fid_mr *mr;
	struct node *node;
	size_t count;

	setenv("FI_UET_PROFILE", chosen[0]->name, 1);
	CHECK(offers(FI_MSG, FI_EP_DGRAM));
	CHECK(offers(FI_MSG | FI_FENCE | FI_HMEM, FI_EP_RDM));
	CHECK(offers(FI_RMA | FI_ATOMIC | FI_WRITE | FI_REMOTE_WRITE |
			     FI_RMA_EVENT,
		     FI_EP_RDM));
	CHECK_EQ(offers(FI_TAGGED, FI_EP_RDM), above_base);
	CHECK_EQ(offers(FI_RMA | FI_READ, FI_EP_RDM), above_base);
	CHECK_EQ(offers(FI_MSG | FI_DIRECTED_RECV, FI_EP_RDM), hpc);

	node = NODE(.edit_hints = ask_for_no_caps);
	CHECK_EQ(!!(node->info->caps & FI_TAGGED), above_base);
	CHECK_EQ(!!(node->info->caps & FI_READ), above_base);
	CHECK_EQ(!!(node->info->caps & FI_DIRECTED_RECV), hpc);
	MUST(fi_atomicvalid(node->ep, FI_INT32, FI_SUM, &count));
	CHECK_EQ(!fi_fetch_atomicvalid(node->ep, FI_INT32, FI_SUM, &count),
		 above_base);
	CHECK_EQ(!fi_compare_atomicvalid(node->ep, FI_INT32, FI_CSWAP, &count),
		 hpc);
	CHECK_EQ(fi_query_atomic(node->domain, FI_INT32, FI_SUM, &attr,
				 FI_TAGGED),
		 hpc ? 0 : -FI_EOPNOTSUPP);
	CHECK_EQ(fi_mr_reg(node->domain, &count, sizeof(count), FI_REMOTE_WRITE,
			   0, KEY, FI_UET_MR_USE_ONCE, &mr, NULL),
		 hpc ? 0 : -FI_EOPNOTSUPP);
	if (hpc)
		node_own(node, &mr->fid);
	CHECK_EQ(fi_trecv(node->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, 0, 0, OP()),
		 above_base ? 0 : -FI_EOPNOTSUPP);
	CHECK_EQ(fi_trecv(node->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, 0, 1, OP()),
		 hpc ? 0 : -FI_EOPNOTSUPP);
}

static void each_profile_offers_exactly_its_features(void **state)
{
	for (size_t i = 0; i < UET_COUNT_OF(profiles); i++) {
		chosen[0] = &profiles[i];
		note_case("%s", chosen[0]->name);
		job_run(1, check_offer);
	}
}

static void expect(bool allowed, ssize_t ret, struct op *op)
{
	check_equal(op->place, "the call", ret, allowed ? 0 : -FI_EOPNOTSUPP);
	if (allowed)
		op_ok(op);
}

/* Both ranks do this to each other. The region starts with two 64-bit words. */
static void try_one_sided(struct node *node, bool above_base, bool hpc)
{
	uint64_t one = 1, two = 2, old = 0;
	uint8_t *in = scratch(LARGE_LEN);
	struct op *op = OP();

	op_ok(post_write(node, pattern(LARGE_LEN, 1), LARGE_LEN, 16, KEY));
	expect(true,
	       fi_atomic(node->ep, &one, 1, NULL, node->peer, 0, KEY, FI_UINT64,
			 FI_SUM, op),
	       op);
	op = OP();
	expect(above_base,
	       fi_read(node->ep, in, LARGE_LEN, NULL, node->peer, 16, KEY, op),
	       op);
	CHECK_PATTERN(in, above_base ? LARGE_LEN : 0, 1);
	op = OP();
	expect(above_base,
	       fi_fetch_atomic(node->ep, &one, 1, NULL, &old, NULL, node->peer,
			       0, KEY, FI_UINT64, FI_SUM, op),
	       op);
	op = OP();
	expect(hpc,
	       fi_compare_atomic(node->ep, &one, 1, NULL, &two, NULL, &old,
				 NULL, node->peer, 0, KEY, FI_UINT64, FI_CSWAP,
				 op),
	       op);
	CHECK_EQ(old, above_base + hpc);
}

static void try_messages(struct node *node, bool above_base)
{
	struct op *tx = OP();

	/* Expected and unexpected, below and above the eager limit. */
	for (int i = 0; i < 4; i++) {
		size_t len = i % 2 ? LARGE_LEN : 3000;
		uint8_t *in = scratch(len);
		struct op *rx = i < 2 ? post_recv(node, in, len) : NULL;
		uint64_t unexpected = node_stat(node, "msg_unexpected");
		struct op *sent;

		job_barrier(10 + i);
		sent = post_send(node, pattern(len, i), len);
		if (!rx) {
			WAIT_UNTIL(node_stat(node, "msg_unexpected") >
				   unexpected);
			rx = post_recv(node, in, len);
		}
		op_ok(sent);
		CHECK_EQ(op_ok(rx)->len, len);
		CHECK_PATTERN(in, len, i);
	}
	expect(above_base, fi_tsend(node->ep, "x", 1, NULL, node->peer, 5, tx),
	       tx);
	if (above_base)
		op_ok(post_trecv(node, scratch(1), 1, 5));
}

static void talk(int rank)
{
	int shared = chosen[0]->levels & chosen[1]->levels;
	bool above_base = chosen[0]->levels && chosen[1]->levels;
	uint8_t *region = scratch(16 + LARGE_LEN);
	struct node *node;

	setenv("FI_UET_PROFILE", chosen[rank]->name, 1);
	if (strict) {
		job_enter_host(rank);
		setenv("FI_UET_STRICT", "1", 1);
	}
	node = CONNECT(1 - rank, .edit_hints = ask_for_no_caps);
	node_expose(node, region, 16 + LARGE_LEN,
		    node->info->caps & ACCESS_REMOTE, KEY);
	job_barrier(1);
	try_one_sided(node, above_base, shared & HPC);
	try_messages(node, above_base);
	CHECK_PATTERN(region + 16, LARGE_LEN, 1);
	/* A large message goes by a method that both sides have. */
	CHECK_EQ(node_stat(node, "msg_rendezvous") > 0, !!(shared & HPC));
	CHECK_EQ(node_stat(node, "msg_deferred") > 0, shared == FULL);
	job_barrier(100);
}

static void talk_in_every_pair(void)
{
	for (size_t i = 0; i < UET_COUNT_OF(profiles); i++) {
		for (size_t j = i; j < UET_COUNT_OF(profiles); j++) {
			chosen[0] = &profiles[i];
			chosen[1] = &profiles[j];
			note_case("%s with %s", chosen[0]->name,
				  chosen[1]->name);
			job_run(2, talk);
		}
	}
}

static void each_pair_uses_what_it_shares(void **state)
{
	strict = false;
	talk_in_every_pair();
}

static void each_pair_talks_plain_uet_on_port_4793(void **state)
{
	need_hosts();
	host_drop(0, "udp dport != 4793");
	host_drop(1, "udp dport != 4793");
	strict = true;
	talk_in_every_pair();
}

SUITE(profiles, SUITE_OTHER, TEST(each_profile_offers_exactly_its_features),
      TEST(each_pair_uses_what_it_shares),
      TEST(each_pair_talks_plain_uet_on_port_4793))
