/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Endpoints and address vectors: fi_endpoint(3), fi_cm(3), fi_av(3). */
#include "harness/suite.h"

static void getname_reports_its_length(void **state)
{
	struct name name = {{0}};
	size_t len = 0;

	PAIR();
	CHECK_EQ(fi_getname(&a->ep->fid, NULL, &len), -FI_ETOOSMALL);
	CHECK(len >= 32 && len <= NAME_MAX_LEN);
	len = 8;
	CHECK_EQ(fi_getname(&a->ep->fid, name.bytes, &len), -FI_ETOOSMALL);
	CHECK(all_zero(name.bytes + 8, NAME_MAX_LEN - 8));
	MUST(fi_getname(&a->ep->fid, name.bytes, &len));
	MUST(memcmp(&name, &a->name, sizeof(name)));
}

static size_t name_len(void)
{
	size_t len = 0;

	fi_getname(&a->ep->fid, NULL, &len);
	return len;
}

static void a_table_hands_out_the_lowest_free_index(void **state)
{
	uint8_t names[3 * NAME_MAX_LEN];
	struct name found = {{0}};
	size_t len = sizeof(found);
	fi_addr_t addrs[3];

	PAIR();
	for (size_t i = 0; i < 3; i++)
		memcpy(names + i * name_len(), &node_open_beside_a()->name,
		       name_len());
	CHECK_EQ(fi_av_insert(b->av, names, 3, addrs, 0, NULL), 3);
	CHECK(addrs[0] == 1 && addrs[1] == 2 && addrs[2] == 3);
	MUST(fi_av_lookup(b->av, 2, &found, &len));
	CHECK_EQ(len, name_len());
	MUST(memcmp(&found, names + len, len));
	MUST(fi_av_remove(b->av, &addrs[1], 1, 0));
	CHECK(fi_av_lookup(b->av, 2, &found, &len) < 0);
	CHECK_EQ(fi_inject(b->ep, NULL, 0, 2), -FI_EINVAL);
	CHECK_EQ(node_insert(b, &b->name), 2);
}

static void a_bad_address_fails_alone(void **state)
{
	uint8_t names[2 * NAME_MAX_LEN];
	fi_addr_t addrs[2];
	int errors[2] = {-1, 0};

	PAIR();
	memcpy(names, &a->name, name_len());
	memset(names + name_len(), 0xee, name_len());
	CHECK_EQ(fi_av_insert(a->av, names, 2, addrs, FI_SYNC_ERR, errors), 1);
	CHECK(!errors[0] && errors[1] > 0);
	CHECK(addrs[0] != FI_ADDR_NOTAVAIL && addrs[1] == FI_ADDR_NOTAVAIL);
}

static void addresses_print_within_the_buffer(void **state)
{
	char *text = scratch(256);
	size_t len = 8;

	PAIR();
	fi_av_straddr(a->av, &b->name, text, &len);
	CHECK(len > 8 && len <= 256 && strlen(text) == 7);
	CHECK(fi_av_straddr(a->av, &b->name, text, &len) == text);
	CHECK_EQ(strlen(text) + 1, len);
}

static void removal_does_not_strand_an_operation(void **state)
{
	uint8_t *in = scratch(LARGE_LEN);
	struct op *tx;

	PAIR();
	tx = post_tsend(a, pattern(LARGE_LEN, 1), LARGE_LEN, 1);
	await_arrival(b, 1, 0);
	MUST(fi_av_remove(a->av, &a->peer, 1, 0));
	CHECK_EQ(op_ok(post_trecv(b, in, LARGE_LEN, 1))->len, LARGE_LEN);
	CHECK_PATTERN(in, LARGE_LEN, 1);
	op_ok(tx);
	CHECK_EQ(fi_inject(a->ep, NULL, 0, a->peer), -FI_EINVAL);
	a->peer = node_insert(a, &b->name);
	exchange(a, b, 100);
}

