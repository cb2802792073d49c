/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls by which Mercury makes, serves and gives up on remote calls. */
#include <netinet/in.h>
#include <signal.h>

#include "harness/suite.h"

#define REQUEST_LEN 4096
#define USER_ID 0xfeed
#define KEY 1

static void ask_as_mercury(struct fi_info *hints)
{
	hints->addr_format = FI_SOCKADDR_IN;
	hints->tx_attr->op_flags = FI_INJECT_COMPLETE;
}

static struct node_options mercury = {
	.caps = FI_MSG | FI_TAGGED | FI_RMA | FI_DIRECTED_RECV | FI_MULTI_RECV |
		FI_SOURCE | FI_SOURCE_ERR | FI_AV_USER_ID,
	.unordered = true,
	.edit_hints = ask_as_mercury,
};

static void a_server_learns_a_client_from_its_request(void **state)
{
	struct node *client = node_open(&mercury),
		    *server = node_open(&mercury);
	uint8_t *in = scratch(REQUEST_LEN), *reply = scratch(8);
	struct name name = {0};
	struct fi_cq_err_entry entry = {.err_data = name.bytes,
					.err_data_size = sizeof(name.bytes)};
	struct op *request = post_recv(server, in, REQUEST_LEN), *next;

	server->raw = true;
	client->peer = node_insert(client, &server->name);
	op_ok(post_send(client, pattern(REQUEST_LEN, 1), REQUEST_LEN));
	WAIT_UNTIL(fi_cq_read(server->rx_cq, NULL, 0) == -FI_EAVAIL);
	CHECK_EQ(fi_cq_readerr(server->rx_cq, &entry, 0), 1);
	CHECK(entry.err == FI_EADDRNOTAVAIL && entry.op_context == request);
	CHECK_EQ(entry.len, REQUEST_LEN);
	CHECK_PATTERN(in, REQUEST_LEN, 1);
	CHECK_EQ(entry.err_data_size, sizeof(struct sockaddr_in));
	MUST(memcmp(&name, &client->name, entry.err_data_size));

	server->raw = false;
	server->peer = USER_ID;
	CHECK_EQ(fi_av_insert(server->av, name.bytes, 1, &server->peer,
			      FI_AV_USER_ID, NULL),
		 1);
	op_ok(post_tsend(server, pattern(8, 2), 8, 7));
	op_ok(post_trecv(client, reply, 8, 7));
	CHECK_PATTERN(reply, 8, 2);
	next = post_recv(server, in, REQUEST_LEN);
	op_ok(post_send(client, reply, 8));
	op_ok(next);
	CHECK_EQ(next->source, USER_ID);
}

static void other_entries_keep_their_own_ids(void **state)
{
	fi_addr_t handle = USER_ID;
	struct op *receive;
	uint8_t byte = 0;

	PAIR(.caps = FI_MSG | FI_SOURCE);
	CHECK_EQ(fi_av_insert(b->av, b->name.bytes, 1, &handle, FI_AV_USER_ID,
			      NULL),
		 1);
	for (int i = 0; i < 100; i++)
		node_insert(b, &b->name);
	receive = post_recv(b, scratch(1), 1);
	op_ok(post_send(a, &byte, 1));
	op_ok(receive);
	CHECK_EQ(receive->source, b->peer);
}

static struct op *post_delivered(struct node *node, uint8_t *bytes, size_t len)
{
	struct iovec iov = {bytes, len};
	struct fi_msg msg = {&iov, NULL, 1, node->peer, OP(), 0};

	POST(fi_sendmsg(node->ep, &msg, FI_DELIVERY_COMPLETE));
	return msg.context;
}

static void cancel(struct node *node, struct op *op)
{
	MUST(fi_cancel(&node->ep->fid, op));
	CHECK_EQ(op_wait(op), FI_ECANCELED);
}

/* No call waits for the server, and each buffer is the client's again. */
static void give_up_on_each_kind(struct node *client)
{
	uint8_t *bytes = pattern(LARGE_LEN, 1);

	op_ok(post_send(client, bytes, REQUEST_LEN));
	cancel(client, post_trecv(client, bytes, 8, 7));
	cancel(client, post_delivered(client, bytes, REQUEST_LEN));
	cancel(client, post_tsend(client, bytes, LARGE_LEN, 8));
	cancel(client, post_write(client, bytes, LARGE_LEN, 0, KEY));
	cancel(client, post_read(client, bytes, LARGE_LEN, 0, KEY));
	memset(bytes, 0, LARGE_LEN);
	job_signal(1, SIGCONT);
	op_ok(post_delivered(client, pattern(8, 2), 8));
	CHECK(all_zero(bytes, LARGE_LEN));
}

static void pausing_server(int rank)
{
	struct node_options options = mercury;
	uint8_t *in = scratch(REQUEST_LEN), *region = pattern(LARGE_LEN, 1);
	struct node *node;

	options.unordered = false;
	node = job_connect(&options, !rank);
	node_expose(node, region, LARGE_LEN, ACCESS_REMOTE, KEY);
	job_barrier(1);
	if (!rank) {
		op_ok(post_write(node, region, LARGE_LEN, 0, KEY));
		op_ok(post_delivered(node, region, REQUEST_LEN));
		job_signal(1, SIGSTOP);
		sleep_ms(100);
		give_up_on_each_kind(node);
	}
	/* A cancelled request may or may not come, but never with other bytes.
	 */
	while (rank && op_ok(post_recv(node, in, REQUEST_LEN))->len != 8)
		CHECK_PATTERN(in, REQUEST_LEN, 1);
	job_barrier(2);
	CHECK_PATTERN(region, LARGE_LEN, 1);
}

static void calls_to_a_stopped_server_can_be_cancelled(void **state)
{
	job_run(2, pausing_server);
}

static void dying_server(int rank)
{
	struct node *node = job_connect(&mercury, !rank);
	uint8_t *bytes = scratch(LARGE_LEN);
	struct op *read;

	node_expose(node, bytes, LARGE_LEN, ACCESS_REMOTE, KEY);
	job_barrier(1);
	op_ok(post_read(node, bytes, 8, 8, KEY));
	job_barrier(2);
	if (rank)
		job_die();
	job_await_exit(1);
	op_ok(post_send(node, bytes, REQUEST_LEN));
	read = post_read(node, bytes, LARGE_LEN, 0, KEY);
	/* It may fail meanwhile, which the client has yet to read. */
	sleep_ms(50);
	cancel(node, read);
	CHECK_EQ(node->events_added, 0);
}

static void calls_to_a_dead_server_end_as_cancelled(void **state)
{
	job_run(2, dying_server);
}

SUITE(mercury, SUITE_OTHER, TEST(calls_to_a_stopped_server_can_be_cancelled),
      TEST(calls_to_a_dead_server_end_as_cancelled),
      TEST(a_server_learns_a_client_from_its_request),
      TEST(other_entries_keep_their_own_ids))
