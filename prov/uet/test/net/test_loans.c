/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Long messages that a NIC reads in place, against the double. */
#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "test/net/double/double.h"
#include "test/net/lab.h"
#include "wire/bytes.h"

#define HEAD 16
#define DATA 2048
#define PACKET (HEAD + DATA + 4)
#define BURST 16
#define LOCKED_BYTES (8 * UET_MIB)

static const struct uet_net_config ud = {.backend = UET_BACKEND_VERBS};
static int hosts[2];
static struct lab_node a, b;
static uint8_t message[UET_NET_MIN_LOAN * 2];

static int set_up(void **state)
{
	const struct rlimit locked = {LOCKED_BYTES, LOCKED_BYTES};

	if (setrlimit(RLIMIT_MEMLOCK, &locked)) {
		print_message("skipped: the locked-memory limit is too low\n");
		exit(77);
	}
	double_state = (struct double_state){0};
	lab_pair(hosts, 9000);
	lab_open(&a, hosts[0], "mock_eth0", ud);
	lab_open(&b, hosts[1], "mock_eth0", ud);
	lab_send(&a, lab_route(&b, 0), 100, 100);
	lab_relay(&a, &b, 1);
	for (size_t i = 0; i < sizeof(message); i++)
		message[i] = i % 251;
	return 0;
}

static int tear_down(void **state)
{
	lab_close_pair(&a, &b, hosts);
	return double_state.live_objects != 0;
}

/* One burst from `offset` of the message, in pieces as the core makes them. */
static void send_burst(uintptr_t id, size_t offset)
{
	struct uet_net_burst burst = {
		.route = lab_route(&b, 0),
		.len = BURST * PACKET,
		.packet_len = PACKET,
		.packets = BURST,
		.loan = {id, {message + offset, sizeof(message) - offset}}};
	uint8_t stage[BURST * (HEAD + 4)] = {0}, packet[PACKET] = {0};
	struct uet_net_prefix prefix;

	lab_at(a.host);
	a.net->ops->prefix(a.net, &burst.route, &prefix);
	burst.pieces[burst.piece_count++] = (struct uet_net_piece){stage, HEAD};
	for (size_t i = 0; i < BURST; i++, offset += DATA) {
		uint8_t *trailer = stage + i * (HEAD + 4) + HEAD;

		memcpy(packet + HEAD, message + offset, DATA);
		uet_put_be32(trailer, lab_crc(&prefix, packet, PACKET));
		burst.pieces[burst.piece_count++] =
			(struct uet_net_piece){message + offset, DATA};
		burst.pieces[burst.piece_count++] = (struct uet_net_piece){
			trailer, i + 1 < BURST ? 4 + HEAD : 4};
	}
	a.net->ops->send(a.net, &burst);
}

/* Returns the bytes that were gathered. */
static uint64_t send_message(void)
{
	uint64_t before = a.env.stats.tx_gathered_bytes;

	for (size_t at = 0; at < sizeof(message); at += BURST * DATA) {
		send_burst(1, at);
		lab_relay(&a, &b, BURST);
	}
	a.net->ops->end_loan(a.net, 1);
	assert_int_equal(double_state.read_only_bytes, 0);
	return a.env.stats.tx_gathered_bytes - before;
}

/* The first message is copied, which measures that. */
static void send_until_registering_wins(void)
{
	int in_a_row = 0;

	for (int i = 0; i < 1000 && in_a_row < 3; i++)
		in_a_row = send_message() ? in_a_row + 1 : 0;
	assert_int_equal(in_a_row, 3);
}

static void only_headers_are_copied(void **state)
{
	uint64_t copied;

	send_until_registering_wins();
	do
		copied = a.env.stats.tx_copied_bytes;
	while (!send_message());
	assert_int_equal(a.env.stats.tx_copied_bytes - copied,
			 sizeof(message) / DATA * (HEAD + 4));
}

static void a_slow_or_failing_registration_is_left_alone(void **state)
{
	size_t gathered = 0;

	double_state.reg_mr_us = 200000;
	for (int i = 0; i < 100; i++)
		gathered += send_message() > 0;
	assert_int_equal(gathered, 2);
	double_state.reg_mr_us = 0;
	double_state.reg_mr_error = ENOMEM;
	for (int i = 0; i < 100; i++)
		assert_int_equal(send_message(), 0);
	assert_int_equal(a.env.stats.tx_errors, 0);
	double_state.reg_mr_error = 0;
	send_until_registering_wins();
}

static void waiting_packets_outlive_their_message(void **state)
{
	size_t at = 0;

	while (!double_state.read_only_bytes) {
		send_until_registering_wins();
		send_burst(1, 0);
		lab_relay(&a, &b, BURST);
	}
	double_state.stalled = true;
	for (; !a.net->tx_blocked; at += BURST * DATA)
		send_burst(1, at);
	a.net->ops->end_loan(a.net, 1);
	memset(message, 0, sizeof(message));
	double_state.stalled = false;
	lab_relay(&a, &b, at / DATA);
}

static void most_locked_memory_is_left_to_others(void **state)
{
	send_until_registering_wins();
	for (uintptr_t id = 1; id < 200; id++) {
		send_burst(id, 0);
		lab_relay(&a, &b, BURST);
		assert_in_range(double_state.read_only_bytes, 0,
				LOCKED_BYTES / 8);
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(only_headers_are_copied),
		TEST(a_slow_or_failing_registration_is_left_alone),
		TEST(waiting_packets_outlive_their_message),
		TEST(most_locked_memory_is_left_to_others),
	};

	lab_start();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
