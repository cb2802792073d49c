/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The choice of interface, on a host with a VPN and containers. */
#include <errno.h>
#include <stdio.h>

#include "test/net/lab.h"

static struct lab_node node;

static int furnish(void **state)
{
	int host = lab_host(), other = lab_host();

	lab_node_init(&node, host);
	/* Some kernels and containers have no tun; a veth stands in then. */
	if (!lab_try("ip tuntap add tun0 mode tun 2>/dev/null"))
		lab_sh("ip link add tun0 type veth");
	lab_sh("ip address add 10.8.0.2 peer 10.8.0.1 dev tun0;"
	       "ip link set tun0 up; ip link add docker0 up type bridge;"
	       "ip address add 172.17.0.1/16 dev docker0;"
	       "ip link add pods up type bridge;"
	       "ip address add 172.18.0.1/16 dev pods;"
	       "ip link add cut up type veth; ip address add 10.7.0.1 dev cut;"
	       "ip link add off type veth; ip address add 10.6.0.1 dev off");
	lab_link(other, host, "guest0", 1500);
	lab_sh("ip link set guest0 master docker0");
	lab_link(other, host, "guest1", 1500);
	lab_sh("ip link set guest1 master pods");
	lab_link(other, host, "six0", 1500);
	lab_sh("ip address add fd06::1/64 dev six0 nodad");
	lab_link(other, host, "eth0", 4200);
	lab_sh("ip address add " LAB_A6 "/64 dev eth0 nodad;"
	       "ip address add " LAB_A "/24 dev eth0;"
	       "ip address add 10.10.0.1/22 dev eth0 label eth0:1");
	return 0;
}

static const char *names(const char *filter, int family)
{
	struct uet_iface_query query = {.filter = filter, .family = family};
	struct uet_iface_list list;
	static char text[256];
	size_t len = 0;

	if (uet_iface_list(&node.env, &query, &list) == -ENODATA)
		return "";
	for (size_t i = 0; i < list.count; i++)
		len += snprintf(text + len, sizeof(text) - len, "%s%s",
				i ? " " : "", list.ifaces[i].name);
	uet_free(&node.env, list.ifaces);
	return text;
}

static void assert_at(const struct uet_iface *iface, const char *name,
		      const char *ip)
{
	char text[INET6_ADDRSTRLEN];

	assert_string_equal(iface->name, name);
	assert_string_equal(uet_ip_text(iface->ip, text), ip);
}

static void the_real_link_comes_first(void **state)
{
	struct uet_iface_query query = {0};
	struct uet_iface_list list;

	assert_string_equal(names(NULL, AF_UNSPEC),
			    "eth0 six0 docker0 pods lo cut tun0");
	assert_string_equal(names("^lo", AF_INET6), "six0 eth0");

	assert_int_equal(uet_iface_list(&node.env, &query, &list), 0);
	assert_at(list.ifaces, "eth0", LAB_A);
	assert_int_equal(list.ifaces->prefix_len, 24);
	assert_int_equal(list.ifaces->mtu, 4200);
	assert_string_equal(list.ifaces->driver, "veth");
	assert_true(list.ifaces->link_up);
	assert_false(list.ifaces[list.count - 1].link_up);
	uet_free(&node.env, list.ifaces);
}

static void the_filter_selects(void **state)
{
	static const char *const cases[][2] = {
		{"docker0", "docker0"},
		{"lo, six0", "six0 lo"},
		{"*0,^tun0,eth*", "six0 docker0"},
		{"^*0,cut", "pods lo"},
		{"172.16.0.0/14", "docker0 pods"},
		{"172.16.0.0/15", "docker0"},
		{"10.10.0.1", "eth0"},
		{"eth0:1", "eth0"},
		{"eth0:2", ""},
		{"fd06::/16", "six0"},
		{"::/0", "six0 eth0 lo"},
		{"10.9.0.0/33", ""},
		{"eth", ""},
		{"off", ""},
	};

	for (size_t i = 0; i < UET_COUNT_OF(cases); i++)
		assert_string_equal(names(cases[i][0], AF_UNSPEC), cases[i][1]);
	lab_assert_warned(&node, "FI_UET_IFACE=off matches nothing");
	lab_assert_warned(&node, "usable: eth0 (" LAB_A "), six0 (fd06::1)");
}

