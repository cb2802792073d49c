/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What lies on the way between two hosts: smaller MTUs, firewalls and NAT. */
#include "harness/site.h"
#include "harness/suite.h"

#define MTU(bytes) \
	"for h in $a $b; do ip -n $h link set eth0 mtu " #bytes "; done;"
#define NARROW_ROUTER                                                     \
	"ip -n $r route change 10.1.0.0/24 dev a0 proto kernel mtu 1100;" \
	"ip -n $r route change 10.2.0.0/24 dev b0 proto kernel mtu 1100;"
#define REPLIES_ONLY(host)                                           \
	"rule " host " input 'ct state established,related accept';" \
	"rule " host " input 'meta l4proto udp counter drop';"

static void finds_the_mtu(struct node *node)
{
	traffic_round(node);
	traffic_round(node);
	CHECK(node_stat(node, "path_mtu_drops") > 0);
}

static void a_route_may_have_a_smaller_mtu(void **state)
{
	SITE(.script = "routed;"
		       "ip -n $a route change default via 10.1.0.9 mtu 1380;"
		       "ip -n $b route change default via 10.2.0.9 mtu 1300",
	     .drive = finds_the_mtu);
}

static void a_router_may_have_a_smaller_mtu(void **state)
{
	SITE(.script = "routed;" NARROW_ROUTER, .drive = finds_the_mtu);
}

static uint64_t packets_of_a_round(struct node *node)
{
	uint64_t before = node_stat(node, "tx_packets");

	traffic_round(node);
	return node_stat(node, "tx_packets") - before;
}

static void follows_the_mtu(struct node *node)
{
	uint64_t deadline_ns = now_ns() + PATIENCE_NS, at_first;

	traffic_round(node);
	at_first = packets_of_a_round(node);
	traffic_during(node, MTU(1280));
	CHECK(packets_of_a_round(node) > 3 * at_first);
	traffic_during(node, MTU(9000));
	while (packets_of_a_round(node) > 3 * at_first / 2)
		CHECK(now_ns() < deadline_ns);
}

static void the_mtu_may_fall_and_rise_under_traffic(void **state)
{
	SITE(.script = "nics 1;" MTU(9000), .drive = follows_the_mtu);
}

#define TUNNEL                                                               \
	"routed; end() { ip -n $1 link add tunnel0 type vxlan id 1 dstport " \
	"4789 "                                                              \
	"remote 10.$3.0.2 dev eth0 df set; up $1 tunnel0 10.9.0.$2/24; };"   \
	"end $a 1 2; end $b 2 1;"

/* The tunnel's packets are too long for the router, which does not say so. */
static void a_tunnel_may_swallow_long_packets(void **state)
{
	SITE(.script = TUNNEL NARROW_ROUTER
	     "rule $r output 'icmp type destination-unreachable drop'",
	     .variables = {"FI_UET_IFACE=tunnel0", "FI_UET_IFACE=tunnel0"},
	     .drive = finds_the_mtu);
}

/* A burst crosses a veth in one piece, so the filter sees its whole length. */
static void a_tunnel_may_swallow_bursts(void **state)
{
	SITE(.script = TUNNEL "rule $r forward 'ip length gt 1300 drop'",
	     .variables = {"FI_UET_IFACE=tunnel0", "FI_UET_IFACE=tunnel0"},
	     .drive = finds_the_mtu);
}

static void takes_both(struct node *node)
{
	traffic_takes(node, "eth0 eth1");
}

static void nics_may_differ_in_mtu(void **state)
{
	SITE(.script = "nics 2;" MTU(9000), .drive = takes_both);
	SITE(.script = "nics 2; ip -n $a link set eth1 mtu 9000;"
		       "ip -n $b link set eth1 mtu 1280",
	     .drive = takes_both);
}

static void passes_the_firewall(struct node *node)
{
	takes_both(node);
	site_change("unrule $a");
}

static void a_firewall_may_admit_only_replies(void **state)
{
	SITE(.script = "nics 2;" REPLIES_ONLY("$a"),
	     .drive = passes_the_firewall);
}

static void outlasts_the_reload(struct node *node)
{
	traffic_during(node, "for h in $a $b; do "
			     "rule $h input 'meta l4proto udp counter reject';"
			     "done; sleep 1.5; for h in $a $b; do "
			     "ip netns exec $h nft list ruleset;"
			     "ip netns exec $h nft flush ruleset; done |"
			     "grep -c 'counter packets [1-9]' >/dev/null");
}

static void a_firewall_may_be_reloaded(void **state)
{
	SITE(.script = "nics 1", .drive = outlasts_the_reload);
}

static void shuns_eth1(struct node *node)
{
	traffic_shuns(node, "eth1");
	site_change("unrule $b");
}

static void a_further_nic_may_be_closed_by_a_firewall(void **state)
{
	SITE(.script = "nics 2; rule $b input 'iifname eth1 counter reject'",
	     .drive = shuns_eth1);
}

static void stays_clear_of_nat(struct node *node)
{
	log_capture();
	for (uint64_t end_ns = now_ns() + 3 * UET_SEC; now_ns() < end_ns;)
		traffic_shuns(node, "eth1");
	MUST(strcmp(log_release(), ""));
	site_change("unrule $r");
}

static void nat_may_lie_on_a_further_nic(void **state)
{
	SITE(.script = "nics 1; wire $a eth1 10.1.0.2/24 $r a1 10.1.0.9/24;"
		       "wire $b eth1 10.2.0.2/24 $r b1 10.2.0.9/24;"
		       "ip -n $a route add default via 10.1.0.9;"
		       "ip -n $b route add default via 10.2.0.9;"
		       "rule $r postrouting 'counter masquerade'",
	     .drive = stays_clear_of_nat);
}

static void send_through_nat(int rank)
{
	struct node *node;
	const char *log;

	site_enter(rank, "FI_UET_PEER_TIMEOUT=2");
	node = CONNECT(1 - rank);
	log_capture();
	if (rank == 0)
		CHECK_EQ(op_wait(post_send(node, "hello", 5)), FI_ETIMEDOUT);
	job_barrier(1);
	log = log_release();
	if (rank)
		CHECK_TEXT(log, "NAT");
}

static void nat_is_named(void **state)
{
	site_build("routed; rule $r postrouting masquerade");
	job_run(2, send_through_nat);
}

SUITE(field_paths, SUITE_OTHER, TEST(a_route_may_have_a_smaller_mtu),
      TEST(a_router_may_have_a_smaller_mtu),
      TEST(the_mtu_may_fall_and_rise_under_traffic),
      TEST(a_tunnel_may_swallow_long_packets),
      TEST(a_tunnel_may_swallow_bursts), TEST(nics_may_differ_in_mtu),
      TEST(a_firewall_may_admit_only_replies), TEST(a_firewall_may_be_reloaded),
      TEST(a_further_nic_may_be_closed_by_a_firewall),
      TEST(nat_may_lie_on_a_further_nic), TEST(nat_is_named))
