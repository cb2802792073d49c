/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Hosts with several NICs: which ones carry data, and the loss of one. */
#include <sys/resource.h>
#include <sys/wait.h>

#include "harness/site.h"
#include "harness/suite.h"

/* Joins the hosts by `slow0`, which claims no speed, and so ranks last. */
#define SLOW_LINK                                                        \
	"ip -n $r link add lower up type vxlan id 1 dstport 4789;"       \
	"for h in $a $b; do "                                            \
	"ip -n $r link add link lower name slow0 netns $h type macvlan " \
	"mode bridge; done;"                                             \
	"up $a slow0 10.7.0.1/24; up $b slow0 10.7.0.2/24;"
#define SILENCE(nic)                                         \
	"rule $b prerouting 'iifname " nic " counter drop';" \
	"rule $b output 'oifname " nic " counter drop'"
#define FAILED_OVER "has failed over"

static void takes_both(struct node *node)
{
	traffic_takes(node, "eth0 eth1");
}

static void shuns_eth1(struct node *node)
{
	traffic_shuns(node, "eth1");
}

static void takes_four(struct node *node)
{
	traffic_takes(node, "eth0 eth1 eth2 eth3");
}

static void a_stream_spreads_over_equal_nics(void **state)
{
	SITE(.script = "nics 2", .drive = takes_both);
	SITE(.script = "nics 4", .drive = takes_four);
}

static void keeps_slow0_in_reserve(struct node *node)
{
	traffic_shuns(node, "slow0");
	traffic_during(node, "ip -n $a link set eth0 down");
	traffic_takes(node, "slow0");
	traffic_during(node, "ip -n $a link set eth0 up");
	traffic_leaves(node, "slow0");
}

static void a_slower_nic_is_a_reserve(void **state)
{
	SITE(.script = "nics 1;" SLOW_LINK, .drive = keeps_slow0_in_reserve);
}

static void moves_to_eth0(struct node *node)
{
	MUST(strcmp(node->info->domain_attr->name, "slow0"));
	traffic_leaves(node, "slow0");
}

static void a_slower_home_gives_way(void **state)
{
	SITE(.script = SLOW_LINK "nics 1", .drive = moves_to_eth0);
}

static void takes_slow0_too(struct node *node)
{
	traffic_takes(node, "eth0 slow0");
}

static void a_slower_nic_is_used_if_listed(void **state)
{
	SITE(.script = "nics 1;" SLOW_LINK, .drive = takes_slow0_too,
	     .variables = {"FI_UET_IFACE=eth0,slow0",
			   "FI_UET_IFACE=eth0,slow0"});
}

static void variables_keep_to_one_nic(void **state)
{
	static const char *const variables[] = {
		"FI_UET_RAILS=1", "FI_UET_IFACE=eth0", "FI_UET_IFACE=^eth1",
		"FI_UET_STRICT=1"};

	for (size_t i = 0; i < UET_COUNT_OF(variables); i++) {
		note_case("%s", variables[i]);
		SITE(.script = "nics 2", .drive = shuns_eth1,
		     .variables = {variables[i], i == 3 ? variables[i] : NULL});
	}
}

static void takes_only_two(struct node *node)
{
	takes_both(node);
	traffic_shuns(node, "eth2");
}

static void the_number_of_nics_can_be_capped(void **state)
{
	SITE(.script = "nics 3", .variables = {"FI_UET_RAILS=2"},
	     .drive = takes_only_two);
}

/* Exchanges the hints for a copy of their own answer. */
static void ask_twice(struct fi_info *hints)
{
	struct fi_info *answer, *copy, first = *hints;

	MUST(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &answer));
	copy = fi_dupinfo(answer);
	CHECK(copy);
	*hints = *copy;
	*copy = first;
	fi_freeinfo(copy);
	fi_freeinfo(answer);
}

static void set_own_name(struct node *node)
{
	size_t len = sizeof(node->name.bytes);

	MUST(fi_getname(&node->ep->fid, node->name.bytes, &len));
	MUST(fi_setname(&node->ep->fid, node->name.bytes, len));
}

