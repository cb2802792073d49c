/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A node's memory, clock, randomness and log. */
#include <stdio.h>
#include <stdlib.h>

#include "sim/internal.h"

/* Fresh memory starts with this, so that a field left unset shows. */
#define POISON 0xa5
#define POISON_MAX_LEN 512

struct block {
	struct uet_list link;
	size_t size;
	max_align_t bytes[];
};

static struct uet_sim_node *node_of(struct uet_env *env)
{
	return uet_container_of(env, struct uet_sim_node, env);
}

static bool must_fail(struct uet_sim_node *node)
{
	struct uet_sim_memory *memory = &node->memory;

	if (++memory->attempts == memory->fail_at)
		return true;
	return memory->fail_one_in &&
	       !uet_rng_below(&node->rng, memory->fail_one_in);
}

static void *env_alloc(struct uet_env *env, size_t size)
{
	struct uet_sim_node *node = node_of(env);
	struct uet_sim_memory *memory = &node->memory;
	struct block *block = NULL;

	if (!must_fail(node))
		block = malloc(sizeof(*block) + size);
	if (!block) {
		memory->failures++;
		return NULL;
	}
	block->size = size;
	uet_list_append(&memory->all, &block->link);
	memory->blocks++;
	memory->bytes += size;
	memory->peak_bytes = UET_MAX(memory->peak_bytes, memory->bytes);
	return memset(block->bytes, POISON, UET_MIN(size, POISON_MAX_LEN));
}

static void release(struct uet_sim_memory *memory, struct block *block)
{
	memory->blocks--;
	memory->bytes -= block->size;
	uet_list_remove(&block->link);
	free(block);
}

static void env_free(struct uet_env *env, void *bytes)
{
	release(&node_of(env)->memory,
		uet_container_of(bytes, struct block, bytes));
}

static uint64_t env_now_ns(struct uet_env *env)
{
	const struct uet_sim_node *node = node_of(env);

	return node->config.epoch_ns + uet_sim_node_now_ps(node) / UET_SIM_NS;
}

static uint64_t env_random(struct uet_env *env)
{
	struct uet_sim_node *node = node_of(env);
	uint64_t random = uet_rng_next(&node->rng);

	return node->bias ? node->bias(node, random) : random;
}

static void env_log(struct uet_env *env, enum uet_log_level level,
		    const char *text)
{
	struct uet_sim_node *node = node_of(env);

	node->warnings += level == UET_LOG_WARN;
	if (level == UET_LOG_ALERT) {
		node->alerts++;
		snprintf(node->last_alert, sizeof(node->last_alert), "%s",
			 text);
	}
	if (node->sim->verbose)
		fprintf(stderr, "%12.3f node %u: %s\n",
			(double) uet_sim_now_ps(node->sim) /
				(double) UET_SIM_US,
			node->id, text);
}

void uet_sim_env_init(struct uet_sim_node *node)
{
	node->env = (struct uet_env){
		.alloc = env_alloc,
		.free = env_free,
		.now_ns = env_now_ns,
		.random = env_random,
		.log = env_log,
	};
	node->rng.state =
		uet_mix(uet_mix(node->sim->config.seed + 1) + node->id);
	uet_list_init(&node->memory.all);
}

void uet_sim_env_reclaim(struct uet_sim_node *node)
{
	uet_list_for_each_safe(at, &node->memory.all)
		release(&node->memory,
			uet_container_of(at, struct block, link));
}