static void objects_in_use_refuse_to_close(void **state)
{
	PAIR();
	CHECK_EQ(fi_close(&a->tx_cq->fid), -FI_EBUSY);
	CHECK_EQ(fi_close(&a->av->fid), -FI_EBUSY);
	CHECK_EQ(fi_close(&a->domain->fid), -FI_EBUSY);
	CHECK_EQ(fi_close(&a->fabric->fid), -FI_EBUSY);
	exchange(a, b, 100);
}

static void enabling_needs_an_address_vector_and_queues(void **state)
{
	struct fid_ep *ep;

	PAIR();
	MUST(fi_endpoint(a->domain, a->info, &ep, NULL));
	node_own(a, &ep->fid);
	CHECK_EQ(fi_send(ep, NULL, 0, NULL, 0, NULL), -FI_EOPBADSTATE);
	MUST(fi_ep_bind(ep, &a->tx_cq->fid, FI_TRANSMIT | FI_RECV));
	CHECK_EQ(fi_enable(ep), -FI_ENOAV);
	CHECK(fi_ep_bind(ep, &a->rx_cq->fid, FI_RECV) < 0);
	MUST(fi_endpoint(a->domain, a->info, &ep, NULL));
	node_own(a, &ep->fid);
	MUST(fi_ep_bind(ep, &a->av->fid, 0));
	CHECK_EQ(fi_enable(ep), -FI_ENOCQ);
}

static void many_endpoints_share_queues_and_addresses(void **state)
{
	enum {
		COUNT = 100
	};
	size_t descriptors = count_descriptors();
	struct fid_ep *eps[COUNT];
	struct op *rx[COUNT];
	uint8_t *in = scratch(COUNT);

	PAIR();
	for (size_t i = 0; i < COUNT; i++) {
		MUST(fi_endpoint(a->domain, a->info, &eps[i], NULL));
		node_own(a, &eps[i]->fid);
		MUST(fi_ep_bind(eps[i], &a->av->fid, 0));
		MUST(fi_ep_bind(eps[i], &a->tx_cq->fid, FI_TRANSMIT | FI_RECV));
		MUST(fi_enable(eps[i]));
		rx[i] = OP();
		POST(fi_recv(eps[i], &in[i], 1, NULL, a->peer, rx[i]));
	}
	CHECK_BELOW(count_descriptors(), descriptors + COUNT);
	for (uint8_t i = COUNT; i-- > 0;) {
		struct name name;
		size_t len = sizeof(name);

		MUST(fi_getname(&eps[i]->fid, &name, &len));
		b->peer = node_insert(b, &name);
		POST(fi_inject(b->ep, &i, 1, b->peer));
		POST(fi_tinject(eps[i], NULL, 0, a->peer, i));
	}
	for (size_t i = 0; i < COUNT; i++) {
		op_ok(rx[i]);
		op_ok(post_trecv(b, NULL, 0, i));
		CHECK_EQ(in[i], i);
	}
}

static void closing_returns_every_resource(void **state)
{
	size_t descriptors, threads;

	PAIR();
	node_close_all();
	descriptors = count_descriptors();
	threads = count_threads();
	PAIR(.wait = FI_WAIT_FD);
	exchange(a, b, LARGE_LEN);
	node_close_all();
	CHECK_EQ(count_descriptors(), descriptors);
	WAIT_UNTIL(count_threads() <= threads);
}

static void unknown_options_are_refused_softly(void **state)
{
	bool value = false;
	size_t len = sizeof(value);

	PAIR();
	CHECK_EQ(fi_setopt(&a->ep->fid, FI_OPT_ENDPOINT, 1000, &value, len),
		 -FI_ENOPROTOOPT);
	CHECK_EQ(fi_getopt(&a->ep->fid, FI_OPT_ENDPOINT, 1000, &value, &len),
		 -FI_ENOPROTOOPT);
}

static void default_flags_can_be_changed(void **state)
{
	uint64_t flags = FI_TRANSMIT | FI_COMPLETION;

	PAIR(.cq_flags = FI_SELECTIVE_COMPLETION);
	MUST(fi_control(&a->ep->fid, FI_SETOPSFLAG, &flags));
	flags = FI_TRANSMIT;
	MUST(fi_control(&a->ep->fid, FI_GETOPSFLAG, &flags));
	CHECK(flags & FI_COMPLETION);
	op_ok(post_send(a, "x", 1));
}

