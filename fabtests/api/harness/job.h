/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Tests of several processes. The test's own process opens nothing, so each
 * forked rank may set its own variables, and may move to another host.
 */
#ifndef UET_API_JOB_H
#define UET_API_JOB_H

#include "node.h"

#define JOB_MAX_RANKS 512

/* Runs `body` in each rank. All must succeed, or end by job_die(). */
void job_run(int ranks, void (*body)(int rank));
/* -1 outside a rank. */
int job_rank(void);
/* Ends this rank as a crash does: the provider sends nothing more. */
_Noreturn void job_die(void);
void job_await_exit(int rank);
/* Stops or continues another rank. */
void job_signal(int rank, int number);

/* Ranks announce how far they have come; stages count up from 1. */
void job_reach(int stage);
void job_await(int rank, int stage);
bool job_reached(int rank, int stage);
/* Reaches the stage, and waits until all ranks have. */
void job_barrier(int stage);

void job_publish(const struct node *node);
/* Waits for that rank's name. */
const struct name *job_name(int rank);
/* The same, and inserts it. */
fi_addr_t job_lookup(struct node *node, int rank);
/* Opens and publishes a node, whose peer is that rank. */
struct node *job_connect(const struct node_options *options, int peer);
#define CONNECT(peer, ...) \
	job_connect(&(struct node_options){__VA_ARGS__}, peer)

/* Moves this process to a host of netlab, which has HOSTn_IP on eth0. */
void job_enter_host(int host);
#define HOST0_IP "10.10.0.1"
#define HOST1_IP "10.10.0.2"
/* Drops the UDP packets that arrive at a host and fit an nftables match. */
void host_drop(int host, const char *match);
/* Ends that. With `bit`, the rule must have dropped something. */
void host_heal(int host, bool bit);
/* Skips the test unless a script has made the two hosts; else resets them. */
void need_hosts(void);

#endif
