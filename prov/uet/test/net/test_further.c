/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The choice of an endpoint's further NICs, on hosts that are made up. */
#include <stdio.h>

#include "net/host/further.h"
#include "test/net/lab.h"

#define GBIT UINT64_C(1000000000)

/* The first is the home. */
static struct uet_iface ifaces[16];
static struct uet_iface_list host = {ifaces, 0};
static struct uet_further further;

static struct uet_iface *add(const char *name, const char *ip)
{
	struct uet_iface *iface = &ifaces[host.count++];

	*iface = (struct uet_iface){.bits_per_s = 100 * GBIT,
				    .link_up = true,
				    .mac = {2, [5] = host.count},
				    .driver = "ice"};
	snprintf(iface->name, sizeof(iface->name), "%s", name);
	lab_ip(ip, iface->ip);
	return iface;
}

static int start_with_eth0(void **state)
{
	host.count = 0;
	add("eth0", "10.0.0.1");
	return 0;
}

static const char *chosen_at(size_t home, const char *filter, uint32_t max)
{
	static char text[256];
	size_t len = 0;

	text[0] = '\0';
	uet_further_choose(&ifaces[home], &host, filter, max, &further);
	for (uint32_t i = 0; i < further.count; i++)
		len += snprintf(text + len, sizeof(text) - len, "%s%s",
				i ? " " : "", further.ifaces[i].name);
	return text;
}

static const char *chosen(const char *filter)
{
	return chosen_at(0, filter, UET_MAX_RAILS);
}

static void working_and_faster_nics_come_first(void **state)
{
	add("cut", "10.1.0.1")->link_up = false;
	add("slow", "10.2.0.1")->bits_per_s = GBIT;
	add("fast", "10.3.0.1");
	assert_string_equal(chosen(NULL), "fast slow cut");
	assert_false(further.listed);
	assert_string_equal(chosen("^fast"), "slow cut");
	assert_false(further.listed);
	assert_string_equal(chosen("eth0,slow"), "slow");
	assert_true(further.listed);
	assert_string_equal(chosen("eth0"), "");
}

static void equal_nics_follow_the_home_up_to_the_limit(void **state)
{
	for (int i = 1; i <= 9; i++) {
		char name[16], ip[32];

		snprintf(name, sizeof(name), "n%d", i);
		snprintf(ip, sizeof(ip), "10.%d.0.1", i);
		add(name, ip);
	}
	assert_string_equal(chosen_at(0, NULL, 99), "n1 n2 n3 n4 n5 n6 n7");
	assert_string_equal(chosen_at(8, NULL, 3), "n9 eth0");
	assert_string_equal(chosen_at(8, NULL, 1), "");
}

static void only_nics_are_taken_unasked(void **state)
{
	add("lo", "127.0.0.1")->kind = UET_IFACE_LOOPBACK;
	add("docker0", "172.17.0.1")->kind = UET_IFACE_PRIVATE;
	add("dummy0", "10.5.0.1")->kind = UET_IFACE_ROUTED;
	add("wg0", "10.8.0.1")->kind = UET_IFACE_TUNNEL;
	assert_string_equal(chosen(NULL), "");
	assert_string_equal(chosen("*"), "wg0 dummy0");
	for (size_t home = 1; home < host.count; home++)
		assert_string_equal(chosen_at(home, NULL, UET_MAX_RAILS), "");
	assert_string_equal(chosen_at(1, "*", UET_MAX_RAILS), "");
}

static void a_public_nic_must_be_listed(void **state)
{
	add("public", "172.32.0.1");
	add("both", "192.168.0.1");
	add("both", "203.0.113.1");
	add("dual", "172.31.0.1");
	add("dual", "2001:db8::1");
	add("unique", "fd00::1");
	assert_string_equal(chosen(NULL), "dual");
	assert_string_equal(chosen("*"), "public both dual");
	assert_string_equal(chosen_at(5, NULL, UET_MAX_RAILS), "unique");
	assert_string_equal(chosen_at(6, NULL, UET_MAX_RAILS), "");
}

static void a_nic_is_taken_once(void **state)
{
	struct uet_iface *vlan = add("eth0.7", "10.7.0.1");

	strcpy(vlan->driver, "802.1Q VLAN Support");
	memcpy(vlan->mac, ifaces[0].mac, sizeof(vlan->mac));
	add("eth0", "10.0.1.1");
	add("unnumbered", "10.0.0.1");
	add("eth1", "10.1.0.1");
	add("eth1", "10.1.1.1");
	assert_string_equal(chosen(NULL), "eth1");
	assert_memory_equal(further.ifaces[0].ip, ifaces[4].ip, 16);
	assert_string_equal(chosen("eth0*"), "eth0.7");
}

static void an_address_must_last(void **state)
{
	add("moving", "10.1.0.1")->standing = UET_STANDING_FLOATING;
	add("old", "10.2.0.1")->standing = UET_STANDING_DEPRECATED;
	add("new", "10.3.0.1")->standing = UET_STANDING_TENTATIVE;
	assert_string_equal(chosen(NULL), "new");
}

static void a_twin_without_carrier_gets_the_homes_speed(void **state)
{
	add("other", "10.1.0.1")->device_id = 1;
	add("twin", "10.2.0.1");
	for (size_t i = 1; i < host.count; i++) {
		ifaces[i].link_up = false;
		ifaces[i].bits_per_s = 0;
	}
	assert_string_equal(chosen(NULL), "twin other");
	assert_int_equal(further.ifaces[0].bits_per_s, 100 * GBIT);
	assert_int_equal(further.ifaces[1].bits_per_s, 0);
}

static void infiniband_pairs_only_with_infiniband(void **state)
{
	add("ib0", "fe80::1")->link_layer = UET_LINK_INFINIBAND;
	add("roce", "fd00::1");
	add("ib1", "fe80::2")->link_layer = UET_LINK_INFINIBAND;
	assert_string_equal(chosen_at(1, NULL, UET_MAX_RAILS), "ib1");
}

static void choices_are_equal_in_any_order(void **state)
{
	struct uet_further first;

	add("eth1", "10.1.0.1");
	add("eth2", "10.2.0.1");
	chosen(NULL);
	first = further;
	ifaces[1].link_up = false;
	assert_string_equal(chosen(NULL), "eth2 eth1");
	assert_true(uet_further_equal(&first, &further));
	chosen("eth*");
	assert_false(uet_further_equal(&first, &further));
	chosen("^eth2");
	assert_false(uet_further_equal(&first, &further));
	first = further;
	chosen("^eth1");
	assert_false(uet_further_equal(&first, &further));
}

#define TEST(function) cmocka_unit_test_setup(function, start_with_eth0)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(working_and_faster_nics_come_first),
		TEST(equal_nics_follow_the_home_up_to_the_limit),
		TEST(only_nics_are_taken_unasked),
		TEST(a_public_nic_must_be_listed),
		TEST(a_nic_is_taken_once),
		TEST(an_address_must_last),
		TEST(a_twin_without_carrier_gets_the_homes_speed),
		TEST(infiniband_pairs_only_with_infiniband),
		TEST(choices_are_equal_in_any_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
