/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The less travelled parts of the libfabric objects, through the public API. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <unistd.h>

#include "net/ip.h"
#include "ses/addr.h"
#include "tss/keyfile.h"

#include "../../../../fabtests/api/harness/suite.h"

static void ask_for_sockaddr(struct fi_info *hints)
{
	hints->addr_format = FI_SOCKADDR;
}

static void socket_addresses_name_automatic_endpoints(void **state)
{
	struct node_options options = {.caps = CAPS_DATA | FI_SOURCE,
				       .edit_hints = ask_for_sockaddr};
	struct sockaddr_in name;
	struct op *rx;

	a = node_open(&options);
	b = node_open(&options);
	CHECK_EQ(a->info->addr_format, FI_SOCKADDR_IN);
	memcpy(&name, &a->name, sizeof(name));
	CHECK(name.sin_family == AF_INET && name.sin_port);
	node_insert(b, &b->name);
	a->peer = node_insert(a, &b->name);
	b->peer = node_insert(b, &a->name);
	exchange(b, a, LARGE_LEN);
	rx = post_recv(b, scratch(1), 1);
	op_ok(post_send(a, "x", 1));
	op_ok(rx);
	CHECK_EQ(rx->source, b->peer);
}

static void expect_address(struct fid_av *av, fi_addr_t addr, const char *text)
{
	struct name name;
	char found[128];
	size_t len = sizeof(name);

	MUST(fi_av_lookup(av, addr, &name, &len));
	len = sizeof(found);
	CHECK_TEXT(fi_av_straddr(av, &name, found, &len), text);
}

static void a_range_of_hosts_and_services_is_inserted(void **state)
{
	fi_addr_t addrs[4];

	a = NODE(.edit_hints = ask_for_sockaddr);
	CHECK_EQ(fi_av_insertsym(a->av, "127.0.0.255", 2, "5000", 2, addrs, 0,
				 NULL),
		 4);
	expect_address(a->av, addrs[1], "//127.0.0.255:5001");
	expect_address(a->av, addrs[2], "//127.0.1.0:5000");
	CHECK_EQ(fi_av_insertsym(a->av, "127.0.0.1", 1, "65535", 2, addrs, 0,
				 NULL),
		 1);
	CHECK_EQ(addrs[1], FI_ADDR_NOTAVAIL);
}

static void a_peer_of_the_other_family_is_refused_with_the_cure(void **state)
{
	fi_addr_t addr;
	int inserted;

	a = NODE(.host = "127.0.0.1");
	log_capture();
	inserted = fi_av_insertsvc(a->av, "::1", "5000", &addr, 0, NULL);
	CHECK_TEXT(log_release(), "FI_UET_IFACE");
	CHECK(!inserted && addr == FI_ADDR_NOTAVAIL);
}

static void insertions_can_complete_on_an_event_queue(void **state)
{
	struct fi_av_attr av_attr = {.flags = FI_EVENT};
	struct fi_eq_attr eq_attr = {0};
	struct fi_eq_err_entry error = {0};
	struct fi_eq_entry entry;
	struct fid_eq *eq;
	struct fid_av *av;
	uint8_t *names;
	fi_addr_t addrs[2];
	uint32_t event;

	a = NODE(0);
	names = scratch(2 * a->info->src_addrlen);
	memcpy(names, &a->name, a->info->src_addrlen);
	memset(names + a->info->src_addrlen, 0xee, a->info->src_addrlen);
	MUST(fi_eq_open(a->fabric, &eq_attr, &eq, NULL));
	node_own(a, &eq->fid);
	MUST(fi_av_open(a->domain, &av_attr, &av, NULL));
	node_own(a, &av->fid);
	CHECK_EQ(fi_av_insert(av, names, 2, addrs, 0, names), -FI_ENOEQ);
	MUST(av->fid.ops->bind(&av->fid, &eq->fid, 0));
	MUST(fi_av_insert(av, names, 2, addrs, 0, names));

	CHECK_EQ(fi_eq_read(eq, &event, &entry, sizeof(entry), 0), -FI_EAVAIL);
	CHECK_EQ(fi_eq_readerr(eq, &error, 0), sizeof(error));
	CHECK(error.data == 1 && error.context == names && error.err);
	CHECK_EQ(fi_eq_read(eq, &event, &entry, sizeof(entry), 0),
		 sizeof(entry));
	CHECK(event == FI_AV_COMPLETE && entry.data == 1 && addrs[0] == 0);
}

