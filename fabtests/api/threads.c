/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Random calls on the same objects from many threads, with the keeper awake. */
#include <pthread.h>
#include <stdatomic.h>

#include "harness/suite.h"

#define THREADS 8
#define MAX_LEN (100 * UET_KIB)
#define SUM_KEY 1000

#define KEY_DIGITS \
	"123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef\n"
#define KEYS                                                  \
	"format = 1\nsdi = 3\nsend = %u\nkey0 = a" KEY_DIGITS \
	"key1 = b" KEY_DIGITS

/* Of a's writes and atomics, and of what the threads count themselves. */
static struct fid_cntr *written, *added;
static bool secure;

/* Any thread may read another's completion. */
struct ticket {
	atomic_int result; /* 0 while pending, else 1 + the error number */
};

struct worker {
	pthread_t thread;
	uint64_t id, additions, counts;
	struct uet_rng rng;
	struct node *from, *to;
	uint8_t out[MAX_LEN], in[MAX_LEN], exposed[MAX_LEN];
};

static void read_queue(struct fid_cq *cq, bool block)
{
	struct fi_cq_tagged_entry entry;
	struct fi_cq_err_entry error = {0};
	ssize_t ret = block ? fi_cq_sread(cq, &entry, 1, NULL, 1)
			    : fi_cq_read(cq, &entry, 1);
	struct ticket *ticket;

	if (ret == 1)
		ticket = entry.op_context;
	else if (ret == -FI_EAVAIL && fi_cq_readerr(cq, &error, 0) == 1)
		ticket = error.op_context;
	else
		return;
	CHECK_EQ(atomic_exchange(&ticket->result, 1 + error.err), 0);
}

static int await(struct ticket *ticket, struct fid_cq *cq)
{
	uint64_t deadline_ns = now_ns() + PATIENCE_NS;

	for (int turn = 0; !ticket->result; turn++) {
		CHECK(now_ns() < deadline_ns);
		read_queue(cq, turn > 3);
	}
	return atomic_exchange(&ticket->result, 0) - 1;
}

static size_t fill_out(struct worker *self)
{
	size_t len = uet_rng_below(&self->rng, MAX_LEN) >>
		     uet_rng_below(&self->rng, 12);

	pattern_fill(self->out, len, uet_rng_next(&self->rng));
	return len;
}

static void send_message(struct worker *self)
{
	struct ticket tx = {0}, rx = {0};
	size_t len = fill_out(self);

	MUST(fi_tsend(self->from->ep, self->out, len, NULL, self->from->peer,
		      self->id, &tx));
	MUST(fi_trecv(self->to->ep, self->in, len, NULL, self->to->peer,
		      self->id, 0, &rx));
	MUST(await(&rx, self->to->rx_cq));
	MUST(await(&tx, self->from->tx_cq));
	MUST(memcmp(self->in, self->out, len));
}

static void write_and_read(struct worker *self)
{
	struct ticket ticket = {0};
	size_t len = fill_out(self);
	struct fid_mr *mr;

	MUST(fi_mr_reg(self->to->domain, self->exposed, MAX_LEN, ACCESS_REMOTE,
		       0, self->id, 0, &mr, NULL));
	MUST(fi_write(self->from->ep, self->out, len, NULL, self->from->peer, 0,
		      self->id, &ticket));
	MUST(await(&ticket, self->from->tx_cq));
	MUST(fi_read(self->from->ep, self->in, len, NULL, self->from->peer, 0,
		     self->id, &ticket));
	MUST(await(&ticket, self->from->tx_cq));
	MUST(fi_close(&mr->fid));
	MUST(memcmp(self->in, self->out, len));
}

/* The read may win or lose, but the memory is ours once the region closes. */
static void close_a_region_in_use(struct worker *self)
{
	struct ticket ticket = {0};
	struct fid_mr *mr;

	MUST(fi_mr_reg(self->to->domain, self->exposed, MAX_LEN, ACCESS_REMOTE,
		       0, self->id, 0, &mr, NULL));
	MUST(fi_read(self->from->ep, self->in, MAX_LEN, NULL, self->from->peer,
		     0, self->id, &ticket));
	read_queue(self->to->rx_cq, false);
	MUST(fi_close(&mr->fid));
	memset(self->exposed, 0, MAX_LEN);
	await(&ticket, self->from->tx_cq);
}

