/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Failures reported of other providers: memory, fork, descriptors and CPU. */
#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "harness/suite.h"

#define KEY 1
#define FLOODERS 3
#define LIMIT_MIB 4
#define LIMIT "4194304"
#define HUGE_LEN (16 * UET_MIB)
#define SMALL_COUNT sized(20000, 200000)
#define HUGE_COUNT sized(3, 100)

static void flood(struct node *node, int rank)
{
	const uint8_t *huge = pattern(HUGE_LEN, rank);
	struct op *ops[100] = {NULL};
	uint8_t small[1024];

	for (size_t i = 0; i < HUGE_COUNT; i++)
		ops[i] = post_tsend(node, huge, HUGE_LEN, FLOODERS + rank);
	for (size_t i = 0; i < SMALL_COUNT; i++) {
		pattern_fill(small, sizeof(small), i);
		POST(fi_tinject(node->ep, small, sizeof(small), node->peer,
				rank));
	}
	/* It was held back until the receiver began. */
	CHECK(job_reached(0, 3));
	for (size_t i = 0; i < HUGE_COUNT; i++)
		op_ok(ops[i]);
	job_await(0, 4);
	CHECK_EQ(node->events_added, 0);
}

/* From each sender in turn, so that none waits long enough to seem hung. */
static void drain(struct node *node)
{
	uint8_t *in = scratch(HUGE_LEN);
	struct op *op = OP();

	for (size_t i = 0; i < FLOODERS * SMALL_COUNT; i++) {
		op_ok(post_trecv_flags(node, op, in, 1024, 1 + i % FLOODERS,
				       0));
		CHECK_PATTERN(in, 1024, i / FLOODERS);
	}
	for (size_t i = 0; i < FLOODERS * HUGE_COUNT; i++) {
		size_t rank = 1 + i % FLOODERS;

		op_ok(post_trecv(node, in, HUGE_LEN, FLOODERS + rank));
		CHECK_PATTERN(in, HUGE_LEN, rank);
	}
}

static void endure_flood(struct node *node)
{
	struct op *expected = post_recv(node, scratch(LARGE_LEN), LARGE_LEN);
	size_t before = memory_bytes("VmRSS"), growth;

	job_reach(1);
	settle_ms(sized(3000, 20000));
	job_reach(2);
	op_ok(expected);
	growth = memory_bytes("VmRSS") - before;
	printf("the flood took %zu KiB of the receiver\n", growth / UET_KIB);
	if (memory_is_measurable())
		CHECK_BELOW(growth, (2 * LIMIT_MIB + 4) * UET_MIB);
	job_reach(3);
	drain(node);
	job_reach(4);
}

static void run_ahead(int rank)
{
	struct node *node;

	setenv("FI_UET_UNEXPECTED_LIMIT", LIMIT, 1);
	setenv("FI_UET_REORDER_LIMIT", LIMIT, 1);
	setenv("FI_UET_PEER_TIMEOUT", "2", 1);
	node = CONNECT(0);
	if (rank == 0) {
		endure_flood(node);
	} else if (rank <= FLOODERS) {
		job_await(0, 1);
		flood(node, rank);
	} else {
		job_await(0, 2);
		op_ok(post_send(node, scratch(LARGE_LEN), LARGE_LEN));
	}
}

static void a_slow_receiver_slows_its_senders(void **state)
{
	job_run(2 + FLOODERS, run_ahead);
}

static void fork_children(const uint8_t *neighbour, size_t descriptors)
{
	int status;
	pid_t child;

	/* The shell sees what we had before libfabric, and its own listing. */
	shell("test $(ls /proc/self/fd | wc -l) -le %zu", descriptors + 1);
	child = fork();
	if (!child) {
		CHECK_PATTERN(neighbour, 13, 9);
		/* A leak checker would report the parent's memory. */
		if (!memory_is_measurable())
			_exit(0);
		exit(0);
	}
	CHECK_EQ(waitpid(child, &status, 0), child);
	MUST(status);
}

static int survivors_leash[2];

