/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Traffic on a fabric: ranks run the real core, and flows are RMA writes or
 * ordered tagged messages.
 */
#ifndef UET_SIM_JOB_H
#define UET_SIM_JOB_H

#include "cms/cms.h"
#include "sim/fabric/machines.h"

/* Anything longer is cut into several writes or messages. */
#define UET_JOB_OP_BYTES (256 * UET_MIB)
#define UET_JOB_MAX_RCVBUF (1024 * UET_MIB)

struct uet_job_config {
	size_t cc_row; /* of UET_CC_TABLE */
	enum uet_paths paths;
	uint32_t entropy_count; /* the values that a rank can send with */
	uint32_t burst_packets; /* the most in a row under one of them */
	uint32_t rcvbuf_bytes;	/* a rank's receive buffer, as in SO_RCVBUF */
	bool as_specified; /* NSCC and RCCC are told the fabric's base RTT */
	bool go_back_n;	   /* plain ordered delivery, on one path */
	struct uet_machines_config machines;
};

struct uet_job_rank {
	struct uet_sim_node node;
	struct uet_ses_user user;
	struct uet_job *job;
	struct uet_ses_ep *ep;
	struct uet_addr addr;
	struct uet_list ready;	  /* flows with something to send */
	struct uet_list expected; /* flows whose receives are to be posted */
};

/* All but arrived_bytes is about the present round. */
struct uet_job_flow {
	struct uet_job *job;
	struct uet_sim_event start;
	struct uet_list ready_link;
	struct uet_list expected_link;
	uint64_t posted_bytes;	/* given to the sender's core */
	uint64_t arrived_bytes; /* placed at the target */
	uint64_t awaited_bytes; /* of receives that have not completed */
	uint64_t started_ps;	/* these two are UET_NEVER until then */
	uint64_t done_ps;	/* both ends have their last completion */
	uint64_t completion_ps; /* the latest at either end */
	uint32_t sending;	/* operations in progress */
	bool failed;		/* one ended with an error */
};

struct uet_job {
	struct uet_fabric *fabric;
	const struct uet_traffic *traffic;
	struct uet_machines machines;
	struct uet_job_rank *ranks;
	struct uet_job_flow *flows;
	uint8_t *source; /* of all data; its bytes mean nothing */

	struct uet_sim_event next_round;
	uint64_t *round_ps;   /* how long each took */
	uint32_t rounds_done; /* with every flow completed */
	uint64_t round_start_ps;
	uint32_t unfinished; /* flows of this round */

	/* Of the flows that have completed, in all rounds. */
	uint64_t completed;
	uint64_t last_ps;
	double total_ps; /* from their own starts */
};

/* Sums over all ranks and rounds. */
struct uet_job_result {
	uint64_t packets; /* first transmissions that the flows need */
	uint64_t resent;
	uint64_t probes;     /* those among them that followed a silence */
	uint64_t spurious;   /* packets taken for lost that were only late */
	uint64_t needless;   /* packets that their receiver already had */
	uint64_t overflowed; /* packets that found a receive buffer full */
};

/* What a user of the socket backend has, on hosts that take no time. */
void uet_job_config_default(struct uet_job_config *config);
/* Changes it to htsim's: 256 entropy values, single packets, ample buffers. */
void uet_job_config_as_specified(struct uet_job_config *config);
bool uet_job_config_uses_credit(const struct uet_job_config *config);
/* The fabric and the traffic must outlive the job. */
void uet_job_init(struct uet_job *job, struct uet_fabric *fabric,
		  const struct uet_traffic *traffic,
		  const struct uet_job_config *config);
/* Ends the fabric too. */
void uet_job_fini(struct uet_job *job);
/* Runs until that time. False once no flow is left to wait for. */
bool uet_job_run(struct uet_job *job, uint64_t until_ps);
/* What the fabric or the machines need for all rounds, whichever is more. */
uint64_t uet_job_ideal_ps(const struct uet_job *job);
void uet_job_result(const struct uet_job *job, struct uet_job_result *result);
/* The sender's congestion context for a flow. False if it has none now. */
bool uet_job_view(const struct uet_job *job, const struct uet_flow *plan,
		  struct uet_ccc_view *view);

/* These two are flow.c's, for job.c. The first sets `user` and node.turn. */
void uet_job_rank_init(struct uet_job_rank *rank, struct uet_job *job);
void uet_job_start_flows(struct uet_job *job);

#endif
