/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Threads with an endpoint and a queue each, and what they still share. */
#include <poll.h>
#include <stdatomic.h>

#include "member.h"

#define THREADS 4
#define KEY 1000

static void run_both_ways(void (*body)(int rank))
{
	need_two_cpus();
	for (int shared = 0; shared < 2; shared++) {
		note_case("FI_UET_SHM=%d", shared);
		setenv("FI_UET_SHM", shared ? "1" : "0", 1);
		run_bounded(1, body);
	}
}

static atomic_bool is_copying, may_copy;

/* The provider calls this under the lock of the sender's worker. */
static ssize_t copy_slowly(void *to, size_t len, enum fi_hmem_iface iface,
			   uint64_t device, const struct iovec *iov,
			   size_t count, uint64_t offset)
{
	is_copying = true;
	while (!may_copy)
		sleep_ms(1);
	memcpy(to, (const uint8_t *) iov->iov_base + offset, len);
	return (ssize_t) len;
}

static ssize_t refuse_copy(enum fi_hmem_iface iface, uint64_t device,
			   const struct iovec *iov, size_t count,
			   uint64_t offset, const void *from, size_t len)
{
	return -FI_EIO;
}

static void *send_device_memory(void *arg)
{
	struct member *self = arg;
	uint64_t out = 1, in = 0;
	struct iovec iov = {&out, sizeof(out)};
	struct fi_mr_attr attr = {.mr_iov = &iov,
				  .iov_count = 1,
				  .access = FI_SEND,
				  .iface = FI_HMEM_CUDA};
	struct fid_mr *mr;

	MUST(fi_mr_regattr(self->node->domain, &attr, 0, &mr));
	CHECK_EQ(fi_cq_read(self->cq, NULL, 0), -FI_EAGAIN);
	MUST(fi_recv(self->ep, &in, sizeof(in), NULL, FI_ADDR_UNSPEC, NULL));
	MUST(fi_send(self->ep, &out, sizeof(out), fi_mr_desc(mr), self->addr,
		     NULL));
	member_await(self, 2);
	CHECK_EQ(in, out);
	MUST(fi_close(&mr->fid));
	return NULL;
}

static struct node *open_with_slow_copies(void)
{
	struct fi_hmem_override_ops ops = {.size = sizeof(ops),
					   .copy_from_hmem_iov = copy_slowly,
					   .copy_to_hmem_iov = refuse_copy};
	struct node *node = node_open_bare(&(struct node_options){
		.caps = CAPS_DATA | FI_HMEM, .mr_mode = FI_MR_HMEM});

	MUST(fi_set_ops(&node->domain->fid, FI_SET_OPS_HMEM_OVERRIDE, 0, &ops,
			NULL));
	return node;
}

/* Messages and RMA go on, by polls and by sleeps, while another thread hangs.
 */
static void work_beside(struct member *stuck, struct member *self)
{
	uint64_t *target = scratch(sizeof(*target));
	pthread_t thread;

	node_expose(self->node, target, sizeof(*target), ACCESS_REMOTE, KEY);
	thread = thread_start(send_device_memory, stuck);
	while (!is_copying)
		sleep_ms(1);
	for (uint64_t i = 1; i <= 100; i++) {
		self->sleeps = i % 2;
		member_exchange(self, self);
		MUST(fi_write(self->ep, &i, sizeof(i), NULL, self->addr, 0, KEY,
			      NULL));
		member_await(self, 1);
		CHECK_EQ(*target, i);
	}
	may_copy = true;
	MUST(pthread_join(thread, NULL));
}

static void hang_in_another_domain(int rank)
{
	struct member *stuck = member_open(open_with_slow_copies(), NULL);

	work_beside(stuck, member_open(open_with_slow_copies(), NULL));
}

static void threads_with_a_domain_each_share_no_lock(void **state)
{
	run_both_ways(hang_in_another_domain);
}

static void hang_in_the_same_domain(int rank)
{
	struct member *stuck = member_open(open_with_slow_copies(), NULL);

	work_beside(stuck, member_open(stuck->node, NULL));
}