static void addresses_find_their_interface(void **state)
{
	struct uet_iface_query any = {0}, only = {.filter = "pods"};
	struct uet_env *env = &node.env;
	struct uet_iface iface;
	uint8_t ip[16];

	lab_ip("10.10.0.1", ip);
	assert_int_equal(uet_iface_by_source(env, &any, ip, &iface), 0);
	assert_at(&iface, "eth0", "10.10.0.1");
	assert_int_equal(iface.prefix_len, 22);
	assert_int_equal(uet_iface_by_source(env, &only, ip, &iface), -ENODATA);
	lab_ip("127.0.0.9", ip);
	assert_int_equal(uet_iface_by_source(env, &any, ip, &iface), 0);
	assert_at(&iface, "lo", "127.0.0.9");

	lab_ip("172.17.0.9", ip);
	assert_int_equal(uet_iface_by_destination(env, &any, ip, &iface), 0);
	assert_at(&iface, "docker0", "172.17.0.1");
	assert_int_equal(uet_iface_by_destination(env, &only, ip, &iface), 0);
	assert_at(&iface, "pods", "172.18.0.1");
	lab_ip(LAB_B6, ip);
	assert_int_equal(uet_iface_by_destination(env, &any, ip, &iface), 0);
	assert_at(&iface, "eth0", LAB_A6);
	assert_int_equal(uet_iface_by_destination(env, &only, ip, &iface),
			 -ENODATA);
}

/* What the last choice gave. */
static struct uet_iface best;

/* The address that comes first, or "" if the query is refused. */
static const char *choice(struct uet_iface_query query)
{
	static char text[INET6_ADDRSTRLEN];
	struct uet_iface_list list;

	if (uet_iface_list(&node.env, &query, &list) == -ENODATA)
		return "";
	best = list.ifaces[0];
	uet_free(&node.env, list.ifaces);
	return uet_ip_text(best.ip, text);
}

#define CHOICE(...) choice((struct uet_iface_query){__VA_ARGS__})

static const char *choice_towards(const char *destination)
{
	static char text[INET6_ADDRSTRLEN];
	struct uet_iface_query any = {0};
	uint8_t ip[16];

	lab_ip(destination, ip);
	assert_int_equal(uet_iface_by_destination(&node.env, &any, ip, &best),
			 0);
	return uet_ip_text(best.ip, text);
}

/* Goes to a new host whose eth0 has no address yet; returns its neighbour. */
static int new_site(uint32_t mtu)
{
	int other = lab_host(), host = lab_host();

	lab_link(other, host, "eth0", mtu);
	lab_node_init(&node, host);
	return other;
}

static void a_label_selects_its_address(void **state)
{
	new_site(1500);
	lab_sh("ip address add 10.1.0.1/24 dev eth0;"
	       "ip address add 10.2.0.1/24 dev eth0 label eth0:fast");
	assert_string_equal(CHOICE(.filter = "eth0"), "10.1.0.1");
	assert_string_equal(CHOICE(.filter = "eth0:fast"), "10.2.0.1");
	assert_string_equal(CHOICE(.filter = "*:f*"), "10.2.0.1");
	assert_string_equal(best.name, "eth0");
}

static void a_floating_address_is_passed_over(void **state)
{
	new_site(1500);
	lab_sh("ip address add 10.1.0.100/32 dev eth0");
	assert_string_equal(CHOICE(0), "10.1.0.100");
	lab_sh("ip address add 10.1.0.1/24 dev eth0;"
	       "ip address add fd01::1/64 dev eth0 nodad;"
	       "ip address add fd01::100/128 dev eth0 nodad");
	assert_string_equal(CHOICE(0), "10.1.0.1");
	assert_string_equal(CHOICE(.family = AF_INET6), "fd01::1");
	assert_string_equal(choice_towards("fd01::101"), "fd01::1");
	assert_string_equal(CHOICE(.filter = "10.1.0.100"), "10.1.0.100");
}

static void the_source_of_a_route_is_followed(void **state)
{
	new_site(1500);
	lab_sh("ip address add 10.1.0.1/24 dev eth0;"
	       "ip address add 10.1.0.2/24 dev eth0");
	assert_string_equal(CHOICE(0), "10.1.0.1");
	lab_sh("ip route replace 10.1.0.0/24 dev eth0 src 10.1.0.2");
	assert_string_equal(CHOICE(0), "10.1.0.2");

	/* Some clouds give every address as a /32. */
	new_site(1500);
	lab_sh("ip address add 10.1.0.100/32 dev eth0;"
	       "ip address add 10.1.0.1/32 dev eth0;"
	       "ip route add default dev eth0 src 10.1.0.1");
	assert_string_equal(CHOICE(0), "10.1.0.1");
}

static void passing_ipv6_addresses_are_passed_over(void **state)
{
	new_site(1500);
	lab_sh("cd /proc/sys/net/ipv6/conf/eth0; echo 0 >accept_dad;"
	       "echo 2 >use_tempaddr;"
	       "ip address add fd01::1/64 dev eth0 nodad mngtmpaddr;"
	       "ip address add fd01::2/64 dev eth0 nodad preferred_lft 0;"
	       "while ip address show tentative scope global | grep -q inet6;"
	       "do sleep 0.01; done; ip address show temporary | grep -q inet6;"
	       "echo 1 >accept_dad; echo 1000 >dad_transmits;"
	       "ip address add fd01::3/64 dev eth0");
	assert_string_equal(CHOICE(0), "fd01::1");
	assert_string_equal(choice_towards("fd01::9"), "fd01::1");
	lab_sh("ip address delete fd01::1/64 dev eth0");
	assert_string_equal(CHOICE(0), "fd01::2");
	lab_sh("ip address delete fd01::2/64 dev eth0");
	assert_string_equal(CHOICE(.remote = true), "fd01::3");
}

