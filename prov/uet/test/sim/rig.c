/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Hosts and endpoints, from the start of a run to the check at its end. */
#include "test/sim/rig.h"

#include <stdlib.h>

#include "tss/domain.h"

/* A core that spins gets through little virtual time, and many events. */
#define MAX_EVENTS 20000000
#define SECURE_DOMAIN 5

void setup_default(struct setup *setup)
{
	*setup = (struct setup){.ep = {.pid_on_fep = 3,
				       .resource_index = 10,
				       .job_id = RIG_JOB,
				       .order = UET_ORDER_SENDS,
				       .tx_depth = 1024},
				.chunks = RIG_MAX_CHUNKS,
				.copy_ps = 15 * UET_SIM_US};
	uet_sim_node_config_default(&setup->node);
	setup->node.poll_ps = 100 * UET_SIM_NS;
	uet_ses_config_default(&setup->ses);
	setup->ses.pds.max_payload = 4096;
	setup->ses.pds.peer_timeout_ns = RIG_PEER_TIMEOUT_NS;
}

static void send_traced(struct uet_sim_model *model,
			struct uet_sim_packet *packet)
{
	struct rig *rig = uet_container_of(model, struct rig, tracer);

	trace_packet(rig, packet);
	rig->net.model.send(&rig->net.model, packet);
}

void rig_open(struct rig *rig, uint64_t seed)
{
	uet_sim_lossy_init(&rig->net, &rig->sim, seed);
	rig->tracer.send = send_traced;
	if (rig->sim.verbose)
		rig->sim.config.model = &rig->tracer;
	rig->observer = NULL;
	rig->host_count = rig->op_count = rig->region_count = 0;
	rig->pending_tx = 0;
}

static bool step_within(struct rig *rig, uint64_t limit_ps)
{
	rig_check(rig, rig->sim.clock.fired < MAX_EVENTS, "a core spins");
	return uet_sim_step(&rig->sim, limit_ps);
}

void rig_step(struct rig *rig, uint64_t since_ps, const char *awaited)
{
	if (step_within(rig, since_ps + RIG_PATIENCE_PS))
		return;
	for (uint32_t i = 0; i < rig->op_count; i++) {
		const struct op *op = rig->ops[i];

		if (op->pending && !op->is_receive)
			uet_sim_fail(
				&rig->sim,
				"waited in vain for %s; operation %u (kind "
				"%d, %zu bytes, node %u) is pending",
				awaited, i, op->tx.kind, op->len,
				op->owner->host->node.id);
	}
	uet_sim_fail(&rig->sim, "waited in vain for %s", awaited);
}

void rig_run(struct rig *rig, uint64_t duration_ps)
{
	uint64_t limit_ps = uet_sim_now_ps(&rig->sim) + duration_ps;

	while (step_within(rig, limit_ps))
		;
}

enum uet_cause rig_wait(struct op *op)
{
	struct rig *rig = op->owner->host->rig;
	uint64_t since_ps = uet_sim_now_ps(&rig->sim);

	rig_check(rig, !op->error, "operation %u was refused with %d", op->id,
		  op->error);
	while (op->pending)
		rig_step(rig, since_ps, "a completion");
	return op->cause;
}

struct host *host_add(struct rig *rig, const struct setup *setup)
{
	struct host *host = &rig->hosts[rig->host_count];

	rig_check(rig, rig->host_count++ < RIG_MAX_HOSTS, "too many hosts");
	*host = (struct host){.rig = rig, .setup = *setup};
	uet_sim_node_add(&rig->sim, &host->node, &setup->node);
	return host;
}

static int open_domain(struct host *host)
{
	struct uet_tss_config config;

	uet_tss_config_init(&config, SECURE_DOMAIN);
	config.has_key[0] = true;
	memcpy(config.keys[0].bytes, pattern(0), UET_TSS_KEY_LEN);
	return uet_tss_domain_open(&host->node.env, &config, &host->tss);
}

static void close_domain(struct host *host)
{
	uet_tss_domain_close(host->tss);
	host->tss = NULL;
}

int host_start(struct host *host)
{
	int error = host->setup.secure && !host->tss ? open_domain(host) : 0;

	if (!error && !host->node.ses) {
		trace_host(host);
		error = uet_sim_node_start(&host->node, &host->setup.ses,
					   host->tss);
	}
	for (uint32_t i = 0; i < host->endpoint_count && !error; i++) {
		if (!host->endpoints[i].ep)
			error = endpoint_open(&host->endpoints[i]);
	}
	return error;
}

