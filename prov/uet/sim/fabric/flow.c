/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The application of a job's ranks: it posts the flows, round after round. */
#include <errno.h>

#include "sim/fabric/job.h"
#include "sim/internal.h"
#include "wire/ses_hdr.h"

#define WRITES_AHEAD 2
/* The targets' memory is a device that counts bytes and keeps none. */
#define COUNTING_DEVICE 1

static struct uet_job_rank *rank_of(struct uet_ses_user *user)
{
	return uet_container_of(user, struct uet_job_rank, user);
}

/* Also its tag, its memory key and its counting device. */
static uint32_t index_of(const struct uet_job_flow *flow)
{
	return flow - flow->job->flows;
}

static const struct uet_flow *plan_of(const struct uet_job_flow *flow)
{
	return &flow->job->traffic->flows[index_of(flow)];
}

static uint64_t bytes_of(const struct uet_job_flow *flow)
{
	return uet_traffic_flow_bytes(flow->job->traffic, plan_of(flow));
}

/* The length of the write or message that starts this far into the flow. */
static size_t op_len(const struct uet_job_flow *flow, uint64_t offset)
{
	uint64_t each = plan_of(flow)->bytes;

	return UET_MIN(each - offset % each, UET_JOB_OP_BYTES);
}

static struct uet_buffer target_memory(const struct uet_job *job,
				       uint32_t index, size_t len)
{
	return (struct uet_buffer){1,
				   {{.base = job->source,
				     .len = len,
				     .device_kind = COUNTING_DEVICE,
				     .device = index}}};
}

static void post_receives(struct uet_job_rank *rank, struct uet_job_flow *flow)
{
	for (uint64_t at = 0; at < bytes_of(flow); at += op_len(flow, at)) {
		struct uet_rx_request request = {
			.tagged = true,
			.tag = index_of(flow),
			.cookie.context = flow,
			.buffer = target_memory(rank->job, index_of(flow),
						op_len(flow, at)),
		};
		int error = uet_ses_post_rx(rank->ep, &request);

		if (error)
			uet_sim_fail(rank->node.sim,
				     "a receive was refused: %s",
				     strerror(-error));
	}
}

static int post_send(struct uet_job_rank *rank, struct uet_job_flow *flow)
{
	struct uet_job *job = rank->job;
	size_t len = op_len(flow, flow->posted_bytes);
	struct uet_tx_request request = {
		.kind = job->traffic->messages ? UET_TX_TAGGED : UET_TX_WRITE,
		.dest = &job->ranks[plan_of(flow)->to].addr,
		.cookie.context = flow,
		.buffer = {1, {{.base = job->source, .len = len}}},
		.match_bits = index_of(flow),
	};
	int error;

	/* The completion may come before the call returns. */
	flow->posted_bytes += len;
	flow->sending++;
	error = uet_ses_post_tx(rank->ep, &request);
	if (error && error != -EAGAIN)
		uet_sim_fail(rank->node.sim, "a post was refused: %s",
			     strerror(-error));
	if (error) {
		flow->posted_bytes -= len;
		flow->sending--;
	}
	return error;
}

static bool may_send(const struct uet_job_flow *flow)
{
	return !flow->failed && flow->posted_bytes < bytes_of(flow) &&
	       (flow->job->traffic->messages || flow->sending < WRITES_AHEAD);
}

static void take_turn(struct uet_sim_node *node)
{
	struct uet_job_rank *rank =
		uet_container_of(node, struct uet_job_rank, node);

	uet_list_for_each_safe(at, &rank->expected) {
		uet_list_remove(at);
		post_receives(rank, uet_container_of(at, struct uet_job_flow,
						     expected_link));
	}
	while (!uet_list_empty(&rank->ready)) {
		struct uet_job_flow *flow = uet_container_of(
			rank->ready.next, struct uet_job_flow, ready_link);

		if (!may_send(flow))
			uet_list_remove(&flow->ready_link);
		else if (post_send(rank, flow))
			return;
	}
}

/* The rank has something to post, for which it may first need a processor. */
static void rouse(struct uet_job_rank *rank)
{
	if (rank->node.task.cpu) {
		uet_sim_node_wake_by(&rank->node, 0);
	} else {
		take_turn(&rank->node);
		uet_sim_node_poke(&rank->node);
	}
}

static void on_start(struct uet_sim_event *event)
{
	struct uet_job_flow *flow =
		uet_container_of(event, struct uet_job_flow, start);
	struct uet_job_rank *rank = &flow->job->ranks[plan_of(flow)->from];

	flow->started_ps = uet_sim_now_ps(rank->node.sim);
	uet_list_append(&rank->ready, &flow->ready_link);
	rouse(rank);
}