static void fork_in_mid_transfer(int rank)
{
	const size_t len = 4 * UET_MIB;
	size_t descriptors = count_descriptors();
	uint8_t *heap = pattern(13 + len, 9);
	struct node *node;

	job_enter_host(rank);
	setenv("FI_UET_STRICT", "1", 1);
	node = CONNECT(1 - rank);
	node_expose(node, heap + 13, len, ACCESS_REMOTE, KEY);
	for (int round = 0; round < 3; round++) {
		struct op *tx;

		job_barrier(2 * round + 1);
		tx = post_write(node, pattern(len, round), len, 0, KEY);
		fork_children(heap, descriptors);
		op_ok(tx);
		job_barrier(2 * round + 2);
		CHECK_PATTERN(heap + 13, len, round);
	}
	if (!fork()) {
		char nothing;

		close(survivors_leash[1]);
		_exit((int) read(survivors_leash[0], &nothing, 1));
	}
}

/* In strict mode the second job fails if a survivor still holds port 4793. */
static void fork_harms_nobody(void **state)
{
	need_hosts();
	MUST(pipe2(survivors_leash, O_CLOEXEC));
	job_run(2, fork_in_mid_transfer);
	job_run(2, fork_in_mid_transfer);
	close(survivors_leash[0]);
	close(survivors_leash[1]);
}

#define VISITS sized(100, 500)
#define CROWD ((int) sized(80, 200))

static void limit_descriptors(rlim_t count)
{
	struct rlimit limit = {count, count};

	MUST(setrlimit(RLIMIT_NOFILE, &limit));
}

static void serve(void)
{
	uint8_t *reply = pattern(EAGER_LEN, 1);
	struct node *node;

	limit_descriptors(64);
	node = CONNECT(0);
	for (size_t i = 0; i < VISITS + CROWD; i++) {
		struct name name;

		op_ok(post_recv(node, &name, sizeof(name)));
		node->peer = node_insert(node, &name);
		op_ok(post_send(node, reply, EAGER_LEN));
		MUST(fi_av_remove(node->av, &node->peer, 1, 0));
	}
	/* The application must be left some. */
	CHECK_BELOW(count_descriptors(), 56);
	job_reach(1);
	WAIT_UNTIL(node_stat(node, "pdc_opened") ==
		   node_stat(node, "pdc_closed"));
}

static void be_served(void)
{
	struct node *node = NODE();
	uint8_t *in = scratch(EAGER_LEN);

	node->peer = job_lookup(node, 0);
	op_ok(post_send(node, &node->name, sizeof(node->name)));
	op_ok(post_recv(node, in, EAGER_LEN));
	CHECK_PATTERN(in, EAGER_LEN, 1);
}

static void come_and_go(int rank)
{
	if (rank == 0) {
		serve();
		return;
	}
	for (size_t i = 0; rank == 1 && i < VISITS; i++) {
		be_served();
		node_close_all();
	}
	job_reach(1);
	while (!job_reached(1, 1))
		sleep_ms(50);
	be_served();
	while (!job_reached(0, 1))
		sleep_ms(50);
}

static void descriptors_do_not_grow_with_peers(void **state)
{
	job_run(1 + CROWD, come_and_go);
}

static void open_with_few_descriptors(int rank)
{
	struct node *node = NODE();
	int held[64], count = 0, ret;
	struct fid_ep *ep;

	MUST(fi_close(&node->ep->fid));
	node->ep = NULL;
	limit_descriptors(UET_COUNT_OF(held));
	while ((ret = dup(STDOUT_FILENO)) >= 0)
		held[count++] = ret;
	do {
		size_t before;

		CHECK(count > 0);
		close(held[--count]);
		before = count_descriptors();
		ret = fi_endpoint(node->domain, node->info, &ep, NULL);
		CHECK(!ret ||
		      (ret == -FI_EMFILE && count_descriptors() == before));
	} while (ret);
	/* With none to spare for spraying, it must still work. */
	node->ep = ep;
	MUST(fi_ep_bind(ep, &node->av->fid, 0));
	MUST(fi_ep_bind(ep, &node->tx_cq->fid, FI_TRANSMIT | FI_RECV));
	MUST(fi_enable(ep));
	MUST(fi_getname(&ep->fid, &node->name, &(size_t){NAME_MAX_LEN}));
	node->peer = node_insert(node, &node->name);
	exchange(node, node, UET_MIB);
	while (count)
		close(held[--count]);
}

static void too_few_descriptors_give_emfile(void **state)
{
	job_run(1, open_with_few_descriptors);
}

