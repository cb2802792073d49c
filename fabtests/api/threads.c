/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Random calls on the same objects from many threads, with the keeper awake. */
#include <pthread.h>
#include <stdatomic.h>

#include "harness/suite.h"

#define THREADS 8
#define MAX_LEN (100 * UET_KIB)
#define SUM_KEY 1000

/* Any thread may read another's completion. */
struct ticket {
	atomic_int result; /* 0 while pending, else 1 + the error number */
};

struct worker {
	pthread_t thread;
	uint64_t id, additions;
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

static void random_calls_from_many_threads(void **state)
{
	struct worker *workers = scratch(THREADS * sizeof(*workers));
	uint64_t *sums = scratch(2 * sizeof(*sums)), additions = 0;

	PAIR(.wait = FI_WAIT_UNSPEC, .raw = true);
	node_expose(a, &sums[0], 8, ACCESS_REMOTE, SUM_KEY);
	node_expose(b, &sums[1], 8, ACCESS_REMOTE, SUM_KEY);
	for (size_t i = 0; i < THREADS; i++) {
		workers[i].id = workers[i].rng.state = i;
		MUST(pthread_create(&workers[i].thread, NULL, work,
				    &workers[i]));
	}
	for (size_t i = 0; i < THREADS; i++) {
		pthread_join(workers[i].thread, NULL);
		additions += workers[i].additions;
	}
	CHECK_EQ(sums[0] + sums[1], additions);
}

SUITE(threads, SUITE_PAIR, TEST(random_calls_from_many_threads))