static void a_duplicate_address_is_never_offered(void **state)
{
	lab_at(new_site(1500));
	lab_sh("ip address add fd01::99/64 dev eth0 nodad");
	lab_at(node.host);
	lab_sh("echo 1 >/proc/sys/net/ipv6/conf/eth0/accept_dad;"
	       "echo 9 >/proc/sys/net/ipv6/conf/eth0/dad_transmits;"
	       "ip address add fd01::1/64 dev eth0 nodad;"
	       "ip address add fd01::99/64 dev eth0;"
	       "for i in $(seq 200); do ip address | grep -q dadfailed && exit;"
	       "sleep 0.05; done; false");
	assert_string_equal(CHOICE(0), "fd01::1");
	lab_sh("ip address delete fd01::1/64 dev eth0");
	assert_string_equal(CHOICE(.remote = true), "");
	lab_assert_warned(&node, "fd01::99 failed duplicate address detection");
}

static void loopback_does_not_stand_in_for_a_network(void **state)
{
	int other = new_site(1500);

	lab_sh("ip address add fe80::1/64 dev eth0 nodad;"
	       "ip link add docker0 type veth; ip link set docker0 up;"
	       "ip address add 172.17.0.1/16 dev docker0");
	assert_string_equal(CHOICE(.filter = "eth0"), "");
	lab_assert_warned(&node, "is IPv6 link-local");
	assert_string_equal(CHOICE(.remote = true), "");
	assert_string_equal(CHOICE(.remote = true, .filter = "^docker0"), "");
	assert_string_equal(CHOICE(.remote = true, .filter = "lo"),
			    "127.0.0.1");
	assert_string_equal(CHOICE(0), "127.0.0.1");

	lab_sh("ip address add 10.1.0.1/24 dev eth0");
	lab_at(other);
	lab_sh("ip link set eth0 down");
	lab_at(node.host);
	lab_sh("while ip link show eth0 | grep -q 'state UP'; do sleep 0.01; "
	       "done");
	assert_string_equal(CHOICE(.remote = true), "10.1.0.1");
	lab_sh("ip link delete eth0");
	assert_string_equal(CHOICE(.remote = true), "127.0.0.1");
}

static void an_address_on_lo_has_the_mtu_of_the_uplinks(void **state)
{
	new_site(4200);
	lab_sh("ip address add fe80::1/64 dev eth0 nodad;"
	       "ip link add docker0 up type bridge;"
	       "ip address add 172.17.0.1/16 dev docker0;"
	       "ip address add 10.4.0.1/32 dev lo scope host;"
	       "ip address add 10.5.0.1/32 dev lo");
	assert_string_equal(CHOICE(.remote = true), "10.5.0.1");
	assert_int_equal(best.mtu, 4200);
	assert_string_equal(CHOICE(.filter = "127.0.0.1"), "127.0.0.1");
	assert_int_equal(best.mtu, 65536);
}

static void a_lone_host_has_loopback(void **state)
{
	lab_host();
	assert_string_equal(names(NULL, AF_UNSPEC), "lo");
	lab_sh("ip link set lo down");
	assert_string_equal(names(NULL, AF_UNSPEC), "");
	lab_assert_warned(&node, "usable: none");
	lab_close(&node);
}

static void addresses_print(void **state)
{
	struct uet_net_addr addr = {.slot = 1};
	char text[UET_NET_ADDR_TEXT_LEN];

	lab_ip(LAB_A6, addr.ip);
	assert_string_equal(uet_net_addr_text(&addr, text), "[fd09::1]:4794");
	lab_ip(LAB_A, addr.ip);
	assert_string_equal(uet_net_addr_text(&addr, text), "10.9.0.1:4794");
	addr.slot = UET_NET_SLOT_IS_QP | 17;
	assert_string_equal(uet_net_addr_text(&addr, text), "10.9.0.1 qp 17");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_real_link_comes_first),
		cmocka_unit_test(the_filter_selects),
		cmocka_unit_test(addresses_find_their_interface),
		cmocka_unit_test(a_label_selects_its_address),
		cmocka_unit_test(a_floating_address_is_passed_over),
		cmocka_unit_test(the_source_of_a_route_is_followed),
		cmocka_unit_test(passing_ipv6_addresses_are_passed_over),
		cmocka_unit_test(a_duplicate_address_is_never_offered),
		cmocka_unit_test(loopback_does_not_stand_in_for_a_network),
		cmocka_unit_test(an_address_on_lo_has_the_mtu_of_the_uplinks),
		cmocka_unit_test(a_lone_host_has_loopback),
		cmocka_unit_test(addresses_print),
	};

	lab_start();
	return cmocka_run_group_tests(tests, furnish, NULL);
}