static struct name earlier_name;

static void take_earlier_name(struct node *node)
{
	size_t len = node->info->src_addrlen;

	CHECK_EQ(fi_setname(&node->ep->fid, &b->name, len), -FI_EADDRINUSE);
	MUST(fi_setname(&node->ep->fid, &earlier_name, len));
}

static void setname_revives_an_address(void **state)
{
	b = NODE(0);
	a = NODE(0);
	earlier_name = a->name;
	b->peer = node_insert(b, &a->name);
	node_close(a);
	a = NODE(.before_enable = take_earlier_name);
	exchange(b, a, LARGE_LEN);
	CHECK_EQ(fi_setname(&a->ep->fid, &earlier_name, a->info->src_addrlen),
		 -FI_EOPBADSTATE);
}

static void a_write_does_not_overtake_a_read(void **state)
{
	uint8_t *in = scratch(LARGE_LEN);
	struct op *read, *write;

	PAIR(.order = FI_ORDER_RMA_WAR);
	node_expose(b, pattern(LARGE_LEN, 1), LARGE_LEN, ACCESS_REMOTE, 1);
	read = post_read(a, in, LARGE_LEN, 0, 1);
	write = post_write(a, scratch(64), 64, LARGE_LEN - 64, 1);
	op_ok(read);
	op_ok(write);
	CHECK_PATTERN(in, LARGE_LEN, 1);
}

static void a_yielding_queue_waits_for_its_threshold(void **state)
{
	struct fi_cq_attr attr = {.wait_obj = FI_WAIT_YIELD,
				  .wait_cond = FI_CQ_COND_THRESHOLD};
	struct fi_cq_entry entries[4];
	size_t threshold = 3;
	struct fid_ep *ep;
	struct fid_cq *cq;

	PAIR();
	MUST(fi_cq_open(a->domain, &attr, &cq, NULL));
	node_own(a, &cq->fid);
	MUST(fi_endpoint(a->domain, a->info, &ep, NULL));
	node_own(a, &ep->fid);
	MUST(fi_ep_bind(ep, &a->av->fid, 0));
	MUST(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV));
	MUST(fi_enable(ep));
	for (size_t i = 0; i < threshold; i++)
		POST(fi_send(ep, NULL, 0, NULL, a->peer, NULL));
	CHECK_EQ(fi_cq_sread(cq, entries, 4, (void *) threshold, 20000),
		 threshold);
}

/* Slot 0 holds a key of that byte repeated, or none for 0; slot 1 likewise. */
static int set_keys(struct node *node, uint8_t first, uint8_t second,
		    unsigned int send_index)
{
	char text[UET_KEYFILE_TEXT_LEN];
	struct uet_tss_config config;
	struct fi_uet_tss_ops *ops;

	uet_tss_config_init(&config, 1);
	config.has_key[0] = first;
	config.has_key[1] = second;
	memset(config.keys[0].bytes, first, UET_TSS_KEY_LEN);
	memset(config.keys[1].bytes, second, UET_TSS_KEY_LEN);
	config.send_index = send_index;
	MUST(fi_open_ops(&node->domain->fid, FI_UET_TSS_OPS, 0, (void **) &ops,
			 NULL));
	return ops->set_keys(node->domain, text,
			     uet_keyfile_format(&config, text));
}

static void make_secure(struct node *node)
{
	CHECK_EQ(set_keys(node, 1, 0, 0), -FI_EBUSY);
	MUST(fi_close(&node->ep->fid));
	MUST(set_keys(node, 1, 0, 0));
	MUST(fi_endpoint(node->domain, node->info, &node->ep, NULL));
	MUST(fi_ep_bind(node->ep, &node->av->fid, 0));
	MUST(fi_ep_bind(node->ep, &node->tx_cq->fid, FI_TRANSMIT));
	MUST(fi_ep_bind(node->ep, &node->rx_cq->fid, FI_RECV));
}

