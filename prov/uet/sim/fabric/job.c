/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Runs a core for each rank of a fabric, and sums up what they did. */
#include "sim/fabric/job.h"

#include <stdlib.h>

#include "ses/inspect.h"

/* What the socket backend asks Linux for. */
#define SOCKET_RCVBUF (16 * UET_MIB)

void uet_job_config_default(struct uet_job_config *config)
{
	struct uet_sim_node_config node;
	struct uet_pds_config pds;

	uet_sim_node_config_default(&node);
	uet_pds_config_default(&pds);
	*config = (struct uet_job_config){
		.paths = pds.cms.paths,
		.entropy_count = node.entropy_count,
		.burst_packets = pds.max_burst,
		.rcvbuf_bytes = SOCKET_RCVBUF,
	};
	uet_machines_config_default(&config->machines);
}

void uet_job_config_as_specified(struct uet_job_config *config)
{
	config->as_specified = true;
	config->entropy_count = 256;
	config->burst_packets = 1;
	config->rcvbuf_bytes = UET_JOB_MAX_RCVBUF;
}

bool uet_job_config_uses_credit(const struct uet_job_config *config)
{
	struct uet_cms_config cms;

	uet_cms_config_choose(&cms, config->cc_row);
	return cms.cc & UET_CC_RCCC;
}

static float oversubscription(const struct uet_fabric_config *shape)
{
	float leaves =
		(float) shape->hosts_per_leaf / (float) shape->spines_per_pod;
	float pods = shape->pods == 1 ? 1
				      : (float) shape->leaves_per_pod /
						(float) shape->cores_per_spine;

	return UET_MAX(leaves, 1) * UET_MAX(pods, 1);
}

static void configure_core(struct uet_ses_config *ses,
			   const struct uet_fabric *fabric,
			   const struct uet_job_config *config)
{
	uint64_t rtt_ns = fabric->base_rtt_ps / UET_SIM_NS;
	struct uet_pds_config *pds = &ses->pds;

	uet_ses_config_default(ses);
	pds->crc = false;
	pds->strict = config->go_back_n;
	pds->max_payload = UET_FABRIC_PAYLOAD;
	pds->max_burst = config->burst_packets;
	uet_cms_config_choose(&pds->cms, config->cc_row);
	pds->cms.paths = config->go_back_n ? UET_PATHS_SINGLE : config->paths;
	if (config->as_specified)
		uet_cms_config_as_specified(&pds->cms, rtt_ns,
					    oversubscription(&fabric->config));
}

static void add_node(struct uet_job *job, uint32_t id,
		     const struct uet_job_config *config)
{
	const struct uet_fabric *fabric = job->fabric;
	struct uet_sim_node_config node;

	uet_sim_node_config_default(&node);
	node.slot = id % fabric->config.ranks_per_host;
	node.max_burst_packets = config->burst_packets;
	node.entropy_count = config->entropy_count;
	node.link_bits_per_s = fabric->config.bits_per_s;
	node.sees_trims = fabric->config.trims;
	/* Linux grants twice the size, and the backend promises 7/16 of that.
	 */
	node.rx_buffer_bytes = 2 * (size_t) config->rcvbuf_bytes;
	node.rx_capacity = node.rx_buffer_bytes / 16 * 7;
	node.coalesce = config->machines.cores;
	uet_sim_node_add(fabric->sim, &job->ranks[id].node, &node);
	job->ranks[id].node.task.cpu = uet_machines_cpu(&job->machines, id);
}