static void add(struct worker *self)
{
	struct ticket ticket = {0};
	uint64_t one = 1;

	MUST(fi_atomic(self->from->ep, &one, 1, NULL, self->from->peer, 0,
		       SUM_KEY, FI_UINT64, FI_SUM, &ticket));
	MUST(await(&ticket, self->from->tx_cq));
	self->additions++;
}

static void cancel(struct worker *self)
{
	struct ticket ticket = {0};

	MUST(fi_recv(self->to->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, &ticket));
	MUST(fi_cancel(&self->to->ep->fid, &ticket));
	CHECK_EQ(await(&ticket, self->to->rx_cq), FI_ECANCELED);
}

/* A short-lived endpoint on a's queues, which b inserts and removes. */
static void visit(struct worker *self)
{
	struct ticket rx = {0};
	struct name name;
	size_t len = sizeof(name);
	struct fid_ep *ep;
	fi_addr_t addr;

	MUST(fi_endpoint(a->domain, a->info, &ep, NULL));
	MUST(fi_ep_bind(ep, &a->av->fid, 0));
	MUST(fi_ep_bind(ep, &a->tx_cq->fid, FI_TRANSMIT | FI_RECV));
	MUST(fi_enable(ep));
	MUST(fi_getname(&ep->fid, &name, &len));
	addr = node_insert(b, &name);
	MUST(fi_trecv(b->ep, NULL, 0, NULL, addr, self->id, 0, &rx));
	MUST(fi_tinject(ep, NULL, 0, a->peer, self->id));
	MUST(fi_close(&ep->fid));
	MUST(await(&rx, b->rx_cq));
	MUST(fi_av_remove(b->av, &addr, 1, 0));
}

/* A domain comes and goes on our worker, with a FEP if the pair is secure. */
static void open_a_domain(struct worker *self)
{
	struct fi_info *info = fi_dupinfo(a->info);
	struct fid_domain *domain;
	struct fid_ep *ep;

	MUST(fi_domain(a->fabric, info, &domain, NULL));
	MUST(fi_endpoint(domain, info, &ep, NULL));
	MUST(fi_close(&ep->fid));
	MUST(fi_close(&domain->fid));
	fi_freeinfo(info);
}

/* A queue and a counter that live for one wait. */
static void wait_briefly(struct worker *self)
{
	struct fi_cntr_attr cntr_attr = {.wait_obj = FI_WAIT_UNSPEC};
	struct fi_cq_attr cq_attr = {.wait_obj = FI_WAIT_FD};
	struct fi_cq_entry entry;
	struct fid_cntr *cntr;
	struct fid_cq *cq;
	struct fid *fid;

	MUST(fi_cq_open(self->to->domain, &cq_attr, &cq, NULL));
	MUST(fi_cntr_open(self->to->domain, &cntr_attr, &cntr, NULL));
	fid = &cq->fid;
	MUST(fi_trywait(self->to->fabric, &fid, 1));
	CHECK_EQ(fi_cq_sread(cq, &entry, 1, NULL, 0), -FI_EAGAIN);
	CHECK_EQ(fi_cntr_wait(cntr, 1, 1), -FI_ETIMEDOUT);
	MUST(fi_close(&cntr->fid));
	MUST(fi_close(&cq->fid));
}

static void count(struct worker *self)
{
	uint64_t before = fi_cntr_read(written);

	MUST(fi_cntr_add(added, 1));
	MUST(fi_cntr_wait(added, ++self->counts, -1));
	self->from = a;
	add(self);
	MUST(fi_cntr_wait(written, before + 1, -1));
}

/* The table grows and shrinks under the lookups of others. */
static void insert_and_remove(struct worker *self)
{
	struct fid_ep *eps[8];
	fi_addr_t addrs[UET_COUNT_OF(eps)];

	for (size_t i = 0; i < UET_COUNT_OF(eps); i++) {
		struct name name;
		size_t len = sizeof(name);

		MUST(fi_endpoint(a->domain, a->info, &eps[i], NULL));
		MUST(fi_getname(&eps[i]->fid, &name, &len));
		addrs[i] = node_insert(b, &name);
	}
	MUST(fi_av_remove(b->av, addrs, UET_COUNT_OF(addrs), 0));
	for (size_t i = 0; i < UET_COUNT_OF(eps); i++)
		MUST(fi_close(&eps[i]->fid));
}

