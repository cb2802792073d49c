/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Spliced sends, whose pages the kernel may keep for any time. */
#include <sys/utsname.h>

#include "harness/site.h"
#include "harness/suite.h"

#define LEN UET_MIB
/* A host that sends plainly for less still tries splicing every 256 MiB. */
#define MOST_MESSAGES 2000
#define SLOW_QUEUE "dev b0 parent 1:1 tbf burst 80000 limit 100000000"

static void need_splicing(void)
{
	struct utsname system;

	need_hosts();
	MUST(uname(&system));
	if (strverscmp(system.release, "6.5") < 0)
		skip_because("sends are spliced from Linux 6.5 on");
}

/* Each message has other bytes, and `serial` counts them. */
static void stream(struct node *node, int rank, uint64_t *serial,
		   uint64_t bytes_to_splice)
{
	uint64_t goal = node_stat(node, "tx_spliced_bytes") + bytes_to_splice;
	uint8_t *out = scratch(LEN);

	while (node_stat(node, "tx_spliced_bytes") < goal) {
		CHECK_BELOW(*serial, MOST_MESSAGES);
		pattern_fill(out, LEN, (*serial)++ * 4 + rank);
		op_ok(post_send(node, out, LEN));
	}
}

/* An empty message ends the stream. */
static void stream_to(struct node *node, int rank, const char *midway)
{
	uint64_t serial = 0;

	node->peer = job_lookup(node, rank);
	stream(node, rank, &serial, 1);
	if (midway)
		site_change(midway);
	stream(node, rank, &serial, 3 * UET_MIB);
	op_ok(post_send(node, NULL, 0));
}

static void check_stream(struct node *node, int rank)
{
	uint8_t *in = scratch(LEN);

	for (uint64_t serial = 0; op_ok(post_recv(node, in, LEN))->len;
	     serial++)
		CHECK_PATTERN(in, LEN, serial * 4 + rank);
}

static void send_past_a_blocked_queue(struct node *node)
{
	/* Only once bursts are spliced, as losses soon make them short. */
	stream_to(
		node, 1,
		"ip netns exec $r nft 'add table ip slow; add chain ip slow c "
		"{ type filter hook forward priority 0; }; add rule ip slow c "
		"udp length > 1000 numgen inc mod 32 0 meta priority set 1:1'");
	stream_to(node, 2, NULL);
	CHECK(node_stat(node, "resent_packets"));
	site_change("tc -n $r qdisc change " SLOW_QUEUE " rate 200mbit");
	WAIT_UNTIL(site_try("tc -n $r -s qdisc show dev b0 parent 1:1 | grep "
			    "-q 'backlog 0b'"));
}

static void hold_packets(int rank)
{
	uint64_t duplicates = 0;
	struct node *node;

	site_enter(rank > 0, NULL);
	node = CONNECT(0);
	if (rank == 0) {
		send_past_a_blocked_queue(node);
	} else {
		check_stream(node, rank);
		duplicates = node_stat(node, "rx_duplicates");
	}
	job_barrier(2);
	settle_ms(100);
	if (rank == 1)
		CHECK(node_stat(node, "rx_duplicates") > duplicates);
	/* The CRC covers the ports, so it shows any bytes but the first. */
	CHECK_EQ(node_stat(node, "drop_crc"), 0);
	job_barrier(3);
}

static void packets_in_a_queue_keep_their_bytes(void **state)
{
	need_splicing();
	/* What is put in class 1:1 waits in the router. */
	site_build("routed; tc -n $a qdisc del dev eth0 root\n"
		   "tc -n $r qdisc add dev b0 root handle 1: htb\n"
		   "tc -n $r class add dev b0 parent 1: classid 1:1 htb rate "
		   "1gbit quantum 1500\n"
		   "tc -n $r qdisc add " SLOW_QUEUE " rate 8kbit");
	job_run(3, hold_packets);
}

/* Staging pages are among the mappings that a fork leaves out. */
static size_t unforked_mappings(void)
{
	FILE *maps = fopen("/proc/self/smaps", "re");
	size_t count = 0;
	char line[512];

	CHECK(maps);
	while (fgets(line, sizeof(line), maps))
		count += !strncmp(line, "VmFlags:", 8) && strstr(line, " dc ");
	fclose(maps);
	return count;
}

static void stream_and_rest(int rank)
{
	struct node *node;
	size_t streaming;

	job_enter_host(rank);
	node = CONNECT(1 - rank);
	if (rank) {
		check_stream(node, rank);
	} else {
		stream_to(node, 1, NULL);
		streaming = unforked_mappings();
		/* Only the keeper runs meanwhile. */
		for (int i = 0; i < 100 && unforked_mappings() >= streaming;
		     i++)
			sleep_ms(100);
		CHECK_BELOW(unforked_mappings(), streaming);
	}
	job_barrier(1);
}

static void an_idle_sender_frees_its_pages(void **state)
{
	need_splicing();
	job_run(2, stream_and_rest);
}

static void stream_unprotected(int rank)
{
	struct node *node;

	job_enter_host(rank);
	setenv("FI_UET_CRC", "0", 1);
	node = CONNECT(1 - rank);
	for (int i = 0; i < 32; i++)
		op_ok(rank ? post_recv(node, scratch(LEN), LEN)
			   : post_send(node, scratch(LEN), LEN));
	CHECK_EQ(node_stat(node, "tx_spliced_bytes"), 0);
	job_barrier(1);
}

static void packets_without_a_crc_are_not_spliced(void **state)
{
	need_splicing();
	job_run(2, stream_unprotected);
}

SUITE(splice, SUITE_OTHER, TEST(an_idle_sender_frees_its_pages),
      TEST(packets_without_a_crc_are_not_spliced),
      TEST(packets_in_a_queue_keep_their_bytes))
