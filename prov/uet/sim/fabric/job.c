/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Runs a core on each host of a fabric, and posts each flow as RMA writes. */
#include "sim/fabric/job.h"

#include <errno.h>
#include <stdlib.h>

#include "ses/inspect.h"
#include "sim/internal.h"
#include "wire/ses_hdr.h"

/* A longer flow is several writes, two of them in progress at a time. */
#define WRITE_BYTES (256 * UET_MIB)
#define WRITES_AHEAD 2
/* The targets' memory is a device that counts bytes and keeps none. */
#define COUNTING_DEVICE 1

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
	};
}

void uet_job_config_as_specified(struct uet_job_config *config)
{
	config->as_specified = true;
	config->entropy_count = 256;
	config->burst_packets = 1;
}

bool uet_job_config_uses_credit(const struct uet_job_config *config)
{
	struct uet_cms_config cms;

	uet_cms_config_choose(&cms, config->cc_row);
	return cms.cc & UET_CC_RCCC;
}

static struct uet_job_host *host_of(struct uet_ses_user *user)
{
	return uet_container_of(user, struct uet_job_host, user);
}

static const struct uet_flow *plan_of(const struct uet_job_flow *flow)
{
	return &flow->job->traffic->flows[flow - flow->job->flows];
}

static int post_write(struct uet_job_host *host, struct uet_job_flow *flow)
{
	struct uet_job *job = host->job;
	const struct uet_flow *plan = plan_of(flow);
	size_t len = UET_MIN(plan->bytes - flow->posted_bytes, WRITE_BYTES);
	struct uet_tx_request request = {
		.kind = UET_TX_WRITE,
		.dest = &job->hosts[plan->to].addr,
		.cookie.context = flow,
		.buffer = {1, {{.base = job->source, .len = len}}},
		.match_bits = flow - job->flows,
	};
	int error = uet_ses_post_tx(host->ep, &request);

	if (!error) {
		flow->posted_bytes += len;
		flow->writes++;
	} else if (error != -EAGAIN) {
		uet_sim_fail(host->node.sim, "a write was refused: %s",
			     strerror(-error));
	}
	return error;
}

static void take_turn(struct uet_sim_node *node)
{
	struct uet_job_host *host =
		uet_container_of(node, struct uet_job_host, node);

	while (!uet_list_empty(&host->ready)) {
		struct uet_job_flow *flow = uet_container_of(
			host->ready.next, struct uet_job_flow, link);

		if (flow->failed || flow->writes == WRITES_AHEAD ||
		    flow->posted_bytes == plan_of(flow)->bytes)
			uet_list_remove(&flow->link);
		else if (post_write(host, flow))
			return;
	}
}

static void on_start(struct uet_sim_event *event)
{
	struct uet_job_flow *flow =
		uet_container_of(event, struct uet_job_flow, start);
	struct uet_job_host *host = &flow->job->hosts[plan_of(flow)->from];

	flow->started_ps = uet_sim_now_ps(host->node.sim);
	uet_list_append(&host->ready, &flow->link);
	take_turn(&host->node);
	uet_sim_node_poke(&host->node);
}

static void on_tx_done(struct uet_ses_user *user,
		       const struct uet_tx_done *done)
{
	struct uet_job_host *host = host_of(user);
	struct uet_job_flow *flow = done->cookie.context;

	flow->writes--;
	flow->failed |= done->cause != UET_CAUSE_NONE;
	if (!flow->failed && flow->posted_bytes < plan_of(flow)->bytes) {
		uet_list_move_to_tail(&host->ready, &flow->link);
	} else if (!flow->writes) {
		host->job->unfinished--;
		if (!flow->failed)
			flow->done_ps = uet_sim_now_ps(host->node.sim);
	}
}

static uint8_t on_lookup(struct uet_ses_user *user,
			 const struct uet_access *access,
			 struct uet_buffer *memory)
{
	memory->count = 1;
	memory->spans[0] = (struct uet_span){
		.base = host_of(user)->job->source,
		.len = access->len,
		.device_kind = COUNTING_DEVICE,
		.device = (uint32_t) access->key,
	};
	return UET_RC_OK;
}

static bool on_copy(struct uet_ses_user *user, const struct uet_span *span,
		    size_t offset, const uint8_t *from, size_t len)
{
	struct uet_job *job = host_of(user)->job;
	struct uet_job_flow *flow = &job->flows[span->device];
	const struct uet_flow *plan = plan_of(flow);

	flow->arrived_bytes += len;
	if (flow->arrived_bytes == plan->bytes && plan->releases)
		uet_sim_schedule(&job->fabric->sim->clock,
				 &job->flows[plan->releases].start, 0);
	return true;
}

