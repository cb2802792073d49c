/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Traffic on a fabric: hosts run the real core, and flows are RMA writes. */
#ifndef UET_SIM_JOB_H
#define UET_SIM_JOB_H

#include "cms/cms.h"
#include "sim/fabric/traffic.h"

struct uet_job_config {
	size_t cc_row; /* of UET_CC_TABLE */
	enum uet_paths paths;
	uint32_t entropy_count; /* the values that a host can send with */
	uint32_t burst_packets; /* the most in a row under one of them */
	bool as_specified; /* NSCC and RCCC are told the fabric's base RTT */
	bool go_back_n;	   /* plain ordered delivery, on one path */
};

struct uet_job_host {
	struct uet_sim_node node;
	struct uet_ses_user user;
	struct uet_job *job;
	struct uet_ses_ep *ep;
	struct uet_addr addr;
	struct uet_list ready; /* flows with a write to post */
};

struct uet_job_flow {
	struct uet_job *job;
	struct uet_sim_event start;
	struct uet_list link;	/* in its sender's `ready` */
	uint64_t posted_bytes;	/* given to the sender's core */
	uint64_t arrived_bytes; /* placed at the target */
	uint64_t started_ps;	/* these two are UET_NEVER until then */
	uint64_t done_ps;	/* the sender holds the last ACK */
	uint32_t writes;	/* in progress */
	bool failed;		/* a write ended with an error */
};

struct uet_job {
	struct uet_fabric *fabric;
	const struct uet_traffic *traffic;
	struct uet_job_host *hosts;
	struct uet_job_flow *flows;
	uint32_t unfinished; /* flows */
	uint8_t *source;     /* of every write; its bytes mean nothing */
};

struct uet_job_result {
	uint32_t completed;
	uint64_t last_ps;
	double mean_ps;	  /* from a flow's own start */
	uint64_t packets; /* first transmissions that the flows need */
	uint64_t resent;
	uint64_t probes;   /* those among them that followed a silence */
	uint64_t spurious; /* packets taken for lost that were only late */
};

/* What a user of the socket backend has. */
void uet_job_config_default(struct uet_job_config *config);
/* Changes it to what htsim has: 256 entropy values, and single packets. */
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
void uet_job_result(const struct uet_job *job, struct uet_job_result *result);
/* The sender's congestion context for a flow. False if it has none now. */
bool uet_job_view(const struct uet_job *job, const struct uet_flow *plan,
		  struct uet_ccc_view *view);

#endif