static int set_keys(struct fid_domain *domain, unsigned int send_index)
{
	struct fi_uet_tss_ops *ops;
	char text[256];

	MUST(fi_open_ops(&domain->fid, FI_UET_TSS_OPS, 0, (void **) &ops,
			 NULL));
	return ops->set_keys(domain, text,
			     snprintf(text, sizeof(text), KEYS, send_index));
}

/* Both ends hold both keys, so either may seal. */
static void rotate_keys(struct worker *self)
{
	if (secure)
		MUST(set_keys(self->from->domain,
			      uet_rng_below(&self->rng, 2)));
}

static int count_peer(const struct fi_uet_peer_stats *peer,
		      const struct fi_uet_path_stats *path, void *peers)
{
	*(size_t *) peers += !path;
	return 0;
}

static void read_stats(struct worker *self)
{
	struct fi_uet_stats_ops *ops;
	size_t peers = 0;

	send_message(self);
	if (!provider_is_uet())
		return;
	MUST(fi_open_ops(&self->from->ep->fid, FI_UET_STATS_OPS, 0,
			 (void **) &ops, NULL));
	MUST(ops->walk(self->from->ep, count_peer, &peers));
	CHECK(peers && node_stat(self->from, "tx_packets"));
}

static void ask(struct worker *self)
{
	struct fi_info *info;

	MUST(fi_getinfo(API_VERSION, NULL, NULL, 0, a->info, &info));
	fi_freeinfo(info);
	/* Long enough for the keeper to take over, if all threads pause. */
	sleep_ms(2);
}

typedef void step_fn(struct worker *self);

static void *work(void *argument)
{
	static step_fn *const steps[] = {
		send_message,
		send_message,
		send_message,
		write_and_read,
		close_a_region_in_use,
		add,
		cancel,
		visit,
		open_a_domain,
		wait_briefly,
		count,
		insert_and_remove,
		rotate_keys,
		read_stats,
		ask,
	};
	struct worker *self = argument;

	for (size_t i = 0; i < sized(300, 20000); i++) {
		bool forward = uet_rng_below(&self->rng, 2);

		self->from = forward ? a : b;
		self->to = forward ? b : a;
		steps[uet_rng_below(&self->rng, UET_COUNT_OF(steps))](self);
	}
	return NULL;
}

static void prepare(struct node *node)
{
	if (secure) {
		/* Keys must come before the domain's first endpoint. */
		MUST(fi_close(&node->ep->fid));
		MUST(set_keys(node->domain, 0));
		MUST(fi_endpoint(node->domain, node->info, &node->ep, NULL));
		MUST(fi_ep_bind(node->ep, &node->av->fid, 0));
		MUST(fi_ep_bind(node->ep, &node->tx_cq->fid, FI_TRANSMIT));
		MUST(fi_ep_bind(node->ep, &node->rx_cq->fid, FI_RECV));
	}
	if (!written)
		written = node_counter(node, FI_WRITE);
}

static void run_workers(void)
{
	struct worker *workers = scratch(THREADS * sizeof(*workers));
	/* Atomic, as ThreadSanitizer cannot see the order that packets give. */
	_Atomic uint64_t *sums = scratch(2 * sizeof(*sums));
	uint64_t additions = 0, counts = 0;

	written = NULL;
	PAIR(.wait = FI_WAIT_UNSPEC, .raw = true, .before_enable = prepare);
	added = node_counter(b, 0);
	node_expose(a, (void *) &sums[0], 8, ACCESS_REMOTE, SUM_KEY);
	node_expose(b, (void *) &sums[1], 8, ACCESS_REMOTE, SUM_KEY);
	for (size_t i = 0; i < THREADS; i++) {
		workers[i].id = workers[i].rng.state = i;
		MUST(pthread_create(&workers[i].thread, NULL, work,
				    &workers[i]));
	}
	for (size_t i = 0; i < THREADS; i++) {
		pthread_join(workers[i].thread, NULL);
		additions += workers[i].additions;
		counts += workers[i].counts;
	}
	CHECK_EQ(sums[0] + sums[1], additions);
	CHECK_EQ(fi_cntr_read(added), counts);
}

static void random_calls_from_many_threads(void **state)
{
	secure = false;
	run_workers();
}

static void the_same_while_keys_rotate(void **state)
{
	if (!provider_is_uet())
		skip_because("only uet has these keys");
	if (getenv("FI_UET_STRICT"))
		skip_because("it opens a second FEP on one address");
	secure = true;
	run_workers();
}

SUITE(threads, SUITE_PAIR, TEST(random_calls_from_many_threads),
      TEST(the_same_while_keys_rotate))
