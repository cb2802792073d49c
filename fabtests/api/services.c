/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Endpoints that are named by socket addresses, as RPC services name theirs. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "harness/suite.h"

#define HOST "127.0.0.1"

static void ask_for_sockaddr(struct fi_info *hints)
{
	hints->addr_format = FI_SOCKADDR_IN;
}

static void need_private_network(void)
{
	if (!getenv("UET_LAB_INSIDE"))
		skip_because(
			"takes fixed ports, so it needs a private network");
}

/* Port 0 opens a client. */
static struct node *open_at(unsigned int port)
{
	char *service = scratch(8);

	need_private_network();
	snprintf(service, 8, "%u", port);
	return NODE(.caps = FI_MSG | FI_DIRECTED_RECV | FI_SOURCE, .host = HOST,
		    .service = port ? service : NULL,
		    .edit_hints = ask_for_sockaddr);
}

static fi_addr_t insert_port(struct node *node, unsigned int port)
{
	struct sockaddr_in name = {.sin_family = AF_INET,
				   .sin_port = htons(port),
				   .sin_addr.s_addr = inet_addr(HOST)};
	fi_addr_t addr;

	CHECK_EQ(fi_av_insert(node->av, &name, 1, &addr, 0, NULL), 1);
	return addr;
}

static void talk(struct node *client, struct node *server, size_t len)
{
	client->peer = node_insert(client, &server->name);
	server->peer = node_insert(server, &client->name);
	exchange(client, server, len);
	exchange(server, client, len);
}

static bool udp_port_is_free(const struct sockaddr_in *name)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	bool is_free = !bind(fd, (const struct sockaddr *) name, sizeof(*name));

	close(fd);
	return is_free;
}

static void a_socket_address_is_a_real_port(void **state)
{
	static const unsigned int ports[] = {0, 1024, 4792, 5000, 31416, 65535};

	for (size_t i = 0; i < UET_COUNT_OF(ports); i++) {
		struct node *node = open_at(ports[i]);
		struct sockaddr_in name;

		note_case("port %u", ports[i]);
		memcpy(&name, &node->name, sizeof(name));
		CHECK(!ports[i] || ntohs(name.sin_port) == ports[i]);
		CHECK(!udp_port_is_free(&name));
		talk(open_at(0), node, LARGE_LEN);
		node_close_all();
		CHECK(udp_port_is_free(&name));
	}
}

static void a_receive_tells_services_apart(void **state)
{
	static const unsigned int ports[] = {80, 64592, 2000, 7000, 7064};
	struct node *client = open_at(0), *servers[UET_COUNT_OF(ports)];
	fi_addr_t addrs[UET_COUNT_OF(ports)];

	for (size_t i = 0; i < UET_COUNT_OF(ports); i++) {
		addrs[i] = insert_port(client, ports[i]);
		servers[i] = open_at(ports[i]);
		servers[i]->peer = node_insert(servers[i], &client->name);
		op_ok(post_send(servers[i], &ports[i], sizeof(ports[i])));
	}
	for (size_t i = UET_COUNT_OF(ports); i--;) {
		struct op *op = OP();
		unsigned int port = 0;

		POST(fi_recv(client->ep, &port, sizeof(port), NULL, addrs[i],
			     op));
		op_ok(op);
		CHECK_EQ(port, ports[i]);
		CHECK_EQ(op->source, addrs[i]);
	}
}

static void a_client_may_start_first_and_outlive_its_server(void **state)
{
	struct node *client = open_at(0);

	client->peer = insert_port(client, 31416);
	for (int life = 0; life < 3; life++) {
		struct op *sent = post_send(client, &life, sizeof(life));
		struct node *server;
		int got = -1;

		settle_ms(20);
		server = open_at(31416);
		op_ok(post_recv(server, &got, sizeof(got)));
		op_ok(sent);
		CHECK_EQ(got, life);
		node_close(server);
	}
}

/* The thread stands in for the client's keeper, and then goes away. */
static void post_and_wait_elsewhere(unsigned int idle_us)
{
	struct sockaddr_in name = {.sin_family = AF_INET,
				   .sin_port = htons(31416),
				   .sin_addr.s_addr = inet_addr(HOST)};
	struct pollfd silent = {socket(AF_INET, SOCK_DGRAM, 0), POLLIN, 0};
	struct fi_cq_tagged_entry entry;
	const struct node_options options = {.caps = FI_MSG,
					     .host = HOST,
					     .wait = FI_WAIT_UNSPEC,
					     .raw = true,
					     .edit_hints = ask_for_sockaddr};
	struct node *client, *other;

	MUST(bind(silent.fd, (struct sockaddr *) &name, sizeof(name)));
	client = node_open(&options);
	other = node_open_apart(&options);
	client->peer = insert_port(client, 31416);
	CHECK_EQ(fi_cq_sread(client->rx_cq, &entry, 1, NULL, 5), -FI_EAGAIN);
	usleep(idle_us);
	MUST(fi_inject(client->ep, "x", 1, client->peer));
	CHECK_EQ(fi_cq_sread(other->rx_cq, &entry, 1, NULL, 20), -FI_EAGAIN);
	while (recv(silent.fd, NULL, 0, MSG_DONTWAIT) >= 0)
		continue;
	CHECK_EQ(poll(&silent, 1, PATIENCE_NS / UET_MS / 4), 1);
	close(silent.fd);
	op_ok(post_recv(open_at(31416), scratch(1), 1));
	node_close_all();
}

/* A worker is handed back to its keeper once it has been idle for 10 ms. */
static void a_post_is_resent_after_a_wait_on_another_queue(void **state)
{
	need_private_network();
	for (unsigned int idle_us = 9200; idle_us < 10400; idle_us += 100) {
		note_case("idle for %u us", idle_us);
		post_and_wait_elsewhere(idle_us);
	}
}

static size_t open_descriptors(void)
{
	size_t count = 0;

	for (int fd = 0; fd < 1024; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

/* The pauses let the idle FEPs doze, so each exchange has to wake two. */
static void one_process_holds_many_services(void **state)
{
	struct node *client = open_at(0), *servers[52];
	struct rlimit before, usual;

	MUST(getrlimit(RLIMIT_NOFILE, &before));
	usual = (struct rlimit){UET_MIN(1024, before.rlim_max),
				before.rlim_max};
	MUST(setrlimit(RLIMIT_NOFILE, &usual));
	for (size_t i = 0; i < UET_COUNT_OF(servers); i++)
		servers[i] = open_at((i % 2 ? 31416 : 32416) + i / 2);
	MUST(setrlimit(RLIMIT_NOFILE, &before));
	for (size_t i = 0; i < UET_COUNT_OF(servers); i++) {
		settle_ms(2);
		talk(client, servers[i], 4 * LARGE_LEN);
	}
	CHECK(open_descriptors() < 768);
}

SUITE(services, SUITE_OTHER, TEST(a_socket_address_is_a_real_port),
      TEST(a_receive_tells_services_apart),
      TEST(a_client_may_start_first_and_outlive_its_server),
      TEST(a_post_is_resent_after_a_wait_on_another_queue),
      TEST(one_process_holds_many_services))
