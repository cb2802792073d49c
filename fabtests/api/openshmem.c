/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls that Sandia OpenSHMEM makes when one endpoint has both roles. */
#include "harness/suite.h"

#define HEAP_KEY 1
#define PUTS 100
#define WAIT_MS 30000

static void ask_as_openshmem(struct fi_info *hints)
{
	hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
	hints->tx_attr->inject_size = 16;
	hints->domain_attr->data_progress = FI_PROGRESS_AUTO;
	hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
}

static void counters_and_a_context_are_bound_late(void **state)
{
	uint64_t *heap = scratch(PUTS * sizeof(*heap));
	uint64_t *back = scratch(PUTS * sizeof(*back));
	struct fid_cntr *puts, *gets, *arrivals;
	struct fid_stx *stx;

	PAIR(.caps = FI_RMA | FI_ATOMIC | FI_RMA_EVENT, .unordered = true,
	     .version = FI_VERSION(1, 5), .cq_flags = FI_SELECTIVE_COMPLETION,
	     .edit_hints = ask_as_openshmem);
	arrivals = node_counter(b, 0);
	MUST(fi_mr_bind(node_expose(b, heap, PUTS * sizeof(*heap),
				    ACCESS_REMOTE, HEAP_KEY),
			&arrivals->fid, FI_REMOTE_WRITE));
	MUST(fi_stx_context(a->domain, NULL, &stx, NULL));
	MUST(fi_ep_bind(a->ep, &stx->fid, 0));
	puts = node_counter(a, FI_WRITE);
	gets = node_counter(a, FI_READ);

	for (uint64_t i = 0; i < PUTS; i++)
		POST(fi_inject_write(a->ep, &i, sizeof(i), a->peer,
				     i * sizeof(i), HEAP_KEY));
	MUST(fi_cntr_wait(puts, PUTS, WAIT_MS));
	CHECK_EQ(fi_cntr_read(arrivals), PUTS);
	POST(fi_read(a->ep, back, PUTS * sizeof(*back), NULL, a->peer, 0,
		     HEAP_KEY, NULL));
	MUST(fi_cntr_wait(gets, 1, WAIT_MS));
	for (uint64_t i = 0; i < PUTS; i++)
		CHECK_EQ(back[i], i);
	MUST(fi_close(&stx->fid));
}

static void device_memory_is_offered_under_the_old_version(void **state)
{
	CHECK(NODE(.caps = FI_RMA | FI_ATOMIC | FI_HMEM, .mr_mode = FI_MR_HMEM,
		   .version = FI_VERSION(1, 5))
		      ->info->caps &
	      FI_HMEM);
}

SUITE(openshmem, SUITE_PAIR, TEST(counters_and_a_context_are_bound_late),
      TEST(device_memory_is_offered_under_the_old_version))
