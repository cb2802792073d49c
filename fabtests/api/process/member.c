/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens members, and waits on their queues. */
#include "member.h"

#include <sched.h>

size_t count_cpus(void)
{
	cpu_set_t cpus;

	MUST(sched_getaffinity(0, sizeof(cpus), &cpus));
	return CPU_COUNT(&cpus);
}

void need_two_cpus(void)
{
	if (count_cpus() < 2)
		skip_because("a process with one CPU has one worker");
}

struct node *node_open_bare(const struct node_options *options)
{
	struct node *node = node_open(options);

	MUST(fi_close(&node->ep->fid));
	node->ep = NULL;
	return node;
}

struct member *member_create(struct node *node, struct fid_cq *cq)
{
	struct fi_cq_attr attr = {.format = FI_CQ_FORMAT_CONTEXT,
				  .wait_obj = FI_WAIT_FD};
	struct member *member = scratch(sizeof(*member));

	*member = (struct member){
		.node = node, .cq = cq, .addr = FI_ADDR_NOTAVAIL};
	if (!cq) {
		MUST(fi_cq_open(node->domain, &attr, &member->cq, NULL));
		node_own(node, &member->cq->fid);
	}
	MUST(fi_endpoint(node->domain, node->info, &member->ep, NULL));
	node_own(node, &member->ep->fid);
	return member;
}

void member_name(struct member *member)
{
	size_t len = sizeof(member->name);

	MUST(fi_getname(&member->ep->fid, &member->name, &len));
	member->addr = node_insert(member->node, &member->name);
}

void member_enable(struct member *member)
{
	MUST(fi_ep_bind(member->ep, &member->node->av->fid, 0));
	MUST(fi_ep_bind(member->ep, &member->cq->fid, FI_TRANSMIT | FI_RECV));
	MUST(fi_enable(member->ep));
}

struct member *member_open(struct node *node, struct fid_cq *cq)
{
	struct member *member = member_create(node, cq);

	member_enable(member);
	member_name(member);
	return member;
}

int member_next(struct member *member, void **context, fi_addr_t *source)
{
	struct fi_cq_err_entry error = {0};
	struct fi_cq_entry entry;
	ssize_t ret;

	/* run_bounded() ends a wait that is in vain. */
	do
		ret = member->sleeps
			      ? fi_cq_sreadfrom(member->cq, &entry, 1, source,
						NULL, -1)
			      : fi_cq_readfrom(member->cq, &entry, 1, source);
	while (ret == -FI_EAGAIN && !sched_yield());
	if (ret == 1) {
		*context = entry.op_context;
		return 0;
	}
	CHECK_EQ(fi_cq_readerr(member->cq, &error, 0), 1);
	*context = error.op_context;
	return error.err;
}

void member_await(struct member *member, int count)
{
	fi_addr_t source;
	void *context;

	while (count--)
		MUST(member_next(member, &context, &source));
}

void member_exchange(struct member *from, struct member *to)
{
	uint64_t out = now_ns(), in = 0;

	MUST(fi_recv(to->ep, &in, sizeof(in), NULL, FI_ADDR_UNSPEC, NULL));
	MUST(fi_send(from->ep, &out, sizeof(out), NULL, to->addr, NULL));
	member_await(to, 1);
	member_await(from, 1);
	CHECK_EQ(in, out);
}