static void rotate_keys(const char *shm, const char *proof_of_use)
{
	static const uint8_t steps[][3] = {{1, 2, 0}, {1, 2, 1}, {0, 2, 1}};

	setenv("FI_UET_SHM", shm, 1);
	PAIR(.before_enable = make_secure);
	unsetenv("FI_UET_SHM");
	exchange(a, b, LARGE_LEN);
	CHECK(node_stat(b, proof_of_use));
	for (size_t i = 0; i < 2 * UET_COUNT_OF(steps); i++) {
		const uint8_t *step = steps[i / 2];

		MUST(set_keys(i % 2 ? a : b, step[0], step[1], step[2]));
		exchange(a, b, LARGE_LEN);
		exchange(b, a, 1);
	}
	/* The keys really changed: the first one no longer opens anything. */
	MUST(set_keys(a, 1, 0, 0));
	post_send(a, "x", 1);
	WAIT_UNTIL(node_stat(a, "drop_auth") + node_stat(b, "drop_auth"));
	MUST(set_keys(a, 0, 2, 1));
}

static void the_application_sets_and_rotates_keys(void **state)
{
	rotate_keys("0", "secure_challenges");
}

static void keys_rotate_in_shared_memory_too(void **state)
{
	rotate_keys("1", "shm_rx_packets");
}

/* A FEP's block of source ports, of which the test holds all that it can. */
struct block {
	uint16_t first_port;
	int fds[UET_BLOCK_PORTS]; /* -1: the FEP's */
	size_t paths;
	size_t paths_on_its_ports;
};

static void block_take(struct block *block, const struct node *node)
{
	struct uet_addr addr;

	CHECK(!uet_addr_decode(&addr, node->name.bytes));
	block->first_port = uet_slot_block(addr.fep.slot);
	for (uint16_t i = 0; i < UET_BLOCK_PORTS; i++) {
		union uet_sockaddr name;
		socklen_t len = uet_sockaddr_set(&name, addr.fep.ip,
						 block->first_port + i);
		int fd = socket(name.any.sa_family, SOCK_DGRAM, 0);

		CHECK(fd >= 0);
		block->fds[i] = bind(fd, &name.any, len) ? -1 : fd;
		if (block->fds[i] < 0)
			close(fd);
	}
}

static void block_release(const struct block *block)
{
	for (size_t i = 0; i < UET_BLOCK_PORTS; i++) {
		if (block->fds[i] >= 0)
			close(block->fds[i]);
	}
}

static int count_path(const struct fi_uet_peer_stats *peer,
		      const struct fi_uet_path_stats *path, void *context)
{
	struct block *block = context;
	uint32_t index;

	if (!path)
		return 0;
	index = path->source_port - block->first_port;
	block->paths++;
	block->paths_on_its_ports +=
		index < UET_BLOCK_PORTS && block->fds[index] < 0;
	return 0;
}

static size_t count_paths(const struct node *node, struct block *block)
{
	struct fi_uet_stats_ops *ops;

	block->paths = block->paths_on_its_ports = 0;
	MUST(fi_open_ops(&node->ep->fid, FI_UET_STATS_OPS, 0, (void **) &ops,
			 NULL));
	MUST(ops->walk(node->ep, count_path, block));
	return block->paths;
}

static void a_path_names_the_port_that_it_really_uses(void **state)
{
	struct block block;
	struct uet_addr peer;

	/*
	 * It drops clear text in silence, so each resend tries a new path. Its
	 * address is made to hide that, or the send would be refused.
	 */
	b = NODE(.before_enable = make_secure);
	setenv("FI_UET_LINGER", "0", 1);
	a = NODE(0);
	unsetenv("FI_UET_LINGER");
	block_take(&block, a);
	assert_null(uet_addr_decode(&peer, b->name.bytes));
	peer.protection = UET_PROTECTION_UNKNOWN;
	uet_addr_encode(&peer, b->name.bytes);
	a->peer = node_insert(a, &b->name);
	post_send(a, "x", 1);
	WAIT_UNTIL(count_paths(a, &block) >= 2);
	block_release(&block);
	CHECK_EQ(block.paths_on_its_ports, block.paths);
}

SUITE(objects, SUITE_PAIR, TEST(socket_addresses_name_automatic_endpoints),
      TEST(a_range_of_hosts_and_services_is_inserted),
      TEST(a_peer_of_the_other_family_is_refused_with_the_cure),
      TEST(insertions_can_complete_on_an_event_queue),
      TEST(setname_revives_an_address), TEST(a_write_does_not_overtake_a_read),
      TEST(a_yielding_queue_waits_for_its_threshold),
      TEST(the_application_sets_and_rotates_keys),
      TEST(keys_rotate_in_shared_memory_too),
      TEST(a_path_names_the_port_that_it_really_uses))