static void open_rank(struct uet_job *job, uint32_t id,
		      const struct uet_job_config *config)
{
	struct uet_job_rank *rank = &job->ranks[id];
	struct uet_ses_ep_config ep = {
		.order = (config->go_back_n ? UET_ORDER_RMA : 0) |
			 (job->traffic->messages ? UET_ORDER_SENDS : 0),
		.tx_depth = 1024,
	};
	struct uet_ses_config ses;
	int error;

	add_node(job, id, config);
	uet_job_rank_init(rank, job);
	configure_core(&ses, job->fabric, config);
	error = uet_sim_node_start(&rank->node, &ses, NULL);
	if (!error)
		error = uet_ses_ep_open(rank->node.ses, &ep, &rank->user,
					&rank->ep);
	if (error)
		uet_sim_fail(job->fabric->sim, "a rank did not start: %s",
			     strerror(-error));
	uet_ses_ep_addr(rank->ep, &rank->addr);
}

void uet_job_init(struct uet_job *job, struct uet_fabric *fabric,
		  const struct uet_traffic *traffic,
		  const struct uet_job_config *config)
{
	uint32_t ranks = uet_fabric_config_ranks(&fabric->config);

	*job = (struct uet_job){
		.fabric = fabric,
		.traffic = traffic,
		.ranks = uet_sim_zalloc(ranks * sizeof(*job->ranks)),
		.flows = uet_sim_zalloc(traffic->count * sizeof(*job->flows)),
		.source = uet_sim_realloc(NULL, UET_JOB_OP_BYTES),
		.round_ps = uet_sim_zalloc(traffic->rounds *
					   sizeof(*job->round_ps)),
	};
	/* Short messages travel whole, so the core reads their bytes. */
	memset(job->source, 0, UET_SIM_WHOLE_LEN);
	uet_machines_init(&job->machines, fabric, &config->machines);
	for (uint32_t id = 0; id < ranks; id++)
		open_rank(job, id, config);
	uet_job_start_flows(job);
}

void uet_job_fini(struct uet_job *job)
{
	for (uint32_t i = 0; i < job->traffic->count; i++)
		uet_sim_event_cancel(&job->flows[i].start);
	uet_sim_event_cancel(&job->next_round);
	uet_fabric_fini(job->fabric);
	uet_machines_fini(&job->machines);
	free(job->round_ps);
	free(job->source);
	free(job->flows);
	free(job->ranks);
}

static bool is_running(const struct uet_job *job)
{
	return job->unfinished || uet_sim_event_pending(&job->next_round);
}

bool uet_job_run(struct uet_job *job, uint64_t until_ps)
{
	while (is_running(job) && uet_sim_step(job->fabric->sim, until_ps))
		;
	return is_running(job);
}

uint64_t uet_job_ideal_ps(const struct uet_job *job)
{
	const struct uet_traffic *traffic = job->traffic;
	uint64_t fabric_ps = uet_traffic_ideal_ps(traffic, job->fabric);
	uint64_t machines_ps = uet_machines_ideal_ps(&job->machines, traffic);
	uint64_t round_ps = UET_MAX(fabric_ps, machines_ps);

	return UET_MIN(round_ps, UET_TRAFFIC_MAX_IDEAL_PS / traffic->rounds) *
	       traffic->rounds;
}

void uet_job_result(const struct uet_job *job, struct uet_job_result *result)
{
	const struct uet_traffic *traffic = job->traffic;

	*result = (struct uet_job_result){0};
	for (uint32_t i = 0; i < traffic->count; i++)
		result->packets +=
			traffic->rounds *
			uet_traffic_flow_packets(traffic, &traffic->flows[i]);
	for (uint32_t i = 0; i < job->fabric->sim->node_count; i++) {
		const struct uet_stats *stats = &job->ranks[i].node.env.stats;

		result->resent += stats->resent_packets;
		result->probes += stats->resent_timeout;
		result->spurious += stats->resent_spurious;
		result->needless += stats->rx_duplicates;
		result->overflowed += stats->drop_socket_full;
	}
}

bool uet_job_view(const struct uet_job *job, const struct uet_flow *plan,
		  struct uet_ccc_view *view)
{
	return uet_ses_view_ccc(job->ranks[plan->from].node.ses,
				&job->ranks[plan->to].node.nics[0].net.addr,
				view);
}
