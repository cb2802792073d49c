/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The ways in which sites wire hosts with several NICs. None sets a variable.
 */
#include "harness/site.h"
#include "harness/suite.h"

#define ONE_SUBNET                                      \
	"for i in 0 1; do plug $a eth$i 10.1.0.1$i/24;" \
	"plug $b eth$i 10.1.0.2$i/24; done;"
#define ON_BOTH(setting) "tune $a " setting "; tune $b " setting ";"
/* Every NIC has a subnet of its own behind the router: 10.HOST.NIC.0/24. */
#define ROUTED_NICS                                                        \
	"for i in 0 1; do wire $a eth$i 10.1.$i.1/24 $r a$i 10.1.$i.9/24;" \
	"wire $b eth$i 10.2.$i.1/24 $r b$i 10.2.$i.9/24; done;"
#define TABLE_FOR_EACH_NIC                                              \
	"tables() { ip -n $1 route add default via 10.$2.0.9;"          \
	"for i in 0 1; do ip -n $1 rule add from 10.$2.$i.1 table 1$i;" \
	"ip -n $1 route add default via 10.$2.$i.9 table 1$i; done; };" \
	"tables $a 1; tables $b 2;"

/* `$a` and `$b` are containers on `$r`, with a device on each of its NICs. */
#define CONTAINERS(type)                                                   \
	"for i in 0 1; do ip -n $r link add nic$i up type veth peer name " \
	"end$i;"                                                           \
	"ip -n $r link set end$i up; for h in $a $b; do "                  \
	"ip -n $r link add link nic$i name eth$i netns $h type " type ";"  \
	"done; up $a eth$i 10.$i.0.1/24; up $b eth$i 10.$i.0.2/24; done"

static void works(struct node *node)
{
	for (int i = 0; i < 8; i++)
		traffic_round(node);
}

static void takes_both(struct node *node)
{
	traffic_takes(node, "eth0 eth1");
}

static void spreads_and_fails_over(struct node *node)
{
	takes_both(node);
	traffic_during(node, "ip -n $a link set eth0 down");
	traffic_takes(node, "eth1");
}

static void each_nic_has_a_routing_table(void **state)
{
	SITE(.script = ON_BOTH("conf.all.rp_filter=1")
		     ROUTED_NICS TABLE_FOR_EACH_NIC,
	     .drive = spreads_and_fails_over);
}

static void each_nic_has_a_default_route(void **state)
{
	SITE(.script = ROUTED_NICS
	     "for i in 0 1; do "
	     "ip -n $a route add default via 10.1.$i.9 metric 1$i;"
	     "ip -n $b route add default via 10.2.$i.9 metric 1$i; done",
	     .drive = spreads_and_fails_over);
}

static void routed_rails_do_not_interconnect(void **state)
{
	SITE(.script = ROUTED_NICS TABLE_FOR_EACH_NIC
	     "rule $r forward 'iifname { a0, b0 } oifname { a1, b1 } drop';"
	     "rule $r forward 'iifname { a1, b1 } oifname { a0, b0 } drop'",
	     .drive = spreads_and_fails_over);
}

/* The first NIC of each host is on the rail of the other's second. */
static void homes_are_on_rails_that_do_not_meet(void **state)
{
	SITE(.script = ON_BOTH(
		     "conf.all.rp_filter=1") "ip -n $a link add eth0 index 10 "
					     "type veth "
					     "peer name eth1 index 11 netns $b;"
					     "ip -n $a link add eth1 index 11 "
					     "type veth "
					     "peer name eth0 index 10 netns $b;"
					     "up $a eth0 10.0.0.1/24; up $b "
					     "eth1 10.0.0.2/24;"
					     "up $a eth1 10.1.0.1/24; up $b "
					     "eth0 10.1.0.2/24",
	     .drive = spreads_and_fails_over);
}

