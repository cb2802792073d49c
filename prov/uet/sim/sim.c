/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/parse.h"
#include "sim/internal.h"
#include "wire/bytes.h"

#define FIRST_HOST UINT32_C(0x0a000001)
/* An address has the node in its low bits, and the NIC in the next four. */
#define NODE_BITS 20
#define NIC_BITS 4

void *uet_sim_realloc(void *memory, size_t size)
{
	void *moved = realloc(memory, UET_MAX(size, 1));

	if (!moved) {
		fprintf(stderr, "the simulation is out of memory\n");
		exit(EXIT_FAILURE);
	}
	return moved;
}

void *uet_sim_zalloc(size_t size)
{
	return memset(uet_sim_realloc(NULL, size), 0, size);
}

void uet_sim_init(struct uet_sim *sim, const struct uet_sim_config *config)
{
	const char *log = getenv("UET_SIM_LOG");

	memset(sim, 0, offsetof(struct uet_sim, clock));
	sim->config = *config;
	sim->rng.state = uet_mix(config->seed);
	if (log)
		(void) uet_parse_bool(log, &sim->verbose);
	uet_sim_clock_init(&sim->clock);
}

void uet_sim_fini(struct uet_sim *sim)
{
	for (uint32_t id = 0; id < sim->node_count; id++)
		uet_sim_node_kill(sim->nodes[id]);
	uet_sim_backend_settle(sim);
	free(sim->nodes);
	sim->nodes = NULL;
	sim->node_count = 0;
}

void uet_sim_run(struct uet_sim *sim, uint64_t duration_ps)
{
	uint64_t limit_ps;

	if (__builtin_add_overflow(uet_sim_now_ps(sim), duration_ps, &limit_ps))
		limit_ps = UET_NEVER;
	while (uet_sim_step(sim, limit_ps))
		;
}

void uet_sim_fail(const struct uet_sim *sim, const char *format, ...)
{
	va_list args;

	fprintf(stderr,
		"FAILED with seed %" PRIu64 " at %.3f us: ", sim->config.seed,
		(double) uet_sim_now_ps(sim) / (double) UET_SIM_US);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	fflush(NULL);
	/* A fuzzer keeps the input, and a debugger stops here. */
	abort();
}

struct uet_net_addr uet_sim_addr(const struct uet_sim *sim, uint32_t id,
				 uint8_t nic)
{
	struct uet_net_addr addr = {0};

	if (sim->config.ipv6)
		addr.ip[0] = 0xfd;
	else
		addr.ip[10] = addr.ip[11] = 0xff;
	if (id < sim->node_count)
		addr.slot = sim->nodes[id]->config.slot;
	uet_put_be32(&addr.ip[12],
		     FIRST_HOST + id - addr.slot + (nic << NODE_BITS));
	return addr;
}

struct uet_sim_nic *uet_sim_nic_at(const struct uet_sim *sim,
				   const struct uet_net_addr *addr)
{
	uint32_t offset = uet_get_be32(&addr->ip[12]) - FIRST_HOST;
	uint32_t id = offset % (1U << NODE_BITS) + addr->slot;
	uint32_t index = offset >> NODE_BITS;
	struct uet_sim_nic *nic;

	if (id >= sim->node_count || index >= uet_sim_nic_count(sim->nodes[id]))
		return NULL;
	nic = &sim->nodes[id]->nics[index];
	return uet_net_addr_equal(addr, &nic->net.addr) ? nic : NULL;
}

uint8_t uet_sim_subnet_bits(const struct uet_sim *sim)
{
	if (sim->config.routed)
		return 128;
	return 128 - NODE_BITS - (sim->config.rails_apart ? 0 : NIC_BITS);
}