static void nor_do_threads_in_one_domain(void **state)
{
	run_both_ways(hang_in_the_same_domain);
}

static struct member *ring[THREADS];

static size_t ring_rounds(void)
{
	return sized(200, 20000);
}

/* The vector and the regions change under the other threads' lookups. */
static void churn(struct member *self, uint64_t key)
{
	fi_addr_t addrs[40];
	struct fid_mr *mr;

	for (size_t i = 0; i < UET_COUNT_OF(addrs); i++)
		addrs[i] = node_insert(self->node, &self->name);
	MUST(fi_mr_reg(self->node->domain, addrs, sizeof(addrs), ACCESS_REMOTE,
		       0, key, 0, &mr, NULL));
	MUST(fi_av_remove(self->node->av, addrs, UET_COUNT_OF(addrs), 0));
	MUST(fi_close(&mr->fid));
}

static void *pass_round(void *arg)
{
	size_t index = (struct member **) arg - ring;
	struct member *self = ring[index];
	fi_addr_t next = ring[(index + 1) % THREADS]->addr;
	fi_addr_t last = ring[(index + THREADS - 1) % THREADS]->addr;

	for (uint64_t round = 0, one = 1, in; round < ring_rounds(); round++) {
		MUST(fi_recv(self->ep, &in, sizeof(in), NULL, FI_ADDR_UNSPEC,
			     &in));
		MUST(fi_send(self->ep, &round, sizeof(round), NULL, next,
			     NULL));
		MUST(fi_atomic(self->ep, &one, 1, NULL, next, 0, KEY, FI_UINT64,
			       FI_SUM, NULL));
		if (round % 16 == index)
			churn(self, index);
		for (int i = 0; i < 3; i++) {
			fi_addr_t source;
			void *context;

			MUST(member_next(self, &context, &source));
			CHECK(context != &in ||
			      (source == last && in == round));
		}
	}
	return NULL;
}

static void share_a_domain(int rank)
{
	struct node *node = node_open_bare(&(struct node_options){
		.caps = CAPS_DATA | FI_SOURCE | FI_RMA_EVENT});
	struct fid_cntr *sent = node_counter(node, 0);
	struct fid_cntr *written = node_counter(node, 0);
	/* Atomic, as ThreadSanitizer cannot see the order that packets give. */
	_Atomic uint64_t *sum = scratch(sizeof(*sum));
	struct fid_mr *mr = node_expose(node, (void *) sum, sizeof(*sum),
					ACCESS_REMOTE, KEY);
	uint64_t total = THREADS * ring_rounds();
	pthread_t threads[THREADS];

	MUST(fi_mr_bind(mr, &written->fid, FI_REMOTE_WRITE));
	for (size_t i = 0; i < THREADS; i++) {
		ring[i] = member_create(node, NULL);
		ring[i]->sleeps = i / 2;
		MUST(fi_ep_bind(ring[i]->ep, &sent->fid, FI_SEND));
		member_enable(ring[i]);
		member_name(ring[i]);
	}
	for (size_t i = 0; i < THREADS; i++)
		threads[i] = thread_start(pass_round, &ring[i]);
	MUST(fi_cntr_wait(sent, total, -1));
	MUST(fi_cntr_wait(written, total, -1));
	for (size_t i = 0; i < THREADS; i++)
		MUST(pthread_join(threads[i], NULL));
	CHECK_EQ(fi_cntr_read(sent), total);
	CHECK_EQ(fi_cntr_read(written), total);
	CHECK_EQ(*sum, total);
}

static void workers_share_addresses_regions_and_counters(void **state)
{
	run_both_ways(share_a_domain);
}

static atomic_int writes;

static void *write_until_refused(void *arg)
{
	static const uint8_t bytes[4096] = {1};
	struct member *self = arg;
	fi_addr_t source;
	void *context;

	do {
		MUST(fi_write(self->ep, bytes, sizeof(bytes), NULL, self->addr,
			      0, KEY, NULL));
		writes++;
	} while (!member_next(self, &context, &source));
	return NULL;
}