/* Any NIC answers ARP for any address, so only sending is sure to spread. */
static void survives_either_nic(struct node *node)
{
	works(node);
	traffic_during(node, "ip -n $a link set eth1 down");
	traffic_during(node, "ip -n $a link set eth1 up");
	traffic_during(node, "ip -n $a link set eth0 down");
}

static void one_subnet_with_arp_flux(void **state)
{
	SITE(.script = ONE_SUBNET, .drive = survives_either_nic);
}

static void one_subnet_with_a_strict_filter(void **state)
{
	SITE(.script = ONE_SUBNET ON_BOTH("conf.all.rp_filter=1"),
	     .drive = works);
}

static void one_subnet_with_tidy_arp(void **state)
{
	SITE(.script = ONE_SUBNET ON_BOTH("conf.all.arp_ignore=1")
		     ON_BOTH("conf.all.arp_announce=2"),
	     .drive = spreads_and_fails_over);
}

static void leaves_out_the_third(struct node *node)
{
	takes_both(node);
	traffic_shuns(node, "eth2");
}

static void hosts_differ_in_their_nics(void **state)
{
	SITE(.script = "nics 2; wire $a eth2 10.2.0.1/24 $r a2 10.2.0.9/24",
	     .drive = leaves_out_the_third);
}

static void outlives_eth0(struct node *node)
{
	works(node);
	traffic_during(node, "ip -n $a link set eth0 down");
}

static void the_peer_has_one_nic(void **state)
{
	SITE(.script =
		     "plug $a eth0 10.1.0.10/24; plug $a eth1 10.1.0.11/24;"
		     "plug $b eth0 10.1.0.20/24; tune $a conf.all.arp_ignore=1",
	     .drive = outlives_eth0);
}

static void shuns_the_local_subnets(struct node *node)
{
	traffic_shuns(node, "docker0 local0 lo");
}

/* Both hosts have the same addresses on links that lead nowhere. */
static void every_host_has_the_same_private_subnets(void **state)
{
	SITE(.script = "nics 1; for h in $a $b; do "
		       "ip -n $h link add docker0 type bridge;"
		       "up $h docker0 172.17.0.1/16;"
		       "wire $h local0 192.168.9.1/24 $r ${h#*-} -; done",
	     .drive = shuns_the_local_subnets);
}

static void shuns_the_tunnel(struct node *node)
{
	takes_both(node);
	traffic_shuns(node, "tunnel0");
}

static void an_overlay_lies_on_the_nics(void **state)
{
	SITE(.script = "nics 2; end() { "
		       "ip -n $1 link add tunnel0 type vxlan id 1 dstport 4789 "
		       "remote 10.0.0.$3 dev eth0;"
		       "up $1 tunnel0 10.9.0.$2/24; };"
		       "end $a 1 2; end $b 2 1",
	     .drive = shuns_the_tunnel);
}

static void containers_have_a_macvlan_on_each_nic(void **state)
{
	SITE(.script = CONTAINERS("macvlan mode bridge"),
	     .drive = spreads_and_fails_over);
}

/* Each host routes the other's subnets through a different NIC. */
static void routes_between_nics_are_asymmetric(void **state)
{
	SITE(.script =
		     ROUTED_NICS "ip -n $a route add 10.2.0.0/16 via 10.1.0.9;"
				 "ip -n $b route add 10.1.0.0/16 via 10.2.1.9",
	     .drive = works);
}

static void ipv6_only(void **state)
{
	SITE(.script = "for i in 0 1; do "
		       "wire $a eth$i fd0$i::1/64 $b eth$i fd0$i::2/64; done",
	     .drive = spreads_and_fails_over);
}

static void shuns_eth1(struct node *node)
{
	traffic_shuns(node, "eth1");
}

static void nics_differ_in_ip_version(void **state)
{
	SITE(.script = "nics 1; wire $a eth1 fd01::1/64 $b eth1 fd01::2/64",
	     .drive = shuns_eth1);
}

