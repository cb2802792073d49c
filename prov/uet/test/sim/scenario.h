/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A random run, drawn from one seed: hosts and their settings, a hostile
 * network, and a mix of all operations, judged by a reference model.
 */
#ifndef UET_TEST_SIM_SCENARIO_H
#define UET_TEST_SIM_SCENARIO_H

#include "test/sim/rig.h"

/* A message is known by this many first bytes, or else by its CQ data. */
#define ID_LEN 8

enum weather {
	/* Nothing may fail, however bad the network is. */
	WEATHER_LOSSY,
	/* One host is also killed, cut off, or closes its endpoints. */
	WEATHER_OUTAGE,
	/* One host also runs short of memory. */
	WEATHER_FAMINE,
	WEATHER_KINDS,
};

/* What the model knows of the operation with the same id. */
struct record {
	struct endpoint *to;
	struct uet_source source;
	struct region *region;
	enum uet_cause due; /* the failure that it was built to meet */
	/* Either end died or closed after the post, so nothing is promised. */
	bool doomed;
	const struct op *taken_by;
	bool cancelling;

	/* Of a receive. */
	struct uet_rx_msg *claimed;
	size_t multi_used;
};

struct scenario {
	struct rig rig;
	struct uet_rng rng;
	/* Operations that involve this host may fail. */
	struct host *victim;
	bool cancels_sends; /* and so receives may fail */
	bool many_nics;
	bool shares_memory; /* most of its hosts do */
	size_t max_len;
	uint64_t delivered;
	uint64_t psn_wraps;
	uint32_t biased;
	struct record records[RIG_MAX_OPS];
};

/* Sums over runs, to show that they reach what they are meant to. */
struct tally {
	struct uet_stats stats;
	uint64_t operations;
	uint64_t delivered;
	uint64_t failed;
	uint64_t psn_wraps;
};

/* Ends the process if the run breaks a rule. */
void scenario_run(uint64_t seed, enum weather weather, struct tally *tally);

static inline uint32_t roll(struct scenario *scenario, uint32_t bound)
{
	return uet_rng_below(&scenario->rng, bound);
}

static inline bool one_in(struct scenario *scenario, uint32_t count)
{
	return !roll(scenario, count);
}

static inline bool is_message(const struct op *op)
{
	return !op->is_receive && op->tx.kind <= UET_TX_DATAGRAM;
}

/* wiring.c */

void wiring_draw(struct scenario *scenario);
void wiring_draw_nics(struct scenario *scenario, struct setup *setup);
void wiring_draw_memory(struct scenario *scenario, struct setup *setup);
/* Switches a fault of a link, of an MTU, of a firewall or of shared memory. */
void wiring_disturb(struct scenario *scenario);
/* Mends only as much as every pair of hosts needs. Other faults stay. */
void wiring_mend(struct scenario *scenario);

/* workload.c */

void workload_act(struct scenario *scenario);
/* ID_LEN bytes, with no flag. */
struct op *workload_post_short(struct scenario *scenario, struct endpoint *from,
			       struct endpoint *to, enum uet_tx_kind kind,
			       uint64_t tag);
/* Posts a receive for every message that has none yet. */
void workload_drain(struct scenario *scenario);
void workload_cancel(struct scenario *scenario, struct op *receive);

/* oracle.c */

extern const struct observer oracle;
/* The message that carried this CQ data. */
struct op *oracle_by_data(struct scenario *scenario, uint64_t data);
/* Checks that the receive may take the message, and notes that it did. */
void oracle_take(struct scenario *scenario, const struct op *receive,
		 const struct op *message, const struct uet_rx_done *got);
/* Whether an operation that succeeded has yet to show at its target. */
bool oracle_awaits_delivery(const struct scenario *scenario);
/* The checks that need the whole history. */
void oracle_conclude(struct scenario *scenario);

#endif