static void on_access_done(struct uet_ses_user *user,
			   const struct uet_access_done *done)
{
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

static void open_host(struct uet_job *job, struct uet_job_host *host,
		      const struct uet_job_config *config)
{
	struct uet_fabric *fabric = job->fabric;
	struct uet_ses_ep_config ep = {
		.order = config->go_back_n ? UET_ORDER_RMA : 0,
		.tx_depth = 1024,
	};
	struct uet_sim_node_config node;
	struct uet_ses_config ses;
	int error;

	uet_sim_node_config_default(&node);
	node.max_burst_packets = config->burst_packets;
	node.entropy_count = config->entropy_count;
	node.link_bits_per_s = fabric->config.bits_per_s;
	node.rx_capacity = 1024 * UET_MIB;
	node.sees_trims = fabric->config.trims;
	uet_sim_node_add(fabric->sim, &host->node, &node);
	host->node.turn = take_turn;
	host->job = job;
	host->user = (struct uet_ses_user){
		.tx_done = on_tx_done,
		.lookup = on_lookup,
		.access_done = on_access_done,
		.copy_to_device = on_copy,
	};
	uet_list_init(&host->ready);
	configure_core(&ses, fabric, config);
	error = uet_sim_node_start(&host->node, &ses, NULL);
	if (!error)
		error = uet_ses_ep_open(host->node.ses, &ep, &host->user,
					&host->ep);
	if (error)
		uet_sim_fail(fabric->sim, "a host did not start: %s",
			     strerror(-error));
	uet_ses_ep_addr(host->ep, &host->addr);
}

void uet_job_init(struct uet_job *job, struct uet_fabric *fabric,
		  const struct uet_traffic *traffic,
		  const struct uet_job_config *config)
{
	uint32_t hosts = fabric->count[UET_TIER_HOST];

	*job = (struct uet_job){
		.fabric = fabric,
		.traffic = traffic,
		.hosts = uet_sim_zalloc(hosts * sizeof(*job->hosts)),
		.flows = uet_sim_zalloc(traffic->count * sizeof(*job->flows)),
		.unfinished = traffic->count,
		.source = uet_sim_realloc(NULL, WRITE_BYTES),
	};
	for (uint32_t i = 0; i < hosts; i++)
		open_host(job, &job->hosts[i], config);
	for (uint32_t i = 0; i < traffic->count; i++) {
		struct uet_job_flow *flow = &job->flows[i];

		flow->job = job;
		flow->started_ps = flow->done_ps = UET_NEVER;
		uet_list_init(&flow->link);
		uet_sim_event_init(&flow->start, on_start);
		if (!traffic->flows[i].waits)
			uet_sim_schedule(&fabric->sim->clock, &flow->start,
					 traffic->flows[i].start_ps);
	}
}

void uet_job_fini(struct uet_job *job)
{
	for (uint32_t i = 0; i < job->traffic->count; i++)
		uet_sim_event_cancel(&job->flows[i].start);
	uet_fabric_fini(job->fabric);
	free(job->source);
	free(job->flows);
	free(job->hosts);
}

bool uet_job_run(struct uet_job *job, uint64_t until_ps)
{
	while (job->unfinished && uet_sim_step(job->fabric->sim, until_ps))
		;
	return job->unfinished;
}

void uet_job_result(const struct uet_job *job, struct uet_job_result *result)
{
	*result = (struct uet_job_result){0};
	for (uint32_t i = 0; i < job->traffic->count; i++) {
		const struct uet_job_flow *flow = &job->flows[i];

		result->packets +=
			uet_div_up(plan_of(flow)->bytes, UET_FABRIC_PAYLOAD);
		if (flow->done_ps == UET_NEVER)
			continue;
		result->completed++;
		result->last_ps = UET_MAX(result->last_ps, flow->done_ps);
		result->mean_ps += (double) (flow->done_ps - flow->started_ps);
	}
	result->mean_ps /= UET_MAX(result->completed, 1);
	for (uint32_t i = 0; i < job->fabric->count[UET_TIER_HOST]; i++) {
		const struct uet_stats *stats = &job->hosts[i].node.env.stats;

		result->resent += stats->resent_packets;
		result->probes += stats->resent_timeout;
		result->spurious += stats->resent_spurious;
	}
}

bool uet_job_view(const struct uet_job *job, const struct uet_flow *plan,
		  struct uet_ccc_view *view)
{
	return uet_ses_view_ccc(job->hosts[plan->from].node.ses,
				&job->hosts[plan->to].node.nics[0].net.addr,
				view);
}