/* The network may lose a datagram, so each is sent until one arrives. */
static struct op *send_datagram(size_t len, uint8_t *in, size_t room)
{
	struct op *rx = post_recv(b, in, room);

	for (int tries = 0; !rx->done; tries++) {
		struct op *tx = OP();

		CHECK_BELOW(tries, 20);
		POST(fi_senddata(a->ep, pattern(len, len), len, NULL, len,
				 a->peer, tx));
		op_ok(tx);
		for (int ms = 0; ms < 500 && !rx->done; ms++)
			settle_ms(1);
	}
	return rx;
}

static void datagrams_take_one_packet_and_no_connection(void **state)
{
	size_t most;

	PAIR(.type = FI_EP_DGRAM, .caps = FI_MSG, .unordered = true);
	most = a->info->ep_attr->max_msg_size;
	CHECK(most >= 512 && most < EAGER_LEN);
	for (size_t len = 0; len <= most; len += most / 4) {
		uint8_t *in = scratch(most);
		struct op *rx = send_datagram(len, in, most);

		CHECK(op_ok(rx)->len == len && rx->entry.data == len);
		CHECK_PATTERN(in, len, len);
	}
	CHECK_EQ(op_wait(send_datagram(100, scratch(10), 10)), FI_ETRUNC);
	CHECK_EQ(fi_send(a->ep, scratch(most + 1), most + 1, NULL, a->peer,
			 NULL),
		 -FI_EMSGSIZE);
	CHECK_EQ(node_stat(a, "pdc_opened"), 0);
	WAIT_UNTIL(op_ok(post_send(a, "x", 1)) &&
		   node_stat(b, "drop_datagram"));
}

static struct fid_stx *shared_context;
static uint64_t shared_order;

static void ask_to_share(struct fi_info *hints)
{
	hints->ep_attr->tx_ctx_cnt = FI_SHARED_CONTEXT;
}

static void bind_shared_context(struct node *node)
{
	struct fi_tx_attr impossible = {.inject_size = UET_MIB};
	struct fi_tx_attr attr = *node->info->tx_attr;

	CHECK_EQ(fi_stx_context(node->domain, &impossible, &shared_context,
				NULL),
		 -FI_EINVAL);
	CHECK_EQ(fi_enable(node->ep), -FI_EOPBADSTATE);
	attr.msg_order = shared_order;
	MUST(fi_stx_context(node->domain, &attr, &shared_context, NULL));
	node_own(node, &shared_context->fid);
	MUST(fi_ep_bind(node->ep, &shared_context->fid, 0));
}

static void a_shared_transmit_context_carries_sends(void **state)
{
	/* Less than the endpoints' order, the same, and more. */
	static const uint64_t orders[] = {0, FI_ORDER_SAS,
					  FI_ORDER_SAS | FI_ORDER_RMA_WAW};

	for (size_t i = 0; i < UET_COUNT_OF(orders); i++) {
		shared_order = orders[i];
		PAIR(.edit_hints = ask_to_share,
		     .before_enable = bind_shared_context);
		exchange(a, b, 100);
		exchange(b, a, LARGE_LEN);
		CHECK_EQ(fi_close(&shared_context->fid), -FI_EBUSY);
		node_close_all();
	}
}

SUITE(endpoint, SUITE_PAIR, TEST(getname_reports_its_length),
      TEST(a_table_hands_out_the_lowest_free_index),
      TEST(a_bad_address_fails_alone), TEST(addresses_print_within_the_buffer),
      TEST(removal_does_not_strand_an_operation),
      TEST(objects_in_use_refuse_to_close),
      TEST(enabling_needs_an_address_vector_and_queues),
      TEST(many_endpoints_share_queues_and_addresses),
      TEST(closing_returns_every_resource),
      TEST(unknown_options_are_refused_softly),
      TEST(a_shared_transmit_context_carries_sends),
      TEST(default_flags_can_be_changed),
      TEST(datagrams_take_one_packet_and_no_connection))