static void begin_round(struct uet_job *job)
{
	struct uet_sim_clock *clock = &job->fabric->sim->clock;

	job->round_start_ps = clock->now_ps;
	job->unfinished = job->traffic->count;
	for (uint32_t i = 0; i < job->traffic->count; i++) {
		struct uet_job_flow *flow = &job->flows[i];
		const struct uet_flow *plan = plan_of(flow);

		flow->posted_bytes = 0;
		flow->started_ps = flow->done_ps = UET_NEVER;
		if (!plan->waits)
			uet_sim_schedule(clock, &flow->start,
					 clock->now_ps + plan->start_ps);
		if (job->traffic->messages) {
			flow->awaited_bytes = bytes_of(flow);
			uet_list_append(&job->ranks[plan->to].expected,
					&flow->expected_link);
		}
	}
	for (uint32_t i = 0; i < job->fabric->sim->node_count; i++)
		if (!uet_list_empty(&job->ranks[i].expected))
			rouse(&job->ranks[i]);
}

static void on_next_round(struct uet_sim_event *event)
{
	begin_round(uet_container_of(event, struct uet_job, next_round));
}

static void end_round(struct uet_job *job)
{
	const struct uet_traffic *traffic = job->traffic;

	if (job->completed < (uint64_t) traffic->count * (job->rounds_done + 1))
		return;
	job->round_ps[job->rounds_done++] = job->last_ps - job->round_start_ps;
	if (job->rounds_done < traffic->rounds)
		uet_sim_schedule(&job->fabric->sim->clock, &job->next_round,
				 job->last_ps);
}

static void note_completion(struct uet_job_rank *rank,
			    struct uet_job_flow *flow, enum uet_cause cause)
{
	struct uet_job *job = rank->job;

	if (flow->failed)
		return;
	flow->failed = cause != UET_CAUSE_NONE;
	flow->completion_ps =
		UET_MAX(flow->completion_ps, uet_sim_node_now_ps(&rank->node));
	if (!flow->failed) {
		if (flow->sending || flow->awaited_bytes ||
		    flow->posted_bytes < bytes_of(flow))
			return;
		flow->done_ps = flow->completion_ps;
		job->completed++;
		job->last_ps = UET_MAX(job->last_ps, flow->done_ps);
		job->total_ps += (double) (flow->done_ps - flow->started_ps);
	}
	if (!--job->unfinished)
		end_round(job);
}

static void on_tx_done(struct uet_ses_user *user,
		       const struct uet_tx_done *done)
{
	struct uet_job_flow *flow = done->cookie.context;

	flow->sending--;
	note_completion(rank_of(user), flow, done->cause);
	if (may_send(flow))
		uet_list_move_to_tail(&rank_of(user)->ready, &flow->ready_link);
}

static void on_rx_done(struct uet_ses_user *user,
		       const struct uet_rx_done *done)
{
	struct uet_job_flow *flow = done->cookie.context;

	flow->awaited_bytes -= done->len;
	note_completion(rank_of(user), flow, done->cause);
}

static uint8_t on_lookup(struct uet_ses_user *user,
			 const struct uet_access *access,
			 struct uet_buffer *memory)
{
	*memory = target_memory(rank_of(user)->job, (uint32_t) access->key,
				access->len);
	return UET_RC_OK;
}

static bool on_copy(struct uet_ses_user *user, const struct uet_span *span,
		    size_t offset, const uint8_t *from, size_t len)
{
	struct uet_job_rank *rank = rank_of(user);
	struct uet_job *job = rank->job;
	struct uet_job_flow *flow = &job->flows[span->device];
	uint32_t released = plan_of(flow)->releases;

	flow->arrived_bytes += len;
	if (released &&
	    flow->arrived_bytes == (job->rounds_done + 1) * bytes_of(flow))
		uet_sim_schedule(&job->fabric->sim->clock,
				 &job->flows[released].start,
				 uet_sim_node_now_ps(&rank->node));
	return true;
}

static void on_access_done(struct uet_ses_user *user,
			   const struct uet_access_done *done)
{
}

/* A rank's memory is a pretend device, whose every packet is to be seen. */
static struct uet_chunk *no_chunk(struct uet_ses_user *user,
				  const struct uet_span *span)
{
	return NULL;
}

/* As under MPI, a rank knows the address of every other. */
static size_t count_peers(struct uet_ses_user *user)
{
	return uet_container_of(user, struct uet_job_rank, user)
		->job->fabric->sim->node_count;
}

void uet_job_rank_init(struct uet_job_rank *rank, struct uet_job *job)
{
	rank->job = job;
	rank->node.turn = take_turn;
	rank->user = (struct uet_ses_user){
		.tx_done = on_tx_done,
		.rx_done = on_rx_done,
		.lookup = on_lookup,
		.access_done = on_access_done,
		.copy_to_device = on_copy,
		.take_chunk = no_chunk,
		.count_peers = count_peers,
	};
	uet_list_init(&rank->ready);
	uet_list_init(&rank->expected);
}

void uet_job_start_flows(struct uet_job *job)
{
	for (uint32_t i = 0; i < job->traffic->count; i++) {
		struct uet_job_flow *flow = &job->flows[i];

		flow->job = job;
		uet_list_init(&flow->ready_link);
		uet_sim_event_init(&flow->start, on_start);
	}
	uet_sim_event_init(&job->next_round, on_next_round);
	begin_round(job);
}