static void sleep_on_descriptor(struct node *node, int ms)
{
	uint64_t end_ns = now_ns() + ms * UET_MS;
	struct pollfd waiting = {.events = POLLIN};
	struct fid *fid = &node->rx_cq->fid;

	MUST(fi_control(fid, FI_GETWAIT, &waiting.fd));
	for (uint64_t now; (now = now_ns()) < end_ns; node_poll(node))
		if (!fi_trywait(node->fabric, &fid, 1))
			poll(&waiting, 1, (int) ((end_ns - now) / UET_MS) + 1);
}

static void lose_a_packet_and_sleep(int rank)
{
	int ms = (int) sized(1000, 10000);
	struct fi_cq_tagged_entry entry;
	struct node *node;

	job_enter_host(rank);
	node = CONNECT(1 - rank, .wait = FI_WAIT_FD);
	for (int way = 0; way < 3; way++) {
		uint64_t used_ns;

		if (rank == 1) {
			op_ok(post_recv(node, scratch(900), 900));
			job_reach(way + 1);
			continue;
		}
		host_drop(1, "ip length gt 900 numgen inc mod 1000 == 0");
		POST(fi_inject(node->ep, scratch(900), 900, node->peer));
		used_ns = cpu_used_ns();
		if (way == 0)
			CHECK_EQ(fi_cq_sread(node->rx_cq, &entry, 1, NULL, ms),
				 -FI_EAGAIN);
		else if (way == 1)
			sleep_on_descriptor(node, ms);
		else
			sleep_ms(ms);
		used_ns = cpu_used_ns() - used_ns;
		printf("idle way %d: %.3f %% of a core\n", way,
		       (double) used_ns / 1e4 / ms);
		CHECK_BELOW(used_ns, ms * UET_MS / 50);
		/* Without any further call of ours. */
		for (int waited = 0; !job_reached(1, way + 1); waited++) {
			CHECK_BELOW(waited, 1000);
			sleep_ms(10);
		}
		host_heal(1, true);
	}
}

static void an_idle_process_sleeps_yet_resends(void **state)
{
	need_hosts();
	job_run(2, lose_a_packet_and_sleep);
}

static void compute_or_access(int rank)
{
	struct node *node = CONNECT(1 - rank);
	uint8_t *bytes = scratch(LARGE_LEN);

	if (rank == 1) {
		node_expose(node, bytes, LARGE_LEN, ACCESS_REMOTE, KEY);
		job_reach(1);
		while (!job_reached(0, 1))
			sleep_ms(10);
		return;
	}
	job_await(1, 1);
	op_ok(post_write(node, pattern(LARGE_LEN, 1), LARGE_LEN, 0, KEY));
	op_ok(post_read(node, bytes, LARGE_LEN, 0, KEY));
	CHECK_PATTERN(bytes, LARGE_LEN, 1);
	job_reach(1);
}

static void a_target_that_never_calls_is_served(void **state)
{
	job_run(2, compute_or_access);
}

static void allreduce(int rank)
{
	struct node *node = CONNECT(rank, .wait = FI_WAIT_UNSPEC, .raw = true);
	struct fi_cq_tagged_entry entry;
	fi_addr_t partners[3];

	for (int step = 0; step < 3; step++)
		partners[step] = job_lookup(node, rank ^ (1 << step));
	for (uint64_t round = 0; round < 1000; round++) {
		uint64_t sum = round * rank, other;

		for (int step = 0; step < 3; step++) {
			POST(fi_trecv(node->ep, &other, 8, NULL, partners[step],
				      round, 0, NULL));
			POST(fi_tinject(node->ep, &sum, 8, partners[step],
					round));
			CHECK_EQ(fi_cq_sread(node->rx_cq, &entry, 1, NULL,
					     30000),
				 1);
			sum += other;
		}
		CHECK_EQ(sum, round * 28);
	}
}

static void more_ranks_than_cores_finish(void **state)
{
	job_run(8, allreduce);
}

SUITE(field_process, SUITE_OTHER, TEST(a_slow_receiver_slows_its_senders),
      TEST(fork_harms_nobody), TEST(descriptors_do_not_grow_with_peers),
      TEST(too_few_descriptors_give_emfile),
      TEST(an_idle_process_sleeps_yet_resends),
      TEST(a_target_that_never_calls_is_served),
      TEST(more_ranks_than_cores_finish))
