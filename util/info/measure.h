/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The caller's side of the path test, on one pair of NICs. */
#ifndef UET_INFO_MEASURE_H
#define UET_INFO_MEASURE_H

#include "info/result.h"

struct uet_path_test {
	struct uet_ping_link *link;
	struct uet_path_result result;
	uint64_t token;
	/* The first pair's test, which keeps the listener waiting; or NULL. */
	struct uet_path_test *home;
	uint64_t asked_ns; /* when its latest probe left */
	uint64_t wait_ns;  /* for an answer that may never come */
	uint64_t heard_ns;
	uint16_t good_entropy; /* the last that worked both ways */
	struct uet_ping last[UET_PING_KINDS]; /* answers; len is 0 for none */
	uint32_t longest_echo;
	uint32_t counted;  /* probes sent */
	uint32_t settled;  /* those before it are answered or given up */
	uint64_t *sent_ns; /* by number; 0 once it is answered */
};

void uet_path_test_init(struct uet_path_test *test, struct uet_ping_link *link,
			const struct uet_net_addr *peer, uint64_t token);

/* Each of these is false if the listener does not answer. */

bool uet_path_test_greet(struct uet_path_test *test, uint64_t wait_ns);
/* The answer is then in test->last[UET_PING_NICS]. */
bool uet_path_test_ask_nics(struct uet_path_test *test);
/* Fills test->result. */
bool uet_path_test_measure(struct uet_path_test *test, uint32_t rounds);
/* Lets the listener end. */
bool uet_path_test_leave(struct uet_path_test *test);

#endif