static void naming_an_interface_keeps_to_it(void **state)
{
	static const struct node_options named[] = {
		{.domain = "eth0"},
		{.host = "10.0.0.1"},
		{.before_enable = set_own_name},
		{.domain = "eth0", .edit_hints = ask_twice},
	};

	for (size_t i = 0; i < UET_COUNT_OF(named); i++) {
		note_case("way %zu", i);
		SITE(.script = "nics 2", .options = {named[i]},
		     .drive = shuns_eth1);
	}
}

static void an_answer_as_hints_names_nothing(void **state)
{
	SITE(.script = "nics 2", .options = {{.edit_hints = ask_twice}},
	     .drive = takes_both);
}

static void a_service_on_any_address_spreads(void **state)
{
	SITE(.script = "nics 2", .drive = takes_both,
	     .options = {{.service = "7001"}, {.service = "7002"}});
}

/* In the running test: the NIC of `$a` that fails, and how. */
static struct outage {
	const char *begin, *end;
} outage;

static size_t count_in(const char *text, const char *part)
{
	size_t count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

static bool log_has(const char *part)
{
	char text[4096] = "";

	CHECK(pread(STDERR_FILENO, text, sizeof(text) - 1, 0) >= 0);
	return strstr(text, part);
}

static void survives_the_outage(struct node *node)
{
	uint64_t deadline_ns = now_ns() + PATIENCE_NS;

	takes_both(node);
	log_capture();
	traffic_during(node, outage.begin);
	while (!log_has(FAILED_OVER) && now_ns() < deadline_ns)
		traffic_round(node);
	traffic_during(node, outage.end);
	takes_both(node);
	CHECK_EQ(count_in(log_release(), FAILED_OVER), 1);
	CHECK(node_stat(node, "path_failovers") > 0);
}

static void run_outage(const char *begin, const char *end)
{
	note_case("%s", begin);
	outage = (struct outage){begin, end};
	SITE(.script = "nics 2", .drive = survives_the_outage);
}

static void a_nic_may_go_down(void **state)
{
	run_outage("ip -n $a link set eth0 down", "ip -n $a link set eth0 up");
	run_outage("ip -n $b link set eth1 down", "ip -n $b link set eth1 up");
}

static void a_nic_may_go_silent(void **state)
{
	run_outage(SILENCE("eth0"), "unrule $b");
	run_outage(SILENCE("eth1"), "unrule $b");
}

static void a_nic_may_go_deaf(void **state)
{
	run_outage("rule $a input 'iifname eth0 counter drop'", "unrule $a");
}

static void a_nic_may_be_recreated(void **state)
{
	run_outage("ip -n $a link del eth1",
		   "wire $a eth1 10.1.0.1/24 $b eth1 10.1.0.2/24");
}

static void a_nic_may_lose_its_ipv6_address(void **state)
{
	outage = (struct outage){"ip -n $a link set eth1 down",
				 "up $a eth1 fd01::1/64"};
	SITE(.script = "for i in 0 1; do "
		       "wire $a eth$i fd0$i::1/64 $b eth$i fd0$i::2/64; done",
	     .drive = survives_the_outage);
}

static void hands_over_twice(struct node *node)
{
	takes_both(node);
	traffic_during(node, "ip -n $a link set eth0 down");
	traffic_during(node, "ip -n $a link set eth0 up;"
			     "ip -n $a link set eth1 down");
	traffic_during(node, "ip -n $a link set eth0 down; sleep 0.3;"
			     "ip -n $a link set eth1 up");
}

static void a_nic_may_be_the_last_to_fail(void **state)
{
	SITE(.script = "nics 2", .drive = hands_over_twice);
}

static void loses_eth0_while_idle(struct node *node)
{
	traffic_round(node);
	site_change(SILENCE("eth0"));
	settle_ms(sized(100, 20000));
	traffic_round(node);
	site_change("unrule $b");
}

static void a_nic_may_fail_while_idle(void **state)
{
	SITE(.script = "nics 2", .drive = loses_eth0_while_idle);
	SITE(.script = "nics 2", .drive = loses_eth0_while_idle,
	     .variables = {"FI_UET_CC=rccc", "FI_UET_CC=rccc"});
}

static void takes_both_once_healed(struct node *node)
{
	traffic_during(node, outage.end);
	takes_both(node);
}

/* It is down at one end, and so has no carrier at the other. */
static void a_nic_may_start_down(void **state)
{
	outage.end = "ip -n $a link set eth1 up";
	SITE(.script = "nics 2; ip -n $a link set eth1 down",
	     .drive = takes_both_once_healed);
	outage.end = "ip -n $b link set eth0 up";
	SITE(.script = "nics 2; ip -n $b link set eth0 down",
	     .drive = takes_both_once_healed);
}

static void a_nic_may_start_silent(void **state)
{
	static const struct outage outages[] = {
		{"nics 2;" SILENCE("eth0"), "unrule $b"},
		{"nics 2;" SILENCE("eth1"), "unrule $b"},
		{"for i in 0 1; do "
		 "wire $a eth$i fd0$i::1/64 $b eth$i fd0$i::2/64; "
		 "done;" SILENCE("eth0"),
		 "unrule $b"},
	};

	for (size_t i = 0; i < UET_COUNT_OF(outages); i++) {
		outage = outages[i];
		note_case("%s", outage.begin);
		SITE(.script = outage.begin, .drive = takes_both_once_healed);
	}
}

static void a_nic_that_cannot_open_is_left_out(void **state)
{
	SITE(.script = "nics 2; ip -n $a link set eth1 mtu 200",
	     .drive = shuns_eth1);
}

static void shuns_and_does_not_listen(struct node *node)
{
	shuns_eth1(node);
	shell("ss -Hnua | grep -q 10.0.0.1; ! ss -Hnua | grep -q 192.0.2.1");
}

static void a_public_address_is_used_only_if_listed(void **state)
{
	const char *script =
		"nics 1; wire $a eth1 192.0.2.1/24 $b eth1 192.0.2.2/24";

	SITE(.script = script, .drive = shuns_and_does_not_listen);
	SITE(.script = script, .drive = takes_both,
	     .variables = {"FI_UET_IFACE=eth*", "FI_UET_IFACE=eth*"});
}

static void use_socket_addresses(struct fi_info *hints)
{
	hints->addr_format = FI_SOCKADDR_IN;
}

/* The port on which the server of `$b` listens at 10.1.0.2. */
static unsigned long further_port(void)
{
	char path[] = "/tmp/portXXXXXX", text[16] = "";
	int fd = mkstemp(path);

	CHECK(fd >= 0);
	shell("ip netns exec netlab-h5 ss -Hnua 'sport < 16384' |"
	      "sed -n 's/.* 10.1.0.2:\\([0-9]*\\) .*/\\1/p' >%s",
	      path);
	CHECK(read(fd, text, sizeof(text) - 1) > 0);
	close(fd);
	unlink(path);
	return strtoul(text, NULL, 10);
}

static int send_to(struct node *node, const char *host, unsigned long port)
{
	char service[16];

	snprintf(service, sizeof(service), "%lu", port);
	CHECK_EQ(fi_av_insertsvc(node->av, host, service, &node->peer, 0, NULL),
		 1);
	return op_wait(post_send(node, "hello", 5));
}

static void knock_at_both_nics(int rank)
{
	struct node *node;

	site_enter(rank, rank ? NULL : "FI_UET_RAILS=1 FI_UET_PEER_TIMEOUT=1");
	node = NODE(.service = rank ? "7000" : NULL,
		    .edit_hints = use_socket_addresses);
	job_barrier(1);
	if (rank == 0) {
		CHECK_EQ(send_to(node, "10.1.0.2", further_port()),
			 FI_ETIMEDOUT);
		CHECK_EQ(node_stat(node, "rx_packets"), 0);
		MUST(send_to(node, "10.0.0.2", 7000));
	}
	job_barrier(2);
	if (rank)
		CHECK(node_stat(node, "drop_stranger") > 0);
}

static void a_stranger_gets_no_answer_on_a_further_nic(void **state)
{
	site_build("nics 2");
	job_run(2, knock_at_both_nics);
}

static void serve_after_ranks(int rank)
{
	site_enter(0, NULL);
	if (rank) {
		NODE();
		job_barrier(1);
	} else {
		job_barrier(1);
		NODE(.domain = "eth1");
		shell("ss -Hnua | grep -q '10.1.0.1:4793 '");
		/* A source port of the second slot, and that slot's own. */
		NODE(.host = "10.1.0.1", .service = "16511");
		NODE(.host = "10.1.0.1", .service = "4794");
	}
	job_barrier(2);
}

static void further_rails_leave_ports_to_servers(void **state)
{
	site_build("nics 2");
	job_run(4, serve_after_ranks);
}

static void share_the_first_slot(int rank)
{
	site_enter(0, NULL);
	NODE();
	NODE(.host = "10.0.0.1", .service = "4793");
}

static void a_named_port_is_shared_whatever_its_rails(void **state)
{
	site_build("nics 2");
	job_run(1, share_the_first_slot);
}

static void fork_and_close(int rank)
{
	size_t before;
	struct node *node;
	int status;
	pid_t child;

	site_enter(0, NULL);
	before = count_descriptors();
	node = NODE();
	shell("ss -Hnua | grep -q 10.2.0.1");
	child = fork();
	if (!child)
		_exit(count_descriptors() != before);
	CHECK_EQ(waitpid(child, &status, 0), child);
	CHECK_EQ(status, 0);
	node_close(node);
	CHECK_EQ(count_descriptors(), before);
}

static void no_rail_outlives_a_close_or_a_fork(void **state)
{
	site_build("nics 3");
	job_run(1, fork_and_close);
}

/* As NCCL does: an endpoint for each entry of fi_getinfo. */
static void take_next_entry(struct fi_info *hints)
{
	static size_t taken;
	struct fi_info *list, *entry;

	MUST(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &list));
	entry = list;
	for (size_t i = taken++; i; i--)
		entry = entry->next;
	hints->domain_attr->name = strdup(entry->domain_attr->name);
	MUST(fi_control(&entry->nic->fid, FI_DUP, &hints->nic));
	fi_freeinfo(list);
}

