/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Sites: networks that a test builds for itself, with checked traffic across
 * them. The ranks run on the hosts `$a` and `$b`; `$r` is a router or a switch.
 * The hosts' NICs are slow, as an endpoint takes a further one only for what
 * the first cannot carry. UET_TEST_RATE slows them further, for a slow CPU.
 * Scripts may call these:
 *
 *   up HOST DEVICE ADDRESS             "-" is no address
 *   wire HOST DEVICE ADDRESS HOST DEVICE ADDRESS    a veth
 *   nics COUNT       joins ethN of $a and $b, as 10.N.0.1 and 10.N.0.2
 *   routed           puts $r between $a (10.1.0.2) and $b (10.2.0.2)
 *   plug HOST DEVICE ADDRESS           to the bridge br0 of $r
 *   tune HOST SETTING=VALUE            under net.ipv4
 *   rule HOST HOOK RULE                for nftables
 *   unrule HOST                        which fails unless a counter has moved
 */
#ifndef UET_API_SITE_H
#define UET_API_SITE_H

#include "job.h"

struct site {
	const char *script;		/* builds it */
	const char *variables[2];	/* each rank's "NAME=VALUE ..." */
	struct node_options options[2]; /* of each rank's node */
	/* Runs in rank 0, on `$a`, while rank 1 checks what it is sent. */
	void (*drive)(struct node *node);
};

/* Makes the three hosts anew, and runs the script. */
void site_build(const char *script);
void site_change(const char *script);
/* Whether the script succeeds. It prints no error. */
bool site_try(const char *script);
/* Moves a rank to its host, and sets the variables, which may be NULL. */
void site_enter(int rank, const char *variables);
void site_run(const struct site *site);
#define SITE(...) site_run(&(struct site){__VA_ARGS__})

/*
 * The rest is for `drive`. A round has messages, which must arrive whole and in
 * order, atomics, which must each run once, and a read. `nics` names devices of
 * `$a`, separated by spaces.
 */
void traffic_round(struct node *node);
/* Rounds from before the script starts until after it has ended. */
void traffic_during(struct node *node, const char *script);
/* Rounds until each of these NICs has carried data in both directions. */
void traffic_takes(struct node *node, const char *nics);
/* Rounds until several in a row have put no data on any of them. */
void traffic_leaves(struct node *node, const char *nics);
/* Several rounds, and the NICs must never have carried data. */
void traffic_shuns(struct node *node, const char *nics);

#endif
