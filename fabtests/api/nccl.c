/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls that the NCCL plugin (aws-ofi-nccl) makes, in its two protocols. */
#include "harness/suite.h"

#define COMM (FI_LOCAL_COMM | FI_REMOTE_COMM)
#define MR_OFFER                                                            \
	(FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | \
	 FI_MR_ENDPOINT | FI_MR_HMEM)
#define IN_FLIGHT 4

static const size_t lengths[] = {0, 4, 8192, 512 * UET_KIB, 16 * UET_MIB};

/* The receiver's invitation to write. */
struct control {
	uint64_t address, key;
};

static void ask_for_low_latency(struct fi_info *hints)
{
	hints->tx_attr->tclass = FI_TC_LOW_LATENCY;
}

/* Even host buffers are registered. */
static struct fid_mr *register_buffer(struct node *node, void *bytes,
				      size_t len)
{
	struct iovec iov = {bytes, len};
	struct fi_mr_attr attr = {.mr_iov = &iov,
				  .iov_count = 1,
				  .access = FI_SEND | FI_RECV | FI_READ |
					    FI_WRITE | ACCESS_REMOTE,
				  .requested_key = node->owned_count,
				  .iface = FI_HMEM_SYSTEM};
	struct fid_mr *mr;

	MUST(fi_mr_regattr(node->domain, &attr, 0, &mr));
	node_own(node, &mr->fid);
	if (node->info->domain_attr->mr_mode & FI_MR_ENDPOINT) {
		MUST(fi_mr_bind(mr, &node->ep->fid, 0));
		MUST(fi_mr_enable(mr));
	}
	return mr;
}

static struct control expose(struct node *node, void *bytes, size_t len)
{
	bool virtual = node->info->domain_attr->mr_mode & FI_MR_VIRT_ADDR;

	return (struct control){virtual ? (uintptr_t) bytes : 0,
				fi_mr_key(register_buffer(node, bytes, len))};
}

/* The listener learns its peer's address from a set-up endpoint's message. */
static void connect_pair(struct node_options *options)
{
	struct node *setup;
	struct name name;
	struct iovec iov = {&name, sizeof(name)};
	struct fi_msg msg = {&iov, NULL, 1, FI_ADDR_UNSPEC, NULL, 0};

	options->mr_mode = MR_OFFER;
	/* The plugin opens a domain, closes it, and opens another. */
	pair_open(options);
	node_close_all();
	pair_open(options);
	MUST(fi_av_remove(b->av, &b->peer, 1, 0));
	setup = node_open_beside_a();
	setup->peer = node_insert(setup, &b->name);
	msg.context = OP();
	POST(fi_recvmsg(b->ep, &msg, FI_MORE));
	op_ok(post_send(setup, &a->name, sizeof(a->name)));
	op_ok(msg.context);
	b->peer = node_insert(b, &name);
}

/* To flush a GPU's memory, the plugin reads from its own address. */
static void flush(uint8_t *bytes)
{
	struct control own = expose(b, bytes, 4);
	uint8_t *copy = scratch(4);
	struct op *op = OP();
	fi_addr_t self = node_insert(b, &b->name);
	void *desc = fi_mr_desc(register_buffer(b, copy, 4));

	POST(fi_read(b->ep, copy, 4, desc, self, own.address, own.key, op));
	op_ok(op);
	MUST(memcmp(copy, bytes, 4));
}

static void sendrecv_batch(size_t len)
{
	struct op *tx[IN_FLIGHT], *rx[IN_FLIGHT];
	uint8_t *in[IN_FLIGHT];

	for (size_t i = 0; i < IN_FLIGHT; i++) {
		uint8_t *out = pattern(len, i);
		void *desc = fi_mr_desc(register_buffer(a, out, len));

		tx[i] = OP();
		POST(fi_tsend(a->ep, out, len, desc, a->peer, 1, tx[i]));
		in[i] = scratch(len + 4096);
		desc = fi_mr_desc(register_buffer(b, in[i], len + 4096));
		rx[i] = OP();
		POST(fi_trecv(b->ep, in[i], len + 4096, desc, FI_ADDR_UNSPEC, 1,
			      0, rx[i]));
	}
	for (size_t i = 0; i < IN_FLIGHT; i++) {
		op_ok(tx[i]);
		CHECK_EQ(op_ok(rx[i])->len, len);
		CHECK_PATTERN(in[i], len, i);
	}
	flush(in[0]);
}

static void sendrecv_protocol(void **state)
{
	struct node_options options = {.caps = FI_MSG | FI_TAGGED | FI_RMA |
					       FI_HMEM | COMM};

	connect_pair(&options);
	for (size_t i = 0; i < UET_COUNT_OF(lengths); i++)
		sendrecv_batch(lengths[i]);
}

/* b invites by a write to a's mailbox; a answers by writes with CQ data. */
static void rdma_batch(struct node *control, size_t len)
{
	struct control *mailbox = scratch(IN_FLIGHT * sizeof(*mailbox));
	struct control *offers = scratch(IN_FLIGHT * sizeof(*offers));
	struct control box = expose(control, mailbox, IN_FLIGHT * sizeof(box));
	uint8_t *in[IN_FLIGHT];
	struct op *tx[IN_FLIGHT];

	for (size_t i = 0; i < IN_FLIGHT; i++) {
		uint8_t *out = pattern(len, i);
		void *desc = fi_mr_desc(register_buffer(a, out, len));

		in[i] = scratch(len + 4);
		offers[i] = expose(b, in[i], len + 4);
		op_ok(post_write(b, &offers[i], sizeof(box),
				 box.address + i * sizeof(box), box.key));
		tx[i] = OP();
		POST(fi_writedata(a->ep, out, len, desc, i, a->peer,
				  mailbox[i].address, mailbox[i].key, tx[i]));
	}
	for (size_t i = 0; i < IN_FLIGHT; i++) {
		const struct fi_cq_err_entry *event = op_ok(node_next_event(b));

		CHECK(event->data < IN_FLIGHT && in[event->data]);
		CHECK_EQ(event->len, len);
		CHECK_PATTERN(in[event->data], len, event->data);
		flush(in[event->data]);
		in[event->data] = NULL;
		op_ok(tx[i]);
	}
}

static void rdma_protocol(void **state)
{
	struct node_options options = {.caps = FI_MSG | FI_RMA | FI_HMEM | COMM,
				       .unordered = true};
	struct node *control;

	connect_pair(&options);
	a->options.edit_hints = ask_for_low_latency;
	control = node_open_beside_a();
	b->peer = node_insert(b, &control->name);
	for (size_t i = 0; i < UET_COUNT_OF(lengths); i++)
		rdma_batch(control, lengths[i]);
}

SUITE(nccl, SUITE_PAIR, TEST(sendrecv_protocol), TEST(rdma_protocol))