static void make_each_nic_a_home(int rank)
{
	const struct rlimit usual = {1024, 1024};
	struct node *nodes[8];
	uint8_t *bytes;

	site_enter(rank, NULL);
	MUST(setrlimit(RLIMIT_NOFILE, &usual));
	for (int i = 0; i < 8; i++) {
		nodes[i] = NODE(.edit_hints = take_next_entry);
		job_publish(nodes[i]);
		job_barrier(2 * i + 1);
		nodes[i]->peer = job_lookup(nodes[i], 1 - rank);
		job_barrier(2 * i + 2);
	}
	shell("[ $(ss -Hnua 'sport < 16384' | wc -l) = 64 ]");
	bytes = scratch(8 * UET_MIB);
	for (int i = 0; i < 8; i++) {
		struct op *rx = post_recv(nodes[i], bytes, 4 * UET_MIB);

		op_ok(post_send(nodes[i], bytes + 4 * UET_MIB, 4 * UET_MIB));
		op_ok(rx);
	}
	CHECK_BELOW(count_descriptors(), 640);
	job_barrier(17);
}

static void eight_homes_on_eight_nics_fit_the_usual_limit(void **state)
{
	site_build("nics 8");
	job_run(2, make_each_nic_a_home);
}

SUITE(field_rails, SUITE_OTHER, TEST(a_stream_spreads_over_equal_nics),
      TEST(a_slower_nic_is_a_reserve), TEST(a_slower_home_gives_way),
      TEST(a_slower_nic_is_used_if_listed), TEST(variables_keep_to_one_nic),
      TEST(the_number_of_nics_can_be_capped),
      TEST(naming_an_interface_keeps_to_it),
      TEST(an_answer_as_hints_names_nothing),
      TEST(a_service_on_any_address_spreads), TEST(a_nic_may_go_down),
      TEST(a_nic_may_go_silent), TEST(a_nic_may_go_deaf),
      TEST(a_nic_may_be_recreated), TEST(a_nic_may_lose_its_ipv6_address),
      TEST(a_nic_may_be_the_last_to_fail), TEST(a_nic_may_fail_while_idle),
      TEST(a_nic_may_start_down), TEST(a_nic_may_start_silent),
      TEST(a_nic_that_cannot_open_is_left_out),
      TEST(a_public_address_is_used_only_if_listed),
      TEST(a_stranger_gets_no_answer_on_a_further_nic),
      TEST(further_rails_leave_ports_to_servers),
      TEST(a_named_port_is_shared_whatever_its_rails),
      TEST(no_rail_outlives_a_close_or_a_fork),
      TEST(eight_homes_on_eight_nics_fit_the_usual_limit))