static void close_under_writes(int rank)
{
	struct node *node = node_open_bare(&(struct node_options){0});
	struct member *members[] = {member_open(node, NULL),
				    member_open(node, NULL)};
	uint8_t *target = scratch(4096);

	for (int i = 0; i < 20; i++) {
		struct fid_mr *mr;
		pthread_t thread;

		MUST(fi_mr_reg(node->domain, target, 4096, ACCESS_REMOTE, 0,
			       KEY, 0, &mr, NULL));
		writes = 0;
		thread = thread_start(write_until_refused, members[i % 2]);
		while (writes < 2)
			sleep_ms(1);
		MUST(fi_close(&mr->fid));
		CHECK_EQ(target[0], 1);
		target[0] = 0;
		MUST(pthread_join(thread, NULL));
		CHECK_EQ(target[0], 0);
	}
}

static void a_closed_region_is_out_of_every_workers_reach(void **state)
{
	run_both_ways(close_under_writes);
}

/* The answer to each read has to come from the other member's worker. */
static void read_from_another_member(struct node *node)
{
	struct member *self = member_open(node, NULL);
	struct member *other = member_open(node, NULL);
	struct pollfd queue = {.events = POLLIN};
	struct fid *fid = &self->cq->fid;
	uint8_t *in = scratch(LARGE_LEN);

	node_expose(node, pattern(LARGE_LEN, 1), LARGE_LEN, ACCESS_REMOTE, KEY);
	MUST(fi_control(fid, FI_GETWAIT, &queue.fd));
	for (int i = 0; i < 12; i++) {
		/* Long enough for a worker to be left to its keeper. */
		if (i % 4 == 0)
			sleep_ms(20);
		memset(in, 0, LARGE_LEN);
		MUST(fi_read(self->ep, in, LARGE_LEN, NULL, other->addr, 0, KEY,
			     NULL));
		self->sleeps = i % 3 == 1;
		if (i % 3 == 2 && !fi_trywait(node->fabric, &fid, 1))
			CHECK_EQ(poll(&queue, 1, -1), 1);
		member_await(self, 1);
		CHECK_PATTERN(in, LARGE_LEN, 1);
	}
}

static void use_socket_addresses(struct fi_info *hints)
{
	hints->addr_format = FI_SOCKADDR_IN;
}

/* With a socket address, a member takes its FEP along to its worker. */
static void wait_on_one_queue(int rank)
{
	read_from_another_member(node_open_bare(&(struct node_options){0}));
	node_close_all();
	read_from_another_member(node_open_bare(
		&(struct node_options){.edit_hints = use_socket_addresses}));
}

static void a_worker_whose_queue_is_not_read_still_serves(void **state)
{
	run_both_ways(wait_on_one_queue);
}

/* The polls keep the keepers away, so only they can notice the message. */
static void poll_through_silences(int rank)
{
	struct node *node = node_open_bare(&(struct node_options){0});
	struct member *members[] = {member_open(node, NULL),
				    member_open(node, NULL)};

	for (int i = 0; i < 4; i++) {
		for (uint64_t end_ns = now_ns() + 30 * UET_MS;
		     now_ns() < end_ns;) {
			CHECK_EQ(fi_cq_read(members[0]->cq, NULL, 0),
				 -FI_EAGAIN);
			CHECK_EQ(fi_cq_read(members[1]->cq, NULL, 0),
				 -FI_EAGAIN);
		}
		member_exchange(members[i / 2], members[1 - i / 2]);
	}
}

static void a_worker_that_was_long_quiet_hears_the_next_message(void **state)
{
	run_both_ways(poll_through_silences);
}

SUITE(workers, SUITE_PAIR, TEST(threads_with_a_domain_each_share_no_lock),
      TEST(nor_do_threads_in_one_domain),
      TEST(workers_share_addresses_regions_and_counters),
      TEST(a_closed_region_is_out_of_every_workers_reach),
      TEST(a_worker_whose_queue_is_not_read_still_serves),
      TEST(a_worker_that_was_long_quiet_hears_the_next_message))
