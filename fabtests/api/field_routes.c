/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Sites whose routes are not one tidy link. Each test builds its own hosts, and
 * two ranks then exchange long messages, also after the site has changed.
 */
#include "harness/site.h"
#include "harness/suite.h"

struct routes {
	const char *script;    /* builds it */
	const char *ifaces[2]; /* each rank's FI_UET_IFACE */
	const char *change;    /* happens between two exchanges, or NULL */
};

static struct routes site;

static void swap_long(struct node *node, uint64_t seed)
{
	uint8_t *in = scratch(UET_MIB);
	struct op *rx = post_recv(node, in, UET_MIB);

	op_ok(post_send(node, pattern(UET_MIB, seed), UET_MIB));
	op_ok(rx);
	CHECK_PATTERN(in, UET_MIB, seed);
}

static void run_rank(int rank)
{
	struct node *node;

	site_enter(rank, NULL);
	setenv("FI_UET_IFACE", site.ifaces[rank], 1);
	node = CONNECT(1 - rank);
	swap_long(node, 1);
	job_barrier(1);
	if (site.change && rank == 0)
		site_change(site.change);
	job_barrier(2);
	swap_long(node, 2);
	job_barrier(3);
}

static void run_site(struct routes wanted)
{
	site = wanted;
	site_build(site.script);
	job_run(2, run_rank);
}

/* Each end names the NIC that the other's does not share a subnet with. */
static void ranks_on_different_subnets_meet(void **state)
{
	run_site((struct routes){
		.script = "wire $a eth0 10.1.0.1/24 $b eth0 10.1.0.2/24;"
			  "wire $a eth1 10.2.0.1/24 $b eth1 10.2.0.2/24;"
			  "for h in $a $b; do ip -n $h route add default via "
			  "10.1.0.9;"
			  "done",
		.ifaces = {"eth0", "eth1"}});
}

static void one_subnet_works_under_a_strict_filter(void **state)
{
	run_site((struct routes){
		.script =
			"ip -n $r link add br0 up type bridge; for i in 0 1; "
			"do "
			"wire $a eth$i 10.1.0.1$i/24 $r a$i -;"
			"wire $b eth$i 10.1.0.2$i/24 $r b$i -;"
			"ip -n $r link set a$i master br0;"
			"ip -n $r link set b$i master br0; done;"
			"for h in $a $b; do tune $h conf.all.rp_filter=1; done",
		.ifaces = {"eth0", "eth1"}});
}

/* The main table leads through the rank's own NIC, to a dead gateway. */
static void a_rule_for_the_source_is_obeyed(void **state)
{
	run_site((struct routes){
		.script = "wire $a eth0 10.1.0.1/24 $r a -;"
			  "wire $a eth1 10.2.0.1/24 $b eth0 10.2.0.2/24;"
			  "ip -n $b addr add 10.3.0.2/24 dev eth0;"
			  "ip -n $a route add 10.3.0.0/24 via 10.1.0.9;"
			  "ip -n $a route add default via 10.2.0.2 table 7;"
			  "ip -n $a rule add from 10.1.0.1 table 7;"
			  "ip -n $b route add default via 10.2.0.1",
		.ifaces = {"eth0", "10.3.0.2"}});
}

static void a_host_reaches_its_container(void **state)
{
	run_site((struct routes){
		.script = "wire $a eth0 10.1.0.1/24 $r a 10.1.0.9/24;"
			  "ip -n $a route add default via 10.1.0.9;"
			  "ip -n $a link add docker0 type bridge;"
			  "up $a docker0 172.17.0.1/16;"
			  "wire $a veth1 - $b eth0 172.17.0.2/16;"
			  "ip -n $a link set veth1 master docker0;"
			  "ip -n $b route add default via 172.17.0.1",
		.ifaces = {"eth0", "eth0"}});
}

static void a_route_may_move_in_mid_run(void **state)
{
	run_site((struct routes){
		.script = "wire $a eth0 10.1.0.1/24 $r a 10.1.0.9/24;"
			  "wire $b eth0 10.2.0.2/24 $r b 10.2.0.9/24;"
			  "wire $a eth1 10.3.0.1/24 $b eth1 10.3.0.2/24;"
			  "ip -n $a route add default via 10.1.0.9;"
			  "ip -n $b route add default via 10.2.0.9",
		.ifaces = {"eth0", "eth0"},
		.change = "tune $r ip_forward=0;"
			  "ip -n $a route add 10.2.0.0/24 via 10.3.0.2;"
			  "ip -n $b route add 10.1.0.0/24 via 10.3.0.1"});
}

/* Packets go by a direct link and return through the router. */
static void routes_may_be_asymmetric(void **state)
{
	run_site((struct routes){
		.script = "wire $a eth0 10.1.0.1/24 $r a 10.1.0.9/24;"
			  "wire $b eth0 10.2.0.2/24 $r b 10.2.0.9/24;"
			  "wire $a eth1 10.3.0.1/24 $b eth1 10.3.0.2/24;"
			  "ip -n $a route add 10.2.0.0/24 via 10.3.0.2;"
			  "ip -n $b route add default via 10.2.0.9",
		.ifaces = {"eth0", "eth0"}});
}

/* The router knows only the tunnel's ends, not the ranks' addresses. */
static void a_tunnel_joins_two_sites(void **state)
{
	run_site((struct routes){
		.script =
			"end() { wire $1 eth0 10.$2.0.1/24 $r e$2 10.$2.0.9/24;"
			"ip -n $1 link set eth0 mtu 1600;"
			"ip -n $r link set e$2 mtu 1600;"
			"ip -n $1 route add default via 10.$2.0.9;"
			"wire $1 lan0 192.168.$2.1/24 $r l$2 -;"
			"ip -n $1 link add tunnel0 up type vxlan id 1 dstport "
			"4789 "
			"remote 10.$3.0.1 dev eth0;"
			"ip -n $1 addr add 10.9.0.$2 peer 10.9.0.$3 dev "
			"tunnel0;"
			"ip -n $1 route add 192.168.$3.0/24 via 10.9.0.$3; };"
			"end $a 1 2; end $b 2 1",
		.ifaces = {"lan0", "lan0"}});
}

static void an_interface_may_be_recreated(void **state)
{
#define LINK                                            \
	"wire $a eth0 10.1.0.1/24 $b eth0 10.1.0.2/24;" \
	"ip -n $a link set eth0 address 02:00:00:00:00:01"
	run_site((struct routes){.script = LINK,
				 .ifaces = {"eth0", "eth0"},
				 .change = "ip -n $a link del eth0;" LINK});
}

/* As when a hypervisor's set-up puts the NIC under a bridge. */
static void an_address_may_move_to_another_device(void **state)
{
	run_site((struct routes){
		.script = "wire $a eth0 10.1.0.1/24 $b eth0 10.1.0.2/24",
		.ifaces = {"eth0", "eth0"},
		.change = "ip -n $a link add br0 type bridge;"
			  "ip -n $a addr flush dev eth0;"
			  "ip -n $a link set eth0 master br0;"
			  "up $a br0 10.1.0.1/24"});
}

SUITE(field_routes, SUITE_OTHER, TEST(ranks_on_different_subnets_meet),
      TEST(one_subnet_works_under_a_strict_filter),
      TEST(a_rule_for_the_source_is_obeyed), TEST(a_host_reaches_its_container),
      TEST(a_route_may_move_in_mid_run), TEST(routes_may_be_asymmetric),
      TEST(a_tunnel_joins_two_sites), TEST(an_interface_may_be_recreated),
      TEST(an_address_may_move_to_another_device))
