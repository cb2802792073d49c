/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Builds sites, and runs and checks the traffic across them. */
#include "site.h"

#include <sys/wait.h>

#define FIRST_HOST 4
#define KEY 7
/* More than probes, ACKs and ARP put on a NIC in a whole test. */
#define DATA_BYTES (512 * UET_KIB)
/* Enough for an endpoint to find its paths, and to use those that it will. */
#define SEVERAL_ROUNDS 8
#define MAX_NICS 8

static const char prelude[] =
	"a=netlab-h4 b=netlab-h5 r=netlab-h6\n"
	"up() { ip -n $1 link set dev $2 up\n"
	"  [ $1 = $r ] || tc -n $1 qdisc replace dev $2 root \\\n"
	"  tbf rate ${UET_TEST_RATE:-400mbit} burst 80000 limit 1000000\n"
	"  case $3 in -) ;; *:*) ip -n $1 addr add $3 dev $2 nodad;;\n"
	"  *) ip -n $1 addr add $3 dev $2;; esac; }\n"
	"wire() { ip -n $1 link add name $2 type veth peer name $5 netns $4\n"
	"  up $1 $2 $3; up $4 $5 $6; }\n"
	"nics() { for n in $(seq 0 $(($1 - 1))); do\n"
	"  wire $a eth$n 10.$n.0.1/24 $b eth$n 10.$n.0.2/24; done; }\n"
	"routed() { wire $a eth0 10.1.0.2/24 $r a0 10.1.0.9/24\n"
	"  wire $b eth0 10.2.0.2/24 $r b0 10.2.0.9/24\n"
	"  ip -n $a route add default via 10.1.0.9\n"
	"  ip -n $b route add default via 10.2.0.9; }\n"
	"plug() { ip -n $r link add br0 up type bridge 2>/dev/null || :\n"
	"  wire $1 $2 $3 $r ${1#*-}$2 -\n"
	"  ip -n $r link set ${1#*-}$2 master br0; }\n"
	"tune() { ip netns exec $1 sysctl -qw net.ipv4.$2; }\n"
	"rule() { type=filter; [ $2 != postrouting ] || type=nat\n"
	"  ip netns exec $1 nft \"add table inet site\n"
	"  add chain inet site $2 { type $type hook $2 priority 0; }\n"
	"  add rule inet site $2 $3\"; }\n"
	"unrule() { ip netns exec $1 nft list ruleset |\n"
	"  grep -q 'counter packets [1-9]'\n"
	"  ip netns exec $1 nft flush ruleset; }\n";

/* Of the messages of a round. */
static const size_t lengths[] = {LARGE_LEN, 8,	 EAGER_LEN, 5000,
				 UET_MIB,   100, 20000,	    1};
#define WINDOW UET_COUNT_OF(lengths)

/* What rank 1 exposes. */
struct region {
	uint64_t sum;
	uint8_t bytes[UET_MIB];
};

static const struct site *running;
static uint8_t (*buffers)[UET_MIB]; /* one for each message, one for the read */
static uint64_t rounds;

static pid_t start(const char *script, const char *redirection)
{
	char *whole;
	pid_t child;

	CHECK(asprintf(&whole, "%s{ %s\n} %s", prelude, script, redirection) >
	      0);
	child = shell_start(whole);
	free(whole);
	return child;
}

void site_change(const char *script)
{
	if (!shell_succeeds(start(script, "")))
		FAIL("failed: %s", script);
}

bool site_try(const char *script)
{
	return shell_succeeds(start(script, "2>/dev/null"));
}

void site_build(const char *script)
{
	need_hosts();
	site_change("for h in $a $b $r; do ip netns del $h 2>/dev/null || :;"
		    "ip netns add $h; ip -n $h link set lo up;"
		    "tune $h conf.all.rp_filter=0;"
		    "tune $h conf.default.rp_filter=0; done;"
		    "tune $r ip_forward=1");
	site_change(script);
}

void site_enter(int rank, const char *variables)
{
	static char copy[256];
	char *rest = copy, *variable;

	job_enter_host(FIRST_HOST + rank);
	/* The kernel acts on a carrier up to a second late. */
	shell("timeout 9 sh -c 'while ip link |"
	      "grep -q \"LOWER_UP.*state .*DOWN\"; do sleep 0.05; done'");
	snprintf(copy, sizeof(copy), "%s", variables ? variables : "");
	while ((variable = strtok_r(rest, " ", &rest)))
		MUST(putenv(variable));
}

/* An empty message ends it. */
static void serve(struct node *node)
{
	struct region *region = scratch(sizeof(*region));
	struct op *ops[WINDOW];
	uint64_t count = 0;

	pattern_fill(region->bytes, UET_MIB, KEY);
	node_expose(node, region, sizeof(*region), ACCESS_REMOTE, KEY);
	for (size_t i = 0; i < WINDOW; i++)
		ops[i] = post_recv(node, buffers[i], UET_MIB);
	job_barrier(1);
	for (size_t i = 0; op_ok(ops[i])->len; i = ++count % WINDOW) {
		CHECK_EQ(ops[i]->entry.len, lengths[i]);
		CHECK_PATTERN(buffers[i], lengths[i], count);
		ops[i] = post_recv(node, buffers[i], UET_MIB);
	}
	CHECK(count > 0);
	CHECK_EQ(region->sum, count);
}