/* Many kernels are built without these, or may not load them here. */
static void need_device(const char *script)
{
	site_build("wire $r lower - $a lower -");
	if (!site_try(script))
		skip_because("the kernel lacks this type of device");
}

static void takes_the_bond_and_eth2(struct node *node)
{
	traffic_takes(node, "bond0 eth2");
	traffic_during(node, "ip -n $a link set eth0 down;"
			     "ip -n $b link set eth0 down");
	traffic_takes(node, "bond0 eth2");
}

static void a_bond_lies_beside_a_nic(void **state)
{
	need_device("ip -n $r link add tried type bond");
	SITE(.script = "for i in 0 1; do wire $a eth$i - $b eth$i -; done;"
		       "for h in $a $b; do ip -n $h link add bond0 type bond "
		       "mode active-backup miimon 10; for i in 0 1; do "
		       "ip -n $h link set eth$i down;"
		       "ip -n $h link set eth$i master bond0; done; done;"
		       "up $a bond0 10.0.0.1/24; up $b bond0 10.0.0.2/24;"
		       "wire $a eth2 10.2.0.1/24 $b eth2 10.2.0.2/24",
	     .drive = takes_the_bond_and_eth2);
}

static void takes_one_vlan_of_each_nic(struct node *node)
{
	traffic_takes(node, "eth0.7 eth1.7");
	traffic_shuns(node, "eth0.8");
}

static void nics_carry_vlans(void **state)
{
	need_device("ip -n $r link add link lower tried type vlan id 7");
	SITE(.script = "for i in 0 1; do wire $a eth$i - $b eth$i -; done;"
		       "vlan() { for h in $a $b; do "
		       "ip -n $h link add link eth$1 eth$1.$2 type vlan id $2; "
		       "done;"
		       "up $a eth$1.$2 10.$2.$1.1/24; up $b eth$1.$2 "
		       "10.$2.$1.2/24; };"
		       "vlan 0 7; vlan 0 8; vlan 1 7",
	     .drive = takes_one_vlan_of_each_nic);
}

static void containers_have_an_ipvlan_on_each_nic(void **state)
{
	need_device("ip -n $r link add link lower tried type ipvlan");
	SITE(.script = CONTAINERS("ipvlan mode l2"),
	     .drive = spreads_and_fails_over);
}

static void stays_out_of_the_vrf(struct node *node)
{
	MUST(strcmp(node->info->domain_attr->name, "eth1"));
	traffic_takes(node, "eth1 eth2");
	traffic_shuns(node, "eth0");
}

static void the_first_nic_is_in_a_management_vrf(void **state)
{
	need_device("ip -n $r link add tried type vrf table 7");
	SITE(.script = "nics 3; for h in $a $b; do "
		       "ip -n $h link add mgmt up type vrf table 7;"
		       "ip -n $h link set eth0 master mgmt; done",
	     .drive = stays_out_of_the_vrf);
}

SUITE(field_sites, SUITE_OTHER, TEST(each_nic_has_a_routing_table),
      TEST(each_nic_has_a_default_route),
      TEST(routed_rails_do_not_interconnect),
      TEST(homes_are_on_rails_that_do_not_meet), TEST(one_subnet_with_arp_flux),
      TEST(one_subnet_with_a_strict_filter), TEST(one_subnet_with_tidy_arp),
      TEST(hosts_differ_in_their_nics), TEST(the_peer_has_one_nic),
      TEST(every_host_has_the_same_private_subnets),
      TEST(an_overlay_lies_on_the_nics),
      TEST(containers_have_a_macvlan_on_each_nic),
      TEST(routes_between_nics_are_asymmetric), TEST(ipv6_only),
      TEST(nics_differ_in_ip_version), TEST(a_bond_lies_beside_a_nic),
      TEST(nics_carry_vlans), TEST(containers_have_an_ipvlan_on_each_nic),
      TEST(the_first_nic_is_in_a_management_vrf))
