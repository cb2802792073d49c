/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A strict stand-in for libibverbs. Each veth of the current network namespace
 * appears as a device, "mock_eth0" for eth0. Raw-packet queue pairs put real
 * frames on it through AF_PACKET; UD queue pairs deliver within the process.
 * Misuse that a real device would punish later, or never, aborts at once.
 */
#ifndef UET_TEST_NET_DOUBLE_DOUBLE_H
#define UET_TEST_NET_DOUBLE_DOUBLE_H

#include <stdbool.h>

/* The project hides its symbols; these are the library's exports. */
#pragma GCC visibility push(default)
#include <infiniband/verbs.h>

#define DOUBLE_MAX_INLINE 100

/* Whose ways the double has, beyond those that all drivers share. */
enum double_driver {
	DOUBLE_PLAIN,
	DOUBLE_BROADCOM, /* refuses inline data above 96 bytes, and sets no
			    errno */
	/* No IP or LID, signalled sends only, and the sender is not reported.
	 */
	DOUBLE_EFA,
	DOUBLE_INTEL, /* a queue pair does not leave the reset state again */
	DOUBLE_NEEDS_GRH, /* with `infiniband`: a virtual port */
};

/* Tests set the first part and read the second. */
struct double_state {
	enum double_driver driver;
	long failing_call; /* counts down set-up calls; 0 for none */
	int reg_mr_error;
	unsigned int reg_mr_us; /* how long that call takes */
	int raw_qp_error;
	int max_ah; /* 0 for plenty */
	bool no_devices;
	bool port_down;
	bool port_event; /* the next to ask is told of `port_down` */
	bool infiniband;
	bool mark_ce;
	/* Sends leave, but their completions are held back. */
	bool stalled;
	bool fail_next_send;
	bool fail_next_receive;

	long live_objects;
	long live_ahs;
	long created_ahs;
	size_t read_only_bytes; /* registered now */
	long signalled_sends;
	long inline_sends;
	uint32_t last_flow_label;
	uint32_t last_source_qp;
};

extern struct double_state double_state;
#pragma GCC visibility pop

#endif
