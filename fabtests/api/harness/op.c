/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Posting operations and waiting for them. */
#include <sched.h>

#include "node.h"

const size_t test_lengths[] = {
	0,
	1,
	7,
	16,
	17,
	255,
	1023,
	1024,
	1025,
	1400,
	4095,
	4096,
	4097,
	8192,
	9217,
	20000,
	EAGER_LEN - 1,
	EAGER_LEN,
	EAGER_LEN + 1,
	LARGE_LEN,
	2 * UET_MIB + 3,
};
const size_t test_length_count = UET_COUNT_OF(test_lengths);

static struct op *op_for(struct node *node, void *context)
{
	struct op *op = context;

	if (!op) {
		CHECK_BELOW(node->events_added - node->events_taken,
			    NODE_MAX_EVENTS);
		op = &node->events[node->events_added++ % NODE_MAX_EVENTS];
		*op = (struct op){.place = HERE};
	}
	if (op->done)
		fail_at(op->place, "the operation completed twice");
	op->done = true;
	return op;
}

static void file_error(struct node *node, struct fid_cq *cq)
{
	/* Later API versions have a longer entry than our headers know. */
	union {
		struct fi_cq_err_entry entry;
		uint8_t room[128];
	} error = {.room = {0}};
	const char *text;
	char buffer[256];
	struct op *op;

	CHECK_EQ(fi_cq_readerr(cq, &error.entry, 0), 1);
	CHECK(error.entry.err > 0);
	op = op_for(node, error.entry.op_context);
	op->entry = error.entry;
	text = fi_cq_strerror(cq, error.entry.prov_errno, error.entry.err_data,
			      buffer, sizeof(buffer));
	snprintf(op->error_text, sizeof(op->error_text), "%s", text);
}

static bool poll_queue(struct node *node, struct fid_cq *cq)
{
	struct fi_cq_tagged_entry entries[16];
	fi_addr_t sources[UET_COUNT_OF(entries)];
	ssize_t count = fi_cq_readfrom(
		cq, entries, node->raw ? 0 : UET_COUNT_OF(entries), sources);

	if (count == -FI_EAGAIN || node->raw)
		return false;
	if (count == -FI_EAVAIL) {
		file_error(node, cq);
		return true;
	}
	CHECK(count > 0);
	for (ssize_t i = 0; i < count; i++) {
		struct op *op = op_for(node, entries[i].op_context);

		memcpy(&op->entry, &entries[i], sizeof(entries[i]));
		op->source = sources[i];
	}
	return true;
}

bool node_poll(struct node *node)
{
	bool sent = poll_queue(node, node->tx_cq);

	return poll_queue(node, node->rx_cq) || sent;
}

/* Sleeps when little happens: there may be many more ranks than cores. */
void wait_turn(struct waiter *waiter)
{
	bool active = false;

	if (!waiter->deadline_ns)
		waiter->deadline_ns = now_ns() + PATIENCE_NS;
	for (struct node *node = open_nodes; node; node = node->next)
		active |= node_poll(node);
	if (now_ns() > waiter->deadline_ns)
		fail_at(waiter->place, "waited in vain");
	if (active)
		waiter->turns = 0;
	else if (++waiter->turns > 30)
		usleep(UET_MIN(20 * (waiter->turns - 30), 5000));
}

void settle_ms(unsigned int ms)
{
	uint64_t end_ns = now_ns() + ms * UET_MS;

	WAIT_UNTIL(now_ns() >= end_ns);
}

struct op *op_new(struct place place)
{
	struct op *op = scratch(sizeof(*op));

	op->place = place;
	return op;
}

int op_wait(struct op *op)
{
	struct waiter waiter = {.place = op->place};

	while (!op->done)
		wait_turn(&waiter);
	return op->entry.err;
}

const struct fi_cq_err_entry *op_ok(struct op *op)
{
	if (op_wait(op))
		fail_at(op->place, "the operation failed: %s: %s",
			fi_strerror(op->entry.err), op->error_text);
	return &op->entry;
}

struct op *node_next_event(struct node *node)
{
	WAIT_UNTIL(node->events_taken < node->events_added);
	return &node->events[node->events_taken++ % NODE_MAX_EVENTS];
}

struct op *post_send(struct node *node, const void *bytes, size_t len)
{
	struct op *op = OP();

	POST(fi_send(node->ep, bytes, len, NULL, node->peer, op));
	return op;
}

struct op *post_recv(struct node *node, void *bytes, size_t len)
{
	struct op *op = OP();

	POST(fi_recv(node->ep, bytes, len, NULL, FI_ADDR_UNSPEC, op));
	return op;
}

struct op *post_tsend(struct node *node, const void *bytes, size_t len,
		      uint64_t tag)
{
	struct op *op = OP();

	POST(fi_tsend(node->ep, bytes, len, NULL, node->peer, tag, op));
	return op;
}

struct op *post_trecv(struct node *node, void *bytes, size_t len, uint64_t tag)
{
	struct op *op = OP();

	POST(fi_trecv(node->ep, bytes, len, NULL, FI_ADDR_UNSPEC, tag, 0, op));
	return op;
}

struct op *post_write(struct node *node, const void *bytes, size_t len,
		      uint64_t offset, uint64_t key)
{
	struct op *op = OP();

	POST(fi_write(node->ep, bytes, len, NULL, node->peer, offset, key, op));
	return op;
}

struct op *post_read(struct node *node, void *bytes, size_t len,
		     uint64_t offset, uint64_t key)
{
	struct op *op = OP();

	POST(fi_read(node->ep, bytes, len, NULL, node->peer, offset, key, op));
	return op;
}

struct op *post_fetch_add(struct node *node, uint64_t addend, uint64_t *old,
			  uint64_t offset, uint64_t key)
{
	uint64_t *operand = scratch(sizeof(*operand));
	struct op *op = OP();

	*operand = addend;
	POST(fi_fetch_atomic(node->ep, operand, 1, NULL, old, NULL, node->peer,
			     offset, key, FI_UINT64, FI_SUM, op));
	return op;
}

struct op *post_trecv_flags(struct node *node, struct op *op, void *bytes,
			    size_t len, uint64_t tag, uint64_t flags)
{
	struct iovec iov = {bytes, len};
	struct fi_msg_tagged msg = {.msg_iov = &iov,
				    .iov_count = bytes != NULL,
				    .addr = FI_ADDR_UNSPEC,
				    .tag = tag,
				    .context = op};

	op->done = false;
	op->entry.err = 0;
	POST(fi_trecvmsg(node->ep, &msg, flags));
	return op;
}

struct op *await_arrival(struct node *node, uint64_t tag, uint64_t flags)
{
	struct op *op = OP();

	WAIT_UNTIL(op_wait(post_trecv_flags(node, op, NULL, 0, tag,
					    FI_PEEK | FI_COMPLETION | flags)) !=
		   FI_ENOMSG);
	op_ok(op);
	return op;
}

void exchange(struct node *from, struct node *to, size_t len)
{
	uint8_t *in = scratch(len);
	struct op *rx = post_recv(to, in, len);

	op_ok(post_send(from, pattern(len, len), len));
	CHECK_EQ(op_ok(rx)->len, len);
	CHECK_PATTERN(in, len, len);
}