static void abandon(struct endpoint *endpoint)
{
	struct rig *rig = endpoint->host->rig;

	endpoint->ep = NULL;
	for (uint32_t i = 0; i < rig->op_count; i++) {
		struct op *op = rig->ops[i];

		if (op->owner != endpoint || !op->pending)
			continue;
		op->pending = false;
		op->cause = UET_CAUSE_CANCELLED;
		rig->pending_tx -= !op->is_receive;
		memory_free(&op->memory);
	}
}

/* Prepares the endpoint's place in the host's next process. */
static void pass_on(struct endpoint *endpoint)
{
	struct uet_ses_ep_config *config = &endpoint->config;

	abandon(endpoint);
	(void) device_reset(endpoint);
	if (config->naming != UET_NAME_DRAWN)
		return;
	if (endpoint->host->setup.adopts)
		config->naming = UET_NAME_ADOPTED;
	else
		config->pid_on_fep++;
}

void host_kill(struct host *host)
{
	for (uint32_t i = 0; i < host->endpoint_count; i++)
		pass_on(&host->endpoints[i]);
	close_domain(host);
	uet_sim_node_kill(&host->node);
}

struct endpoint *endpoint_add(struct host *host, bool datagram)
{
	uint32_t index = host->endpoint_count++;
	struct endpoint *endpoint = &host->endpoints[index];

	rig_check(host->rig, index < RIG_MAX_ENDPOINTS, "too many endpoints");
	*endpoint = (struct endpoint){.host = host, .config = host->setup.ep};
	endpoint->config.resource_index += index;
	endpoint->config.initiator += 100 * (host->node.id + 1) + index;
	endpoint->config.datagram = datagram;
	endpoint_bind(endpoint);
	return endpoint;
}

int endpoint_open(struct endpoint *endpoint)
{
	int error = uet_ses_ep_open(endpoint->host->node.ses, &endpoint->config,
				    &endpoint->user, &endpoint->ep);

	if (error)
		return error;
	uet_ses_ep_addr(endpoint->ep, &endpoint->addr);
	/* Its peers still hold the address that its predecessor gave out. */
	if (endpoint->config.naming == UET_NAME_ADOPTED)
		endpoint->addr.chosen = false;
	return 0;
}

void endpoint_close(struct endpoint *endpoint)
{
	if (!endpoint->ep)
		return;
	uet_ses_ep_close(endpoint->ep);
	rig_check(endpoint->host->rig, !device_reset(endpoint),
		  "a closed endpoint keeps a chunk");
	abandon(endpoint);
	uet_sim_node_poke(&endpoint->host->node);
}

struct endpoint *rig_endpoint(struct rig *rig, const struct setup *setup)
{
	struct host *host = host_add(rig, setup);
	struct endpoint *endpoint = endpoint_add(host, false);
	int error = host_start(host);

	rig_check(rig, !error, "a host failed to start with %d", error);
	return endpoint;
}

static bool all_quiet(const struct rig *rig)
{
	for (uint32_t i = 0; i < rig->host_count; i++) {
		const struct uet_ses *ses = rig->hosts[i].node.ses;

		if (ses && !uet_ses_quiet(ses))
			return false;
	}
	return true;
}

static void shut_down(struct host *host)
{
	for (uint32_t i = 0; i < host->endpoint_count; i++)
		endpoint_close(&host->endpoints[i]);
	if (host->node.ses)
		uet_ses_shutdown(host->node.ses);
	uet_sim_node_pause(&host->node, false);
}

void rig_close(struct rig *rig)
{
	uint64_t since_ps = uet_sim_now_ps(&rig->sim);

	for (uint32_t i = 0; i < rig->host_count; i++)
		shut_down(&rig->hosts[i]);
	while (!all_quiet(rig))
		rig_step(rig, since_ps, "the last PDC to close");
	for (uint32_t i = 0; i < rig->host_count; i++) {
		struct uet_sim_node *node = &rig->hosts[i].node;

		uet_sim_node_stop(node);
		close_domain(&rig->hosts[i]);
		rig_check(rig, !node->memory.blocks,
			  "node %u leaked %zu bytes in %zu blocks", i,
			  node->memory.bytes, node->memory.blocks);
	}
	uet_sim_lossy_fini(&rig->net);
	for (uint32_t i = 0; i < rig->op_count; i++) {
		memory_free(&rig->ops[i]->memory);
		free(rig->ops[i]);
	}
	for (uint32_t i = 0; i < rig->region_count; i++) {
		memory_free(&rig->regions[i]->memory);
		free(rig->regions[i]);
	}
}