static void run_rank(int rank)
{
	struct node *node;

	site_enter(rank, running->variables[rank]);
	buffers = scratch((WINDOW + 1) * sizeof(*buffers));
	node = job_connect(&running->options[rank], 1 - rank);
	if (rank) {
		serve(node);
	} else {
		job_barrier(1);
		running->drive(node);
		op_ok(post_send(node, NULL, 0));
	}
	job_barrier(2);
}

void site_run(const struct site *site)
{
	site_build(site->script);
	running = site;
	job_run(2, run_rank);
}

void traffic_round(struct node *node)
{
	uint64_t first = rounds++ * WINDOW, olds[WINDOW], seen = 0;
	struct op *sends[WINDOW], *adds[WINDOW], *read;

	memset(buffers[WINDOW], 0, UET_MIB);
	read = post_read(node, buffers[WINDOW], UET_MIB,
			 offsetof(struct region, bytes), KEY);
	for (size_t i = 0; i < WINDOW; i++) {
		pattern_fill(buffers[i], lengths[i], first + i);
		sends[i] = post_send(node, buffers[i], lengths[i]);
		adds[i] = post_fetch_add(node, 1, &olds[i], 0, KEY);
	}
	for (size_t i = 0; i < WINDOW; i++) {
		op_ok(sends[i]);
		op_ok(adds[i]);
		CHECK_BELOW(olds[i] - first, WINDOW);
		seen |= 1U << (olds[i] - first);
	}
	CHECK_EQ(seen, (1U << WINDOW) - 1);
	op_ok(read);
	CHECK_PATTERN(buffers[WINDOW], UET_MIB, KEY);
}

void traffic_during(struct node *node, const char *script)
{
	pid_t child;
	int status;

	traffic_round(node);
	child = start(script, "");
	while (waitpid(child, &status, WNOHANG) != child)
		traffic_round(node);
	if (status)
		FAIL("failed: %s", script);
	traffic_round(node);
}

/* The bytes that some NICs have received and sent. */
struct load {
	size_t count;
	uint64_t bytes[2 * MAX_NICS];
};

static void add_load(struct load *load, const char *nic)
{
	FILE *devices = fopen("/proc/thread-self/net/dev", "re");
	char line[512], *rest = NULL;
	const char *name = "";

	CHECK(devices);
	while (strcmp(name, nic) != 0) {
		CHECK(fgets(line, sizeof(line), devices));
		name = strtok_r(line, " :", &rest);
	}
	fclose(devices);
	CHECK(rest);
	/* Each direction has eight columns, of which the first is bytes. */
	for (int column = 0; column <= 8; column++) {
		uint64_t value = strtoull(rest, &rest, 10);

		if (column % 8 == 0)
			load->bytes[load->count++] = value;
	}
}

static struct load load_of(const char *nics)
{
	char copy[128], *rest = copy, *nic;
	struct load load = {0};

	snprintf(copy, sizeof(copy), "%s", nics);
	while ((nic = strtok_r(rest, " ", &rest)))
		add_load(&load, nic);
	return load;
}

/* In how many directions of the NICs data has passed since then. */
static size_t busy_since(const struct load *before, const char *nics)
{
	struct load now = load_of(nics);
	size_t busy = 0;

	for (size_t i = 0; i < now.count; i++)
		busy += now.bytes[i] - before->bytes[i] >= DATA_BYTES;
	return busy;
}

void traffic_takes(struct node *node, const char *nics)
{
	uint64_t deadline_ns = now_ns() + PATIENCE_NS;
	struct load before;

	do {
		if (now_ns() > deadline_ns)
			FAIL("the traffic does not take all of %s", nics);
		before = load_of(nics);
		for (size_t i = 0; i < before.count; i++)
			traffic_round(node);
	} while (busy_since(&before, nics) < before.count);
}

static void run_several_rounds(struct node *node)
{
	for (int i = 0; i < SEVERAL_ROUNDS; i++)
		traffic_round(node);
}

void traffic_leaves(struct node *node, const char *nics)
{
	uint64_t deadline_ns = now_ns() + PATIENCE_NS;
	struct load before;

	do {
		if (now_ns() > deadline_ns)
			FAIL("the traffic stays on %s", nics);
		before = load_of(nics);
		run_several_rounds(node);
	} while (busy_since(&before, nics));
}

void traffic_shuns(struct node *node, const char *nics)
{
	const struct load none = {0};

	run_several_rounds(node);
	if (busy_since(&none, nics))
		FAIL("the traffic has taken some of %s", nics);
}
