/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A host on which many ranks are killed while others are only stopped. */
#include <signal.h>

#include "harness/suite.h"

#define PEERS 48
/* With one ICMP error a second, the dead would take over a minute. */
#define LIMIT_NS (15 * UET_SEC)
#define LEN 100

static bool is_killed(int rank)
{
	return rank % 4;
}

static void answer(int rank)
{
	struct node *node = CONNECT(0);
	uint8_t in[LEN];

	op_ok(post_recv(node, in, LEN));
	job_await(0, 1);
	if (is_killed(rank))
		job_die();
	job_reach(1);
	raise(SIGSTOP);
	op_ok(post_recv(node, in, LEN));
	CHECK_PATTERN(in, LEN, 2);
	job_await(0, 2);
}

static void survive(void)
{
	struct node *node = NODE();
	fi_addr_t peers[1 + PEERS];
	struct op *ops[1 + PEERS];
	uint64_t start_ns;

	job_publish(node);
	for (int rank = 1; rank <= PEERS; rank++) {
		node->peer = peers[rank] = job_lookup(node, rank);
		op_ok(post_send(node, pattern(LEN, 1), LEN));
	}
	job_reach(1);
	for (int rank = 1; rank <= PEERS; rank++) {
		if (is_killed(rank))
			job_await_exit(rank);
		else
			job_await(rank, 1);
	}
	settle_ms(100);

	start_ns = now_ns();
	for (int rank = 1; rank <= PEERS; rank++) {
		node->peer = peers[rank];
		ops[rank] = post_send(node, pattern(LEN, 2), LEN);
	}
	for (int rank = 1; rank <= PEERS; rank++) {
		note_case("rank %d", rank);
		if (is_killed(rank)) {
			CHECK(op_wait(ops[rank]));
			CHECK_TEXT(ops[rank]->error_text, HOST1_IP);
		}
	}
	CHECK_BELOW(now_ns() - start_ns, LIMIT_NS);

	settle_ms(1000);
	for (int rank = 1; rank <= PEERS; rank++) {
		note_case("rank %d", rank);
		if (!is_killed(rank)) {
			CHECK(!ops[rank]->done);
			job_signal(rank, SIGCONT);
			op_ok(ops[rank]);
		}
	}
	job_reach(2);
}

static void play(int rank)
{
	job_enter_host(rank > 0);
	if (rank)
		answer(rank);
	else
		survive();
}

static void the_killed_fail_and_the_stopped_do_not(void **state)
{
	need_hosts();
	job_run(1 + PEERS, play);
}

SUITE(field_deaths, SUITE_OTHER, TEST(the_killed_fail_and_the_stopped_do_not))
